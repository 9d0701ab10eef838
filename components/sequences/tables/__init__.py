"""Finding the sequences in a table, whatever its shape. Start at `layout.py`."""

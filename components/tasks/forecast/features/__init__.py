"""What the global models read of a series."""

"""What the tasks that give a whole sequence of numbers one answer share. Start at `task.py`."""

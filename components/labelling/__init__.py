"""What every task that gives an instance one label shares, whatever the instance is. `task.py` says how to use it."""

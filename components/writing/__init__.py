"""What the tasks that write text share: training, saving and loading any `Writer`."""

"""What a trial asks of the Ray cluster, whether there is room for it, and Ray Train jobs."""

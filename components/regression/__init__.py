"""What the tasks that predict one number for each case share, whatever they read."""

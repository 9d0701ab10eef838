"""The `classify_series` task: one label for a whole sequence of numbers."""

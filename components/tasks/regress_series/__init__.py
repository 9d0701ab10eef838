"""The `regress_series` task: one number for a whole sequence of numbers."""

"""Predictions for a file of any size, a batch at a time: in this process, or on Ray Data; and their files."""

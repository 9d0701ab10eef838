"""Splitting a running text by position, and finding the passages that two texts share."""

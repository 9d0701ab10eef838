"""The families that start from random weights."""

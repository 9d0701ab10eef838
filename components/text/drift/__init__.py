"""The drift signals that the text tasks share."""

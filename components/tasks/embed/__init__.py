"""Vectors for texts, and for their words."""

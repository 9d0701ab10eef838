"""Scores with their uncertainty, the choice of a winner, and the verdict."""

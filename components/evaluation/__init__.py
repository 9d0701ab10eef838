"""Scores with their uncertainty, the choice of a winner, the verdict, and the base of a task's report sections."""

"""Input features for the global models."""

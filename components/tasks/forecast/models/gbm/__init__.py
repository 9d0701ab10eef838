"""One LightGBM model for all series."""

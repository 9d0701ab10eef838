"""A weighted mean of other forecasters."""

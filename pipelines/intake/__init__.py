"""Reading, checking and splitting an experiment's data."""

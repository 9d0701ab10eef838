"""The models that are fitted on one series at a time."""

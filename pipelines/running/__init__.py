"""The ways to run an experiment."""

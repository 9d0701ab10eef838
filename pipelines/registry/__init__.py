"""Runs and versions in MLflow, the gate, and freeing space."""

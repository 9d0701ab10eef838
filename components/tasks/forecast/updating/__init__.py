"""Updating a forecaster: joining new rows to its history, and the grounds on which the gate passes the result."""

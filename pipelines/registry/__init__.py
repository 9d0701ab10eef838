"""Versions in MLflow's registry: registering, importing and listing them, and the gate that promotes one."""

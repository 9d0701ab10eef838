"""The machine learning. Nothing here imports Ray, MLflow, DVC or Great Expectations."""

"""From an experiment to a registered winner: DVC stages over Ray Tune, Ray Train and MLflow."""

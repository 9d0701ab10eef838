"""What a command needs around it: the workspace, shared storage, a Ray connection and the MLflow store."""

"""What a command needs around it: the workspace, a Ray connection and the MLflow store."""

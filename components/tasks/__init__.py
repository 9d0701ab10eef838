"""Tasks: what is predicted, how it is split and scored, and the baselines to beat."""

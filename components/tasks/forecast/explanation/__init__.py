"""`seqarena explain` for a forecaster: how much each covariate matters, and which way it moves the forecast."""

"""Forecasting: continue each series for a horizon, with quantiles."""

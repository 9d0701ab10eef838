"""Make the forecasts of a hierarchy add up: in requests, and on held-out data."""

"""Rolling origins, metrics, significance tests and calibration."""

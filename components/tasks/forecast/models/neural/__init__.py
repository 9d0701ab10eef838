"""Any family's backbone under the forecasting head."""

"""The report of a forecast: the future, its totals, and the errors on the test part."""

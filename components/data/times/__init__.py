"""Parse dates, times of day and periods such as fiscal quarters."""

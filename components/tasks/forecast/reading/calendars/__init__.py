"""Learning the calendar of a table of series, and putting its rows on it."""

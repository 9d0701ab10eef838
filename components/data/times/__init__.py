"""Dates, times, periods and calendars."""

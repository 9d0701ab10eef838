"""`translate` and `summarize`: one text in, another out."""

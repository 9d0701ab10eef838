"""Finding and reading the columns that several tasks share: texts, labels, times and the ids of series."""

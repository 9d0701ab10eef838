"""Parse cells as people write them: numbers, lists, names, tags and words. Formats are decided per column."""

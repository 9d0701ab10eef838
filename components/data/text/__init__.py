"""Build the `Dataset` of a text task from a `Table`, with a module for each table layout."""

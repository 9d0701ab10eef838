"""Read a file into a `Table`: compression, encoding, format and header. Start at `sources` and `file`."""

"""Read a file into a `Table`: compression, encoding, format and header. The entry point is `formats`."""

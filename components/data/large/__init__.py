"""Read in chunks, so that memory does not grow with the file. The entry points are `file` and `chunks`."""

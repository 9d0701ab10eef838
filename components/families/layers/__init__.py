"""Position encodings, and the cache of a decoder."""

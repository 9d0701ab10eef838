"""The Python interface. Import its names from `seqarena` itself."""

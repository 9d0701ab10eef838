"""`seqarena doctor`. Its checks run in a process of their own, which can be ended if a service never answers."""

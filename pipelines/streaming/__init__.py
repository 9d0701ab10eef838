"""Training on more rows than fit in memory.

`sharding` reads the data once, a chunk at a time, and keeps a sample: the held-out parts, the vocabulary and the
baselines all come from that. The rest becomes shards, which `shards` streams to the networks through Ray Data.
"""

"""`seqarena evaluate` and `explain`: a model's metrics, and the importance of its inputs, on data it has not seen."""

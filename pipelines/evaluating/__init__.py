"""`seqarena evaluate`: a model's metrics on those cases of a file that it has not seen."""

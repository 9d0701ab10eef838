"""`seqarena evaluate`: a model's metrics on the data in a file that it has not seen."""

"""The models of sequences: random convolutions with ridge regression, nearest neighbours, and the networks."""

"""From a model's nine quantiles to its whole predictive distribution: the mean, the tails and the horizon's total."""

# A search on the S&P 500, a week ahead. Expect `no_better_than_baseline`.
# `seqarena samples data`, run in the checkout, writes the file.
name: prices
data:
  path: ../../data/sp500.csv
  horizon: 5
families:
  theta: {}
  lstm:
    width: [32, 64]                                        # choices
    layers: 1                                              # fixed
    learning_rate: {low: 3.0e-4, high: 1.0e-2, log: true}  # a range
  transformer: {}
search:
  budget: 2m

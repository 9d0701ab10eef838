# For `seqarena train`: one GRU on weekly CO2 readings, trained by two Ray Train workers.
# `seqarena samples data`, run in the checkout, writes the file.
name: co2
data:
  path: ../../data/co2.csv
  horizon: 13
families:
  gru: {epochs: 5}
resources:
  workers: 2

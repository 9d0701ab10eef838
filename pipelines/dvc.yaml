# The checkout's own pipeline, on the samples that ../data.dvc pins:
#   seqarena samples data && dvc repro pipelines/dvc.yaml
# Each stage is a whole seqarena run, whose seven inner stages form a DVC project in ../arena.
stages:
  search:
    cmd: seqarena run examples/prices.yaml --workspace ../arena --json > prices.json
    deps:
      - ../data/sp500.csv
      - examples/prices.yaml
    metrics:
      - prices.json
  train:
    cmd: seqarena train examples/co2.yaml --workspace ../arena --json > co2.json
    deps:
      - ../data/co2.csv
      - examples/co2.yaml
    metrics:
      - co2.json

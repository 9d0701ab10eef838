seqarena: 0.7.0
ingest:
  path: /stored-project/sales.csv
  sha256: null
  hierarchy: null
validate:
  task: null
  level_columns: []
  target: null
  time: null
  id: null
  group: null
  text_column: null
  text_pair_column: null
  known_covariates: null
  past_covariates: null
  static_covariates: null
  channels: null
  weight: null
  missing: null
  label_separator: null
  frequency: null
  aggregate: null
  fill: null
  fiscal_start: null
  fiscal_label: null
  date_format: null
  timezone: null
  encoding: null
  delimiter: null
  decimal: null
  sheet: null
  stream: null
prepare:
  horizon: 2
  season: null
  transform: auto
  test_size: null
  min_precision: null
  confirm_known: null
  holidays: null
  hierarchy: null
search:
  command: run
  families: '{"theta": {}}'
  budget: null
  trials: 1
  metric: null
  mode: null
  tolerance: null
  max_latency: null
  max_concurrent: null
  seed: 0
  seeds: 1
  searcher: null
  scheduler: null
  workers: 1
  gpus_per_worker: null
  strategy: ddp
evaluate:
  seed: 0
refit:
  name: sales
register:
  name: sales
  workspace: /stored-project/arena

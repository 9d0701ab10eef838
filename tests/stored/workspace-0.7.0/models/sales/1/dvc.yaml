stages:
  ingest:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages ingest'
    deps:
    - /stored-project/sales.csv
    params:
    - seqarena
    - ingest
    outs:
    - input
    - input.json
    metrics:
    - metrics/ingest.json:
        cache: false
    always_changed: false
  validate:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages validate'
    deps:
    - input
    - input.json
    params:
    - seqarena
    - validate
    outs:
    - datasets
    - checks.json
    metrics:
    - metrics/validate.json:
        cache: false
  prepare:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages prepare'
    deps:
    - datasets
    params:
    - seqarena
    - prepare
    outs:
    - prepared/task.json
    - prepared/train.parquet
    - prepared/validation.parquet
    - prepared/test.parquet
    - prepared/outline.json
    metrics:
    - metrics/prepare.json:
        cache: false
  search:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages search'
    deps:
    - prepared/task.json
    - prepared/train.parquet
    - prepared/validation.parquet
    params:
    - seqarena
    - search
    outs:
    - finalists
    - standings.json
    metrics:
    - metrics/search.json:
        cache: false
  evaluate:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages evaluate'
    deps:
    - prepared/task.json
    - prepared/train.parquet
    - prepared/validation.parquet
    - prepared/test.parquet
    - finalists
    - standings.json
    params:
    - seqarena
    - evaluate
    outs:
    - tested
    - evaluation.json
    metrics:
    - metrics/evaluate.json:
        cache: false
  refit:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages refit'
    deps:
    - prepared/task.json
    - prepared/train.parquet
    - prepared/validation.parquet
    - prepared/test.parquet
    - tested
    - standings.json
    - evaluation.json
    - prepared/outline.json
    - datasets
    params:
    - seqarena
    - refit
    outs:
    - final
    metrics:
    - metrics/refit.json:
        cache: false
  register:
    cmd: '"\${SEQARENA_PYTHON:-python}" -P -m seqarena.pipelines.stages register'
    deps:
    - final
    - standings.json
    - evaluation.json
    - prepared/outline.json
    - checks.json
    params:
    - seqarena
    - register
    outs:
    - result.json
    metrics:
    - metrics/register.json:
        cache: false

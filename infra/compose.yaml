# A Ray cluster on one machine, with MLflow on PostgreSQL and an object store. See docs/infra.md.
name: seqarena

x-image: &image
  image: seqarena:0.7.0
  pull_policy: never  # the service `buckets` builds it
  init: true

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?choose an access key for the object store}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?choose a secret key for the object store}

x-storage: &storage
  <<: *keys
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_REGION: us-east-1
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-node: &node
  <<: *image
  environment:
    <<: *storage
    MLFLOW_TRACKING_URI: http://mlflow:5000
    SEQARENA_STORAGE: s3://seqarena/runs
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token for Ray}
  shm_size: 2gb  # Ray's object store lives there, and Docker's default is 64 MB
  ulimits:
    nofile: 65536
  volumes:
    - huggingface:/home/ray/.cache/huggingface
  restart: unless-stopped

x-worker: &worker
  <<: *node
  command: ray start --block --address=ray-head:6379 --num-cpus=${WORKER_CPUS:-2} --object-store-memory=1500000000
  depends_on:
    ray-head: {condition: service_healthy}

x-patience: &patience
  interval: 5s
  timeout: 5s
  retries: 60

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: &password ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *patience
      # Over TCP: while the database is being made, a temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
    restart: unless-stopped

  storage:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway checks keys, so the other parts stay on the container's own loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -volume.max=0 -master.volumeSizeLimitMB=256
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *keys
    ports:
      - 127.0.0.1:8333:8333
    volumes:
      - storage:/data
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
    restart: unless-stopped

  buckets:
    <<: *image
    build: {context: .., dockerfile: infra/Dockerfile}
    pull_policy: build
    command:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3")
        for name in {"mlflow", "seqarena"} - {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}:
            s3.create_bucket(Bucket=name)
    environment: *storage
    depends_on:
      storage: {condition: service_healthy}

  mlflow:
    <<: *image
    # MLflow refuses a Host header that it was not told of, and a service's name is none of its defaults.
    command: >-
      mlflow server --host=0.0.0.0 --port=5000 --workers=2
      --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      --serve-artifacts --artifacts-destination=s3://mlflow
      --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
    environment:
      <<: *storage
      PGPASSWORD: *password  # in the address, it would need escaping and show in the list of processes
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"  # background workers for features that seqarena does not use
    ports:
      - 127.0.0.1:5000:5000
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:5000/health"]
    depends_on:
      postgres: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}
    restart: unless-stopped

  ray-head:
    <<: *node
    # It offers no CPUs, so trials stay off it and its memory is left to each job's driver.
    command: ray start --block --head --port=6379 --dashboard-host=0.0.0.0 --num-cpus=0 --object-store-memory=1500000000
    ports:
      - 127.0.0.1:8265:8265
    healthcheck:
      <<: *patience
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8265/api/gcs_healthz"]
    depends_on:
      mlflow: {condition: service_healthy}

  ray-worker:
    <<: *worker
    deploy:
      replicas: ${WORKERS:-2}

  ray-gpu-worker:
    <<: *worker
    profiles: [gpu]
    # All the machine's CPUs: a trial needs some beside its GPU, so a few would leave GPUs idle.
    command: ray start --block --address=ray-head:6379 --object-store-memory=1500000000
    image: seqarena:0.7.0-cuda
    build: {context: .., dockerfile: infra/Dockerfile, args: {TORCH_BACKEND: cu132}}
    pull_policy: build
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  huggingface:
  postgres:
  storage:

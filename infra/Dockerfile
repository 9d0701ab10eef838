# One image for Ray nodes, scheduled jobs and the MLflow server. From the root of the checkout:
#   docker build -f infra/Dockerfile -t seqarena:0.7.0 .
#   docker build -f infra/Dockerfile -t seqarena:0.7.0-cuda --build-arg TORCH_BACKEND=cu132 .
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS wheel
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source

FROM ${BASE_IMAGE}

# KubeRay's probes call wget from bash. Ray's VM launcher needs rsync and ssh, and LightGBM needs OpenMP.
# torch.compile builds its kernels with a C++ compiler, and Triton its launchers with a C compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ gcc libgomp1 openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

# The CUDA build of torch brings its own libraries, so both images have one base and the host supplies only the driver.
ARG TORCH_BACKEND=cpu
# There is no virtual environment: Ray's launchers may use a login shell, which would drop it from PATH.
# The dependencies have their own layer, which outlasts changes to the source.
COPY pyproject.toml infra/constraints.txt /opt/seqarena/
RUN pip install --no-cache-dir --constraint /opt/seqarena/constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "${TORCH_BACKEND}" \
        --constraint /opt/seqarena/constraints.txt --requirement /opt/seqarena/pyproject.toml --extra cluster
COPY --from=wheel /wheels /opt/seqarena/
RUN pip install --no-cache-dir --no-deps /opt/seqarena/seqarena-*.whl

# A number, so that Kubernetes can verify runAsNonRoot; 1000 also owns the files that the VM launcher copies in.
RUN useradd --create-home --uid 1000 --user-group --shell /bin/bash ray
USER 1000:1000
WORKDIR /home/ray

# The VM launcher reads HOME from the image. GKE mounts the driver's libraries in /usr/local/nvidia.
ENV HOME=/home/ray \
    HF_HOME=/home/ray/.cache/huggingface \
    SEQARENA_WORKSPACE=/home/ray/arena \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    GIT_PYTHON_REFRESH=quiet \
    DVC_NO_ANALYTICS=1 \
    GX_ANALYTICS_ENABLED=false \
    HF_HUB_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    RAY_USAGE_STATS_ENABLED=0

# A new Docker volume takes its owner from the folder that it covers.
RUN mkdir --parents "${HF_HOME}" "${SEQARENA_WORKSPACE}"

# No ENTRYPOINT: KubeRay and the VM launcher bring their own commands.
CMD ["seqarena", "--help"]

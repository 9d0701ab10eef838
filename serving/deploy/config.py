"""Serve's own settings, and the config file that carries them to a RayService."""

import os
from typing import Any

from seqarena.runtime.environment import apply_defaults
from seqarena.serving.base.options import Options

APPLICATION = "seqarena"
HAPROXY = "RAY_SERVE_ENABLE_HA_PROXY"
LOGGING: dict[str, Any] = {"log_level": "WARNING", "enable_access_log": False}

_MIDDLEWARE = "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"
_THROUGHPUT = {
    # Running the router and the routes on one event loop doubles Serve's rate. Models run in threads of their own.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),  # a reply is one message, of 4 MiB at most by default
    # At ten times a second each, these take a noticeable part of a small machine.
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "2000",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
}
_MLFLOW = {
    # By default one call retries for minutes. Here the next poll is the retry.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    # A kept connection would go on reading a SQLite file that a backup has replaced.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}
# oneDNN and PyTorch's wrapper of it each keep 1,024 kernels, and every new shape of a batch makes a few more.
_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}


def configure_mlflow() -> None:
    """Set MLflow's environment for serving, before it is imported. Variables that the user set are kept."""
    apply_defaults()
    os.environ.update(_MLFLOW | os.environ)


def limit_kernel_caches() -> None:
    """Keep a replica from growing with the shapes of its batches. Call it before the first prediction."""
    os.environ.update(_KERNEL_CACHES | os.environ)


def serve_environment(options: Options, *, haproxy: bool, exported: bool = False) -> dict[str, str]:
    """The environment variables for Serve's controller, its proxies and the replicas."""
    if haproxy:
        return _THROUGHPUT | {HAPROXY: "1"}
    if options.all and options.most_replicas > 1:
        return _THROUGHPUT | {_MIDDLEWARE: "seqarena.serving.http.proxy.multiplexing"}
    # Where a config is deployed, seqarena may be installed for the replicas alone.
    return _THROUGHPUT | ({} if exported else {_MIDDLEWARE: "seqarena.serving.http.proxy.inlining"})


def serve_config(options: Options, host: str, port: int, *, haproxy: bool) -> dict[str, Any]:
    """The config for `serve deploy`, or for a RayService's `serveConfigV2`. It holds no secret."""
    environment = serve_environment(options, haproxy=haproxy, exported=True)
    return {
        "proxy_location": "EveryNode",
        "http_options": {"host": host, "port": port},
        "controller_options": {"runtime_env": {"env_vars": environment}},
        "logging_config": dict(LOGGING),
        "applications": [
            {
                "name": APPLICATION,
                "route_prefix": "/",
                "import_path": "seqarena.serving.application:build",
                "runtime_env": {"env_vars": dict(environment)},
                "args": options.model_dump(exclude_defaults=True),
            }
        ],
    }

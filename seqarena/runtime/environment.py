"""Settings that our libraries read from the environment, most of them when they are imported."""

import os

_DEFAULTS = {
    # No telemetry.
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    # No progress bars or log noise among our own progress lines.
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "TRANSFORMERS_VERBOSITY": "error",
    # By default an OpenMP thread spins for milliseconds as it waits, which stalls training when a core has other work.
    "GOMP_SPINCOUNT": "10000",
    # Under `uv run`, Ray would upload the working directory and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


def apply_defaults() -> None:
    """Call before DVC, Great Expectations, MLflow, Ray or torch is imported. Variables that the user set are kept."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)

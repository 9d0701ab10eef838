"""The checks that run on a node. Each returns what it found, or raises with the cure."""

import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.storage import Storage

_PACKAGES = ("seqarena", "ray", "torch", "transformers", "numpy", "pandas", "pyarrow", "pydantic", "mlflow")


def versions() -> dict[str, str]:
    """The versions of Python and the packages, without the local part in which PyTorch's CPU and CUDA builds differ."""
    return {"python": platform.python_version(), **{name: version(name).partition("+")[0] for name in _PACKAGES}}


def check_versions(expected: dict[str, str]) -> str:
    found = versions()
    if others := [f"{name} {found[name]}, not {wanted}" for name, wanted in expected.items() if found[name] != wanted]:
        raise InputError(f"It has {'; '.join(others)}. Run the same image on every node.")
    return ", ".join(f"{name} {found[name]}" for name in ("seqarena", "python", "ray", "torch"))


def check_gpus(counted: float) -> str:
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray may hide them from a task that has asked for none
    import torch

    if (found := torch.cuda.device_count() if torch.cuda.is_available() else 0) < counted:
        cure = "Check the driver with nvidia-smi" if torch.version.cuda else "Install a CUDA build of PyTorch"
        raise InputError(
            f"Ray counts {counted:g} GPU(s), but PyTorch can use {found}. {cure}, or start Ray with --num-gpus={found}."
        )
    return f"{counted:g} x {torch.cuda.get_device_name()}"


def check_storage(storage: Storage) -> str:
    storage.check()
    return f"It can write to {storage.location}."


def check_mlflow(uri: str | None) -> str:
    """Check that MLflow answers. The node's own MLFLOW_TRACKING_URI overrides `uri`, as it does in a job."""
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    os.environ.update(MLFLOW_HTTP_REQUEST_MAX_RETRIES="0", MLFLOW_HTTP_REQUEST_TIMEOUT="10")
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI") or uri):
        raise InputError("MLFLOW_TRACKING_URI holds a secret, so it was not sent. Set it on the node.")
    try:
        MlflowClient(uri).search_experiments(max_results=1)
    except MlflowException as error:
        raise InputError(f"{error} Check MLFLOW_TRACKING_URI, and the server's --allowed-hosts.") from None
    return "The server answers."


def check_fit(device: str) -> str:
    from seqarena.pipelines.running.in_process import fit_here

    options = {"families": {"lstm": {"width": 16, "epochs": 2}}, "trials": 1, "horizon": 3}
    with tempfile.TemporaryDirectory() as scratch:
        fit_here(Experiment.build("sample:airline", options), device, Path(scratch) / "bundle")
    return f"An LSTM was trained, saved, loaded and scored on {device}."

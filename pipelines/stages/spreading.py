"""Run work after the search as parallel Ray tasks: a per-series model's forecasts, and an ensemble's refits."""

import copy
import io
import math
import tarfile
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ray

from seqarena.components.core.task import Model
from seqarena.pipelines.search.records import TrialSpec
from seqarena.pipelines.search.trial import TrialData, WorkerContext, run_trial

_CHUNKS_PER_CORE = 4
_LARGEST_CHUNK = 200


def spread(model: Model[Any, Any], instances: Sequence[Any]) -> list[Any]:
    """`model.predict(instances)`, on every core of the Ray that this process has joined."""
    cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
    size = min(math.ceil(len(instances) / (_CHUNKS_PER_CORE * cores)), _LARGEST_CHUNK)
    shared, task = ray.put(model), ray.remote(num_cpus=1)(_predict)
    outputs: list[Any] = []
    running: deque[Any] = deque()
    for start in range(0, len(instances), size):
        # Each instance travels with its whole history, which Ray keeps for as long as we hold the chunk's reference.
        if len(running) >= _CHUNKS_PER_CORE * cores:
            outputs += map(copy.deepcopy, ray.get(running.popleft()))
        running.append(task.remote(shared, instances[start : start + size]))
    return outputs + [copy.deepcopy(output) for chunk in ray.get(list(running)) for output in chunk]


def run_trials_in_parallel(orders: Sequence[TrialSpec], trial_data: TrialData, folders: Mapping[str, Path]) -> None:
    """Run each trial on one core, submitted in the order given. Each family's folder gets what `run_trial` writes."""
    shared, task = ray.put(trial_data), ray.remote(num_cpus=1)(_fit)
    for order, archive in zip(orders, ray.get([task.remote(order, shared) for order in orders]), strict=True):
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folders[order.family], filter="data")


def _fit(order: TrialSpec, trial_data: TrialData) -> bytes:
    """Run a trial and return its folder as an archive, since the worker may share no disk with the stage."""
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=archive, mode="w") as files:
        run_trial(order, trial_data, WorkerContext(cores=1), Path(folder), None)
        files.add(folder, arcname=".")
    return archive.getvalue()


def _predict(model: Model[Any, Any], instances: Sequence[Any]) -> list[Any]:
    return model.predict(instances)

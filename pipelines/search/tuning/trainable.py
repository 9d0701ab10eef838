"""The function that Tune runs for each trial, and the config and results by which it talks to the driver."""

import json
import math
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import ray
from ray import tune

from seqarena.components.base.errors import SkippedError, WorkerError
from seqarena.components.training.context import Checkpointing, Point
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.records import Trial, TrialSpec
from seqarena.pipelines.search.store import TRAIN_RUN, has_record
from seqarena.pipelines.search.trial import TrialData, run_trial
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import DISK_FULL

RECORD = "record"
"""The key of the whole `Trial`, as JSON, in a trial's last result."""

_OWN = "trial_"  # begins the keys of a config that are no hyperparameters
_TRAINING = "training.pt"
_CUDA_FAULT = re.compile(r"AcceleratorError|CUDA error|CUBLAS_STATUS|cuDNN error")


@dataclass(frozen=True)
class TrialInputs:
    """What every trial of a search is sent."""

    data: "ray.ObjectRef[TrialData]"
    experiment: Storage
    resources: Mapping[str, TrialResources]
    pooled: Mapping[str, TrialResources]
    """The same for a trial with `all_cores`. Tune is not asked for them, so that the actor can be reused."""
    checkpoint_seconds: float
    checkpoints_every_epoch: bool


def config_of(spec: TrialSpec) -> dict[str, Any]:
    """A flat config: the family, its hyperparameters, and the trial's number, seed and limits."""
    own = spec.model_dump(exclude={"family", "settings"}, exclude_defaults=True)
    flat = {key: value for key, value in spec.settings.items() if _is_flat(key)}
    if clashing := {key: value for key, value in spec.settings.items() if key not in flat}:
        own["settings"] = clashing  # such as the `family` of another package's GLM
    return {"family": spec.family, **flat, **{_OWN + key: value for key, value in own.items()}}


def spec_of(config: Mapping[str, Any]) -> TrialSpec:
    own = {key.removeprefix(_OWN): value for key, value in config.items() if key.startswith(_OWN)}
    settings = {key: value for key, value in config.items() if _is_flat(key)} | own.pop("settings", {})
    return TrialSpec(family=config["family"], settings=settings, **own)


def _is_flat(setting: str) -> bool:
    return setting != "family" and not setting.startswith(_OWN)


def results_of(record: Trial, data: TrialData) -> Iterator[dict[str, Any]]:
    """The results that a finished trial has reported."""
    lowest = math.inf
    for point in record.history.curve if record.history else ():
        yield (result := _epoch_result(point, data, lowest))
        lowest = result["lowest_error"]
    yield _last_result(record)


def train_trial(config: dict[str, Any], inputs: TrialInputs) -> None:
    """Report a result for each epoch, and last the scores of the best epoch with a checkpoint of its Bundle."""
    os.environ.setdefault("TUNE_FUNCTION_THREAD_TIMEOUT_S", "60")  # for a stopped trial to end, or the actor is lost
    spec, trial_id = spec_of(config), tune.get_context().get_trial_id()
    # Tune retries a trial whose worker dies just after its last report. New checkpoints would displace its Bundle.
    if tune.get_checkpoint() and has_record(inputs.experiment, trial_id):
        return
    resources = (inputs.pooled if spec.all_cores else inputs.resources)[spec.family]
    if resources.on_train:
        _run_on_train(spec, inputs, resources, inputs.experiment / trial_id / TRAIN_RUN)
    else:
        _work(spec, inputs, resources, tune, resources.device())


def _work(spec: TrialSpec, inputs: TrialInputs, resources: TrialResources, api: ModuleType, device: str) -> None:
    """Run the trial in this process. `api` is `ray.tune` or `ray.train`, whose reports and checkpoints are alike."""
    session = _Session(api, data := _fetch(inputs.data))
    checkpointing = Checkpointing(
        inputs.checkpoint_seconds, session.put, session.get, session.report, inputs.checkpoints_every_epoch
    )
    context = resources.fit_context(data.metric, device, on_point=session.report_epoch, checkpointing=checkpointing)
    place = {
        "launcher": "train" if resources.on_train else "tune",
        "workers": resources.workers,
        "node": ray.get_runtime_context().get_node_id(),
        "gpus": tuple(map(str, ray.get_gpu_ids())),
    }
    with tempfile.TemporaryDirectory() as folder:
        record = run_trial(spec, data, context, Path(folder)).model_copy(update=place)
        # Other workers may be waiting for this one, and a CUDA fault spoils the process. An error replaces them all.
        if record.status == "failed" and resources.workers > 1 and record.ran_out_of_memory:
            raise WorkerError(str(record.reason))
        if record.status == "failed" and (resources.workers > 1 or _CUDA_FAULT.search(str(record.reason))):
            raise RuntimeError(record.notes[0])
        checkpoint = api.Checkpoint.from_directory(folder) if record.validation and not spec.repeat else None
        api.report({**_last_result(record), RECORD: record.model_dump_json()}, checkpoint=checkpoint)


def _run_on_train(spec: TrialSpec, inputs: TrialInputs, resources: TrialResources, run: Storage) -> None:
    """Train keeps the checkpoints of the training, and Tune gets the last one, with the Bundle."""
    import ray.train

    from seqarena.pipelines.placement.train_job import run_train_job

    def relay(result: dict[str, Any], checkpoint: ray.train.Checkpoint | None) -> None:
        if RECORD in result and checkpoint:
            with checkpoint.as_directory() as folder:
                tune.report(result, checkpoint=tune.Checkpoint.from_directory(folder))
        elif result:
            tune.report(result)

    work = partial(_work_on_train, spec, inputs, resources, run / "worker-error.json")
    try:
        run_train_job(work, resources, run, deadline=spec.deadline(), on_report=relay)
    except (SkippedError, ray.train.TrainingFailedError) as error:
        skipped = Trial(order=spec, status="skipped", reason=str(error))
        record = skipped if isinstance(error, SkippedError) else Trial.failed(spec, str(error))
        tune.report({**_last_result(record), RECORD: record.model_dump_json()})


def _work_on_train(spec: TrialSpec, inputs: TrialInputs, resources: TrialResources, note: Storage) -> None:
    """A worker that cannot go on must raise to free the others. It leaves a `note` for those that Train starts next."""
    import ray.train.torch

    reason, changes = json.loads(note.read() or "[null, {}]")
    if changes is None:
        record = Trial(order=spec, status="skipped", reason=reason)
        ray.train.report({**_last_result(record), RECORD: record.model_dump_json()})
        return
    device = str(ray.train.torch.get_device()) if resources.cuda else "cpu"
    try:
        _work(spec.model_copy(update={"settings": spec.settings | changes}), inputs, resources, ray.train, device)
    except WorkerError as error:
        note.write(json.dumps([str(error), error.retry_settings]).encode())
        raise


class _Session:
    """Passes a training's epochs and checkpoints to Tune or Train. A checkpoint travels with the next report."""

    def __init__(self, api: ModuleType, data: TrialData) -> None:
        self._api, self._data = api, data
        self._lowest = math.inf
        self._unsent: tempfile.TemporaryDirectory[str] | None = None

    def report_epoch(self, point: Point) -> None:
        self.report(result := _epoch_result(point, self._data, self._lowest))
        self._lowest = result["lowest_error"]

    def put(self, file: Path) -> None:
        self._unsent = tempfile.TemporaryDirectory()
        shutil.move(file, Path(self._unsent.name) / _TRAINING)

    def get(self, file: Path) -> bool:
        if checkpoint := self._api.get_checkpoint():
            with checkpoint.as_directory() as folder:
                if (Path(folder) / _TRAINING).exists():
                    shutil.copyfile(Path(folder) / _TRAINING, file)
        return file.exists()

    def report(self, result: dict[str, Any] | None = None) -> None:
        unsent, self._unsent = self._unsent, None
        if unsent:
            with unsent as folder:
                try:
                    self._api.report(result or {}, checkpoint=self._api.Checkpoint.from_directory(folder))
                    return
                except Exception as error:  # a moment's outage of the storage must not cost a family its place
                    if DISK_FULL in str(error):
                        raise
                    print(f"A trial goes on without its checkpoint: {error}", file=sys.stderr)
        self._api.report(result or {})


def _epoch_result(point: Point, data: TrialData, lowest: float) -> dict[str, Any]:
    scores = {f"validation_{name}": value for name, value in data.scores(point).items()}
    lowest = lowest if point.error is None else min(lowest, point.error)
    return {**point.model_dump(exclude_none=True), **scores, "lowest_error": lowest}


def _last_result(record: Trial) -> dict[str, Any]:
    return {**{f"validation_{name}": value for name, value in record.validation.items()}, "status": record.status}


@lru_cache(maxsize=1)
def _fetch(data: "ray.ObjectRef[TrialData]") -> TrialData:
    """Once for each actor."""
    return ray.get(data)

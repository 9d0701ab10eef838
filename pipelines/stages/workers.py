"""Runs the heavy work that follows a search on the resources of the family that it concerns, and not in the driver."""

import copy
import math
import tempfile
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import ray

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Model
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.project import TRIALS, Project
from seqarena.pipelines.placement.capacity import Capacity, wait_for_room
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.pipelines.search.records import Trial
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import Storage

T = TypeVar("T")

_CHUNKS_PER_CORE = 4
_LARGEST_CHUNK = 200


@dataclass(frozen=True)
class Worker:
    """The process in which a `WorkItem` runs."""

    resources: TrialResources
    device: str = "cpu"
    rank: int = 0
    join_ray: Callable[[], object] = lambda: None


@dataclass(frozen=True)
class WorkItem(Generic[T]):
    """A call of `function(inputs, output, worker)`. On another node, the folders are copied there and back."""

    function: Callable[[Sequence[Path], Path, Worker], T]
    resources: TrialResources
    inputs: Sequence[Path]
    output: Path
    """An existing folder."""


def resources_for(trial: Trial, project: Project, channel: Channel) -> TrialResources:
    """What the trial held, so that its timings apply. A laptop need not start Ray to find out."""
    if trial.device == "cpu" and trial.workers == 1 and not project.experiment.resources.address:
        return TrialResources()
    channel.join_ray()
    capacity = Capacity(project, channel.echo)
    capacity.cuda = trial.device != "cpu"
    resources = capacity.resources(trial.order.family, trial.order.kind)
    return capacity.pooled(resources) if trial.order.all_cores else resources


def resources_to_predict(trial: Trial, project: Project, channel: Channel) -> TrialResources:
    """Those of one of the trial's workers."""
    return replace(resources_for(trial, project, channel), workers=1, on_train=False, sharded=False)


def load_bundle(folder: Path, worker: Worker) -> Bundle:
    """The Bundle in `folder`, with its model on the worker's device."""
    bundle = Bundle.load(folder)
    if worker.device != "cpu":
        from seqarena.components.training.distributed.memory import has_room

        if has_room(worker.device, 4 * bundle.model.parameters):  # a model that FSDP trained may not fit one GPU
            bundle.model.move(worker.device)
    return bundle


def run_tasks(works: Sequence[WorkItem[T]], project: Project, channel: Channel, *, parallel: bool = False) -> list[T]:
    """Run each work as a Ray task, or as a Train job if it has several workers, and return their results in order.

    Where this machine's CPUs are all that they would get, they run in this process, which saves starting a worker.
    With `parallel` they are tasks even then.
    """
    needs_ray = parallel or any(work.resources.cuda or work.resources.workers > 1 for work in works)
    if not needs_ray and _is_only_worker(project, channel):
        here = Worker(TrialResources(cpus=0), join_ray=channel.join_ray)  # no limit on its threads
        return [work.function(work.inputs, work.output, here) for work in works]

    channel.join_ray()
    for resources in {work.resources for work in works}:
        wait_for_room(resources, channel.echo)
    exchange = project.shared / TRIALS / f"tasks-{uuid.uuid4().hex}"
    try:
        started = [_start(work, exchange / str(number)) for number, work in enumerate(works)]
        results = ray.get(started)
        for number, work in enumerate(works):
            if not (exchange / str(number) / "output.tar").get_folder(work.output):
                raise FileNotFoundError(f"a worker has finished, but left nothing in {exchange.location}")
        return results
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error  # whose text, unlike the wrapper's, is no traceback
    finally:
        exchange.delete()


def predict_in_parallel(model: Model[Any, Any], instances: Sequence[Any]) -> list[Any]:
    """`model.predict(instances)`, on every core of the Ray that this process has joined."""
    cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
    size = min(math.ceil(len(instances) / (_CHUNKS_PER_CORE * cores)), _LARGEST_CHUNK)
    shared = ray.put(model)
    predict: Any = ray.remote(num_cpus=1)(lambda model, chunk: model.predict(chunk))
    outputs: list[Any] = []
    running: deque[Any] = deque()
    for start in range(0, len(instances), size):
        # Each instance travels with its whole history, which Ray keeps for as long as we hold the chunk's reference.
        if len(running) >= _CHUNKS_PER_CORE * cores:
            outputs += map(copy.deepcopy, ray.get(running.popleft()))
        running.append(predict.remote(shared, instances[start : start + size]))
    return outputs + [copy.deepcopy(output) for chunk in ray.get(list(running)) for output in chunk]


def _is_only_worker(project: Project, channel: Channel) -> bool:
    if project.experiment.resources.address is None:
        return True
    return [node.is_here for node in channel.join_ray() if node.cpus] == [True]


def _start(work: WorkItem[T], exchange: Storage) -> Any:
    """Start a task, and return the reference of its result. A Train job is first run to its end."""
    for number, folder in enumerate(work.inputs):
        (exchange / f"{number}.tar").put_folder(folder)
    shared, resources = ray.put(work), work.resources  # Ray warns of large arguments that a closure holds
    if resources.workers == 1:
        worker = Worker(resources, resources.device())
        task: Any = ray.remote(_run_on_copies)
        return task.options(**resources.for_task()).remote(shared, exchange, worker)

    from ray.train import get_context
    from ray.train.torch import get_device

    from seqarena.pipelines.placement.train_job import run_train_job

    def train_loop() -> T:
        device = str(get_device()) if resources.cuda else "cpu"
        return _run_on_copies(ray.get(shared), exchange, Worker(resources, device, get_context().get_world_rank()))

    result: Any = run_train_job(train_loop, resources, exchange / "train")  # mypy sees the Result of Train V1
    return ray.put(result.return_value)


def _run_on_copies(work: WorkItem[T], exchange: Storage, worker: Worker) -> T:
    apply_defaults()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = [Path(scratch) / str(number) for number in range(len(work.inputs))]
        for folder in inputs:
            (exchange / f"{folder.name}.tar").get_folder(folder)
        (output := Path(scratch) / "output").mkdir()
        result = work.function(inputs, output, worker)
        if worker.rank == 0:
            (exchange / "output.tar").put_folder(output)
    return result

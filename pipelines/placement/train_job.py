"""Runs a function as a Ray Train job, inside a Tune trial or a stage."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import ray.train
from ray.train.torch import TorchConfig, TorchTrainer
from ray.util.placement_group import PlacementGroup, get_current_placement_group, remove_placement_group
from ray.util.queue import Empty, Queue

from seqarena.components.base.errors import SkippedError
from seqarena.pipelines.placement.capacity import PATIENCE_SECONDS
from seqarena.pipelines.placement.resources import TrialResources
from seqarena.runtime.storage import Storage

RETRIES = 3
"""Of a job whose worker dies, and of one that cannot start."""

_PLACEMENT_GROUP = "placement-group"
_POLL_SECONDS = 0.1
_LEAST_START_SECONDS = 2.0
_SLOW_START_SECONDS = 60.0  # the time includes the workers' imports, so shorter attempts could all fail on a busy node


def run_train_job(
    work: Callable[[], object],
    resources: TrialResources,
    storage: Storage,
    *,
    deadline: float | None = None,
    on_report: Callable[[dict[str, Any], ray.train.Checkpoint | None], None] | None = None,
) -> ray.train.Result:
    """Run `work` on each worker. If one dies or raises, all start again from the last checkpoint.

    Tune stops a trial by raising from `tune.report`, and does not end a Train job that the trial has started. So the
    job is driven from another thread, and its reports are relayed to this one, which ends the job however it leaves.

    Args:
        work: The training function. It calls `ray.train.report` and `ray.train.get_checkpoint`.
        resources: The workers, and what each holds.
        storage: The run's folder, which all nodes reach. A job in the same folder goes on from its checkpoint.
        deadline: When to give up waiting for the workers' resources.
        on_report: Called in this thread with the first worker's metrics and the checkpoint, for each report.

    Raises:
        SkippedError: The cluster had no room for the workers in time.
        ray.train.TrainingFailedError: The workers failed too often.
    """
    patience = PATIENCE_SECONDS if deadline is None else min(deadline - time.time(), PATIENCE_SECONDS)
    starts = min(max(int(patience / _SLOW_START_SECONDS), 1), RETRIES + 1)
    os.environ["RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S"] = str(max(patience / starts, _LEAST_START_SECONDS))
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.1")  # each report waits for the next check
    # Train frees a killed job's workers only through the dashboard, which an embedded Ray lacks. So its retry does.
    if left_over := (storage / _PLACEMENT_GROUP).read():
        remove_placement_group(PlacementGroup(ray.PlacementGroupID(left_over)))
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    events = Queue(actor_options={"num_cpus": 0, "label_selector": here})
    result = ThreadPoolExecutor(1).submit(_trainer(work, resources, storage, events, starts).fit)
    workers: PlacementGroup | None = None
    try:
        while not (result.done() and events.empty()):
            try:
                event = events.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if isinstance(event, PlacementGroup):
                workers = event
                (storage / _PLACEMENT_GROUP).write(workers.id.binary())
            elif on_report:
                on_report(*event)
        return result.result()
    except ray.train.ControllerError as error:
        if workers is None and "timed out" in str(error):
            raise SkippedError(f"the cluster had no room for {resources}") from None
        raise
    finally:
        events.shutdown(force=True)
        if workers and not result.done():
            remove_placement_group(workers)


def _trainer(
    work: Callable[[], object], resources: TrialResources, storage: Storage, events: Queue, starts: int
) -> TorchTrainer:
    def train_loop() -> Any:
        if ray.train.get_context().get_world_rank() == 0:
            events.put(get_current_placement_group())
        return work()

    retries: dict[str, Any] = {"max_failures": RETRIES, "controller_failure_limit": starts - 1}
    filesystem, path = storage.for_arrow()
    return TorchTrainer(
        train_loop,
        # NCCL refuses two workers on one GPU.
        torch_config=TorchConfig(backend="nccl" if resources.cuda and resources.gpus >= 1 else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=resources.workers, use_gpu=resources.gpus > 0, resources_per_worker=resources.per_worker
        ),
        run_config=ray.train.RunConfig(
            name=storage.name,
            storage_path=path.rpartition("/")[0],
            storage_filesystem=filesystem,
            callbacks=[_Relay(events)],  # type: ignore[list-item]  # mypy sees the classes of Train V1
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),  # the caller may still be reading the older
            failure_config=ray.train.FailureConfig(**retries),
        ),
    )


class _Relay(ray.train.UserCallback):
    """Runs in Train's controller. Once the queue is gone its hooks raise, which ends the job without a retry."""

    def __init__(self, events: Queue) -> None:
        self._events = events

    def after_report(
        self, run_context: object, metrics: list[dict[str, Any]], checkpoint: ray.train.Checkpoint | None
    ) -> None:
        self._events.put((metrics[0], checkpoint))

    def after_exception(self, run_context: object, worker_exceptions: dict[int, Exception]) -> None:
        self._events.size()

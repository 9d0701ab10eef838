"""Runs an order as a Ray Train job: DDP over gloo on CPUs, and over NCCL on GPUs."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer, get_device

from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.records import Order
from seqarena.pipelines.search.trial import Materials, Seat, run_trial


def run_on_train(
    order: Order,
    materials: "ray.ObjectRef[Materials]",
    placement: Placement,
    storage: Path,
    folder: Path,
    callbacks: Sequence[Any] = (),
) -> None:
    """Leave in `folder` what `run_trial` would."""
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.1")  # each report waits for the next check
    cores, name = placement.cores(order.all_cores), f"train-{uuid.uuid4().hex[:12]}"
    trainer = TorchTrainer(
        _work,
        train_loop_config={"order": order, "materials": materials, "cores": cores},
        scaling_config=ray.train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpus > 0,
            resources_per_worker={"CPU": cores, **({"GPU": placement.gpus} if placement.gpus else {})},
        ),
        run_config=ray.train.RunConfig(name=name, storage_path=str(storage), callbacks=list(callbacks)),
    )
    try:
        checkpoint = trainer.fit().checkpoint
        assert checkpoint is not None
        checkpoint.to_directory(folder)
    finally:
        shutil.rmtree(storage / name, ignore_errors=True)


def _work(config: dict[str, Any]) -> None:
    context = ray.train.get_context()
    seat = Seat(str(get_device()), config["cores"], train_workers=context.get_world_size())
    with tempfile.TemporaryDirectory() as folder:
        trial = run_trial(config["order"], ray.get(config["materials"]), seat, Path(folder), ray.train.report)
        if trial.status == "failed" and context.get_world_size() > 1:
            raise RuntimeError(trial.notes[0])  # the others may be waiting for this worker's gradients
        first = context.get_world_rank() == 0
        ray.train.report({}, checkpoint=ray.train.Checkpoint.from_directory(folder) if first else None)

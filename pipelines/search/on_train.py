"""Runs a trial as a Ray Train job, under DDP or FSDP."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray.train
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from seqarena.pipelines.search.launch import RETRIES, Launch
from seqarena.pipelines.search.outbox import Outbox
from seqarena.pipelines.search.records import TRIAL_FILE, Trial, TrialSpec
from seqarena.pipelines.search.trial import run_trial


def run_on_train(order: TrialSpec, launch: Launch, outbox: Outbox, callbacks: Sequence[Any] = ()) -> None:
    """Leave the trial in `outbox`. If a worker dies, all start again from the trial's last checkpoint."""
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.1")  # each report waits for the next check
    placement = launch.placement
    resources = {"CPU": placement.cores(order.all_cores), **({"GPU": placement.gpus} if placement.gpus else {})}
    with tempfile.TemporaryDirectory() as scratch:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"order": order, "launch": launch, "outbox": outbox},
            # NCCL refuses two workers on one GPU.
            torch_config=TorchConfig(backend="nccl" if placement.cuda and placement.gpus >= 1 else "gloo"),
            scaling_config=ray.train.ScalingConfig(
                num_workers=placement.workers, use_gpu=placement.gpus > 0, resources_per_worker=resources
            ),
            run_config=ray.train.RunConfig(
                name=Path(scratch).name,
                storage_path=scratch,  # for Train's controller alone, which runs on this node
                callbacks=list(callbacks),
                failure_config=ray.train.FailureConfig(max_failures=RETRIES),
            ),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            trace = str(error).strip()
            trial = Trial(order=order, status="failed", reason=trace.splitlines()[-1][:500], notes=(trace,))
            (folder := Path(scratch) / "failed").mkdir()
            (folder / TRIAL_FILE).write_text(trial.model_dump_json(), encoding="utf-8")
            outbox.archive.put_folder(folder)


def _work(config: dict[str, Any]) -> None:
    order, launch, outbox, context = config["order"], config["launch"], config["outbox"], ray.train.get_context()
    worker_context = replace(
        launch.worker_context(order, outbox),
        device=str(get_device()) if launch.placement.cuda else "cpu",
        train_workers=context.get_world_size(),
        sharded=launch.placement.sharded,
    )
    with tempfile.TemporaryDirectory() as folder:
        trial = run_trial(order, launch.fetch(), worker_context, Path(folder), ray.train.report)
        if trial.status == "failed" and context.get_world_size() > 1:
            raise RuntimeError(trial.notes[0])  # the others may be waiting for this worker's gradients
        if context.get_world_rank() == 0:
            outbox.archive.put_folder(Path(folder))

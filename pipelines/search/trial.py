"""Runs one trial from its `TrialSpec`, in a Tune actor, a Train worker or the refit stage."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import DivergedError, InputError, NoTimeToScoreError, SkippedError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import EvaluationSet, Task
from seqarena.components.fitting import fit, latency_ms
from seqarena.components.training.context import Checkpointing, FitContext, Point
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, TRIAL_OUTPUTS, Trial, TrialSpec
from seqarena.runtime.environment import apply_defaults

if TYPE_CHECKING:
    from seqarena.pipelines.streaming.shards import Shards

_REPORTS = 10  # of progress in one trial; each one waits for the driver


@dataclass(frozen=True)
class TrialData:
    """All that a trial can reach. The test part is not among it; a refit has no validation part either."""

    task: Task[Any, Any, Any]
    metric: str
    train: pd.DataFrame
    validation: pd.DataFrame | None
    shards: "Shards | None" = None
    """The training rows that are not in memory."""

    @cached_property
    def cases(self) -> EvaluationSet[Any] | None:
        return None if self.validation is None else self.task.cases(self.validation, self.train, thin=True)


@dataclass(frozen=True)
class WorkerContext:
    """Where a fit runs."""

    device: str = "cpu"
    cores: int | None = None
    train_workers: int | None = None
    """The size of the Ray Train job, if this is a worker of one."""
    sharded: bool = False
    checkpointing: Checkpointing | None = None
    node: str | None = None
    gpus: tuple[str, ...] = ()


def run_trial(
    order: TrialSpec,
    trial_data: TrialData,
    worker_context: WorkerContext,
    folder: Path,
    report: Callable[[dict[str, float]], None] | None,
) -> Trial:
    """Leave the trial's record, and its Bundle if it has one, in `folder`.

    Failure is a result, not an exception: the search goes on, and the actor stays warm.
    """
    apply_defaults()
    if order.has_network:
        _warm_up(worker_context.cores)
    began = time.time()
    try:
        trial = _attempt(order, trial_data, worker_context, folder, report)
    except DivergedError as error:
        trial = Trial(order=order, status="diverged", reason=str(error))
    except NoTimeToScoreError as error:
        costs = {"fit_seconds": time.time() - began, "scoring_seconds": error.scoring_seconds}
        trial = Trial(order=order, status="skipped", reason=str(error)).model_copy(update=costs)
    except (SkippedError, InputError) as error:
        trial = Trial(order=order, status="skipped", reason=str(error))
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"[:500]
        trial = Trial(order=order, status="failed", reason=reason, notes=(traceback.format_exc(),))
    trial = trial.model_copy(update={"node": worker_context.node, "gpus": worker_context.gpus})
    if worker_context.train_workers:
        trial = trial.model_copy(update={"launcher": "train", "workers": worker_context.train_workers})
    (folder / TRIAL_FILE).write_text(trial.model_dump_json(), encoding="utf-8")
    return trial


def _attempt(
    order: TrialSpec,
    trial_data: TrialData,
    worker_context: WorkerContext,
    folder: Path,
    report: Callable[[dict[str, float]], None] | None,
) -> Trial:
    reported = 0

    def on_point(point: Point) -> None:
        # Progress is the same on every worker, as their clocks are not, so all of them report together.
        nonlocal reported
        if report and reported < int(point.progress * _REPORTS) < _REPORTS:
            reported = int(point.progress * _REPORTS)
            report(point.model_dump(exclude_none=True))

    limits = [limit for limit in (order.seconds and time.time() + order.seconds, order.latest) if limit]
    fit_context = FitContext(
        metric=trial_data.metric,
        seed=order.seed,
        device="cpu" if worker_context.sharded else worker_context.device,
        sharded_on=worker_context.device if worker_context.sharded else None,
        stream=trial_data.shards.stream(trial_data.train) if trial_data.shards else None,
        checkpointing=worker_context.checkpointing,
        threads=worker_context.cores or 0,
        deadline=min(limits, default=None),
        scoring_passes=order.scoring_passes,
        bar=order.bar,
        on_point=on_point,
    )
    task, cases = trial_data.task, trial_data.cases
    began = time.process_time()
    fitted = fit(task, order.family, order.settings, trial_data.train, cases, fit_context)
    cpu_seconds = time.process_time() - began

    scores = fitted.scorecard.metrics if fitted.scorecard else {}
    if cases and trial_data.metric not in scores:
        raise InputError(f"{trial_data.metric} is not defined on the validation part; choose another with --metric")
    fitted.bundle.save(folder / TRIAL_BUNDLE)
    if fitted.outputs and task.ensemble:
        np.save(folder / TRIAL_OUTPUTS, np.stack(fitted.outputs))
    model = fitted.bundle.model
    served = (
        fitted.bundle if fit_context.device == "cpu" else Bundle.load(folder / TRIAL_BUNDLE)
    )  # serving is on the CPU
    return Trial(
        order=order,
        status="scored",
        device=worker_context.device,
        validation=scores,
        error=task.metrics[trial_data.metric].error(scores[trial_data.metric]) if cases else None,
        history=model.history,
        parameters=model.parameters,
        notes=tuple(model.notes),
        latency_ms=latency_ms(served, cases.instances) if cases else 0.0,
        fit_seconds=fitted.fit_seconds,
        scoring_seconds=fitted.scoring_seconds,
        cpu_seconds=cpu_seconds,
    )


def _warm_up(cores: int | None) -> None:
    """Importing torch takes seconds, which must not come out of one family's time."""
    import torch

    if cores:
        torch.set_num_threads(cores)

"""Runs one trial from its `TrialSpec`, in a Tune actor, a Train worker or the user's own process."""

import time
import traceback
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import DivergedError, InputError, NoTimeToScoreError, SkippedError, WorkerError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.folds import Folds
from seqarena.components.core.task import EvaluationSet, Task
from seqarena.components.evaluation.selection import cautious_error
from seqarena.components.fitting import FitResult, fit, latency_ms
from seqarena.components.training.context import FitContext, Point
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_OUTPUTS, Trial, TrialSpec
from seqarena.runtime.environment import apply_defaults

if TYPE_CHECKING:
    from seqarena.pipelines.streaming.shards import Shards


@dataclass(frozen=True)
class TrialData:
    """The training and validation data of a trial. The test part is left out on purpose."""

    task: Task[Any, Any, Any]
    metric: str
    train: pd.DataFrame
    validation: pd.DataFrame
    shards: "Shards | None" = None
    """The training rows that are not in memory."""
    folds: Folds | None = None
    """Those of a small file, on which trials are cross-validated."""

    @cached_property
    def cases(self) -> EvaluationSet[Any]:
        return self.task.cases(self.validation, self.train, thin=True)

    def scores(self, point: Point) -> dict[str, float]:
        """An epoch's validation score under its own name, and the right way up."""
        if point.error is None:
            return {}
        if point.proxy:
            return {point.proxy: point.error}
        return {self.metric: self.task.metrics[self.metric].error(point.error)}


def run_trial(spec: TrialSpec, data: TrialData, context: FitContext, folder: Path) -> Trial:
    """Fit on the device and threads of `context`, and leave the trial's Bundle, if it has one, in `folder`.

    Failure is a result, not an exception: the search goes on, and the actor stays warm. Only a `WorkerError` escapes.
    """
    apply_defaults()
    if spec.has_network:
        # Each takes seconds, which must not come out of one family's time. An optimizer would import the second.
        import torch
        import torch._dynamo

        from seqarena.components.training.distributed.memory import empty_cache

        empty_cache()
        torch.set_num_threads(context.threads or torch.get_num_threads())
    began = time.time()
    try:
        stream = data.shards.stream(data.train) if data.shards else None
        limits: dict[str, Any] = {"deadline": spec.deadline(), "scoring_passes": spec.scoring_passes}
        return _attempt(spec, data, replace(context, seed=spec.seed, stream=stream, **limits), folder)
    except DivergedError as error:
        return Trial(order=spec, status="diverged", reason=str(error))
    except NoTimeToScoreError as error:
        costs: dict[str, Any] = {"fit_seconds": time.time() - began, "scoring_seconds": error.scoring_seconds}
        return Trial(order=spec, status="skipped", reason=str(error), **costs)
    except (SkippedError, InputError) as error:
        return Trial(order=spec, status="skipped", reason=str(error))
    except WorkerError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"[:500]
        return Trial(order=spec, status="failed", reason=reason, notes=(traceback.format_exc(),))


def _attempt(spec: TrialSpec, data: TrialData, context: FitContext, folder: Path) -> Trial:
    began = time.process_time()
    fitted = fit(data.task, spec.family, spec.settings, data.train, data.cases, context, data.folds)
    cpu_seconds = time.process_time() - began
    if fitted.scorecard is None:  # of several workers, only the first has the weights and the scores
        return Trial(order=spec, status="scored")
    if data.metric not in (scores := fitted.scorecard.metrics):
        raise InputError(f"{data.metric} is not defined on the validation part; choose another with --metric")
    fitted.bundle.save(folder / TRIAL_BUNDLE)
    if fitted.outputs and data.task.ensemble:
        np.save(folder / TRIAL_OUTPUTS, np.stack(fitted.outputs))
    model = fitted.bundle.model
    on_cpu = fitted.bundle if context.device == "cpu" else Bundle.load(folder / TRIAL_BUNDLE)  # as it will be served
    trial = Trial(
        order=spec,
        status="scored",
        device=context.sharded_on or context.device,
        validation=scores,
        error=data.task.metrics[data.metric].error(scores[data.metric]),
        history=model.history,
        parameters=model.parameters,
        notes=tuple(model.notes),
        latency_ms=latency_ms(on_cpu, data.cases.instances),
        fit_seconds=fitted.fit_seconds,
        scoring_seconds=fitted.scoring_seconds,
        cpu_seconds=cpu_seconds,
        cases=len(data.cases.instances),
        settled=dict(model.settled),
    )
    return _with_folds(trial, fitted, data, len(data.folds.numbers)) if data.folds else trial


def _with_folds(trial: Trial, fitted: FitResult, data: TrialData, folds: int) -> Trial:
    """Record on how many of a small file's `folds` the trial was scored, and rank it with caution if not on all."""
    assert fitted.scorecard
    crossed, error = fitted.cross_validation, trial.error
    if (scored := len(crossed.outputs) if crossed else 1) < folds:
        error = cautious_error(fitted.scorecard, data.metric, data.task.metrics[data.metric], len(fitted.outputs))
    changes = {
        "error": error,
        "folds": scored,
        "has_all_rows": crossed is not None and scored == folds,
        "last_fit_seconds": crossed.refit_seconds if crossed else None,
    }
    return trial.model_copy(update=changes)

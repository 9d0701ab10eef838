"""Fit a family with given settings and return a scored Bundle. Every launcher calls this same code."""

from __future__ import annotations

import random
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from seqarena.components.base.errors import SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.folds import CrossValidation, Folds
from seqarena.components.core.task import EvaluationSet, Model, Task
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.training.context import FitContext

if TYPE_CHECKING:
    import pandas as pd

_PROBE_SECONDS = 1.0  # predict for at least this long before trusting the measured speed enough to skip a family
_PROBE_CHUNK = 16
_GRACE = 1.15
_SLOW_ANSWER_SECONDS = 2.0  # one such time says enough, and more would come out of the budget
_VOCABULARY = "Its tokenizer's vocabulary holds words and parts of words from the training texts."


@dataclass(frozen=True)
class FitResult:
    """A fitted Bundle, its validation scores if there was a validation part, and the time to fit and to score."""

    bundle: Bundle
    scorecard: Scorecard | None
    outputs: Sequence[Any]
    """The model's raw outputs for the validation instances."""
    fit_seconds: float
    scoring_seconds: float
    """Without the calibration, which the test does not repeat. The test's time is estimated from it."""
    cross_validation: CrossValidation | None = None
    """If there was one, the scores and the calibration come from its outputs."""


def fit(
    task: Task[Any, Any, Any],
    family: str,
    settings: Mapping[str, Any],
    train: pd.DataFrame,
    validation: EvaluationSet[Any] | None,
    fit_context: FitContext,
    folds: Folds | None = None,
) -> FitResult:
    """Fit `family` with `settings` overriding its defaults, then calibrate and score it on `validation`.

    Given the `folds` of both parts, a family that can is cross-validated instead, and fitted on all their rows.
    Several workers call this together. Only rank 0 gets the best weights and the scores, so only its result is of use.
    """
    task = task.for_metric(fit_context.metric)
    with _as_worker(fit_context) as rank:
        learner = catalog.learner(task, family)
        config = learner.Config.parse({**learner.defaults_given(settings), **settings}, where=f"families.{family}")
        began = time.time()
        crossed = learner.cross_validate(folds, config, fit_context) if folds else None
        model = crossed.model if crossed else learner.fit(train, validation, config, fit_context)
    fitted = time.time()

    calibration, scorecard, outputs, calibrating = {}, None, [], 0.0
    if validation is not None and rank == 0:
        works_to_predict = learner.kind == "zero_shot" or (learner.kind == "baseline" and learner.per_series)
        if works_to_predict and fit_context.deadline is not None:
            outputs = _predict_in_time(
                model, validation.instances, fit_context.deadline - began, fit_context.scoring_passes
            )
        else:
            outputs = _predict(model, validation.instances, fit_context.sharded_on)
        if folds and crossed:  # then the pass above has only shown how long the test will take
            outputs = [output for fold in crossed.outputs for output in fold]
            validation = task.cases(folds.first(len(crossed.outputs)), None)
        predicted, calibration = time.time(), task.calibrate(outputs, validation)
        calibrating = time.time() - predicted
        scorecard = task.score_validation(outputs, calibration, validation)

    learns_vocabulary = learner.kind == "neural" and task.inputs == "tokens"
    manifest = Manifest(
        task=task.name,
        family=family,
        spec=task.spec.model_dump(mode="json"),
        settings=config.model_dump(mode="json"),
        calibration=calibration,
        training_text=model.training_text or (_VOCABULARY if learns_vocabulary else None),
    )
    scoring_seconds = time.time() - fitted - calibrating
    return FitResult(Bundle(manifest, task, model), scorecard, outputs, fitted - began, scoring_seconds, crossed)


def latency_ms(bundle: Bundle, instances: Sequence[Any], *, samples: int = 15, seconds: float = 0.5) -> float:
    """The median time to answer one instance, over a sample spread through `instances`."""
    times: list[float] = []
    for instance in instances[:: max(len(instances) // samples, 1)][:samples]:
        began = time.perf_counter()
        bundle.predict([instance])
        times.append(time.perf_counter() - began)
        if (sum(times) > seconds and len(times) >= 3) or min(times) > _SLOW_ANSWER_SECONDS:
            break
    return 1000 * statistics.median(times)


@contextmanager
def _as_worker(fit_context: FitContext) -> Iterator[int]:
    """Yield this worker's rank. If any worker skips the fit, all do."""
    if "torch" not in sys.modules:  # then it is in no process group, and a baseline need not wait for the import
        yield 0
        return
    from seqarena.components.training.distributed.process_group import ProcessGroup

    with (process_group := ProcessGroup(fit_context.device)).skipping_together():
        yield process_group.rank


def _predict(model: Model[Any, Any], instances: Sequence[Any], sharded_on: str | None) -> list[Any]:
    """Under FSDP the whole model is on the CPU. It visits the GPU, which its shard has left, if there is room."""
    if sharded_on is not None:
        from seqarena.components.training.distributed.memory import has_room

        if has_room(sharded_on, 4 * model.parameters):
            model.move(sharded_on)
            outputs = model.predict(instances)
            model.move("cpu")
            return outputs
    return model.predict(instances)


def _predict_in_time(model: Model[Any, Any], instances: Sequence[Any], allowed: float, passes: float) -> list[Any]:
    """Predict in growing chunks, and give up once the pace shows that it will take longer than `allowed`.

    Per-series baselines and zero-shot models do all their work here, so this is where their cost is first seen.
    """
    # Use a fixed random order, because adjacent instances have similar costs: the first series may need no fitting.
    order = random.Random(0).sample(range(len(instances)), len(instances))
    outputs = model.predict([instances[order[0]]])  # pays for imports, so it is not timed
    began, paces = time.time(), []
    while len(outputs) < len(instances):
        chunk, started = [instances[i] for i in order[len(outputs) : 2 * len(outputs)]], time.time()
        outputs += model.predict(chunk)
        paces.append((time.time() - started) / len(chunk))
        # Use the faster of the last two chunks: one may have included a lazy import, or been too small to batch well.
        spent = time.time() - began
        needed = spent + min(paces[-2:]) * (len(instances) * passes - len(outputs))
        trusted = spent > _PROBE_SECONDS and (len(chunk) >= _PROBE_CHUNK or spent > allowed / 4)
        if trusted and needed > max(3 * spent, _GRACE * allowed):
            raise SkippedError(
                f"scoring about {len(instances) * passes:,.0f} held-out cases would take about {needed:.0f} s, "
                f"and its share of the budget leaves {max(allowed, 0):.0f} s"
            )
    return [output for _, output in sorted(zip(order, outputs, strict=True), key=itemgetter(0))]

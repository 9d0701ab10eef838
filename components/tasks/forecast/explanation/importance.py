"""Permutation importance of a forecaster's covariates on held-out cases, and the signed effect of each."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.distribution.steps import Distribution
from seqarena.components.tasks.forecast.evaluation import significance
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.explanation.effects import Group, Predict, effect, name_of
from seqarena.components.tasks.forecast.explanation.groups import moving_together
from seqarena.components.tasks.forecast.explanation.variations import shuffled

_SECONDS = 60.0
_MOST_CASES, _FEWEST_CASES = 200, 4
_SHUFFLES = 5
_PROBE = 8


def explain(predict: Predict, cases: EvaluationSet[Series], spec: ForecastSpec, metric: str) -> dict[str, Any]:
    """The document of `seqarena explain`. A score is the relative rise in `metric` when a covariate is shuffled."""
    # A sum's covariates are means over its series, so its effects would be those of a part of a promotion.
    sums = spec.hierarchy.upper if spec.hierarchy else {}
    counts = (cases.truth.weight > 0) & np.array([series.id not in sums for series in cases.truth.series])
    order = np.random.default_rng(0).permutation(np.flatnonzero(counts[cases.truth.owner]))
    if not len(order):
        raise InputError("Every held-out series has the weight zero, so there is nothing to explain.")
    sample = [cases.instances[case] for case in order[:_MOST_CASES]]
    groups = [*((one,) for one in spec.covariates), *moving_together(sample, spec)]
    count = min(len(sample), _affordable(predict, sample, passes=2 + len(groups) * (_SHUFFLES + 2)))
    study = _Study(predict, _subset(cases, np.sort(order[:count])), spec, metric)

    notes = [f"Measured on {count:,} of {counted(len(order), 'held-out forecast')}."]
    if count < len(sample):
        notes.append(f"The model is slow, so only as many were used as take about {_SECONDS:.0f} seconds.")
    if not study.reads_covariates():
        notes.insert(0, "This model reads none of its covariates: its forecasts are the same whatever they are.")
        unread = [{"name": one.name, "score": 0.0, "low": 0.0, "high": 0.0, "effect": 0.0} for one in spec.covariates]
        return {"importance": unread, "contrasts": {}, "metric": metric, "notes": notes}

    entries: list[dict[str, Any]] = []
    contrasts = {}
    for group in groups:
        change, contrasts[name_of(group)] = effect(predict, study.cases.instances, group, spec)
        entries.append({"name": name_of(group), **study.importance(group), "effect": change})
    if len(groups) > len(spec.covariates):
        notes.append(
            "Covariates that are joined by + move together. Each can stand in for the others, so trust their joint "
            "figures over their own."
        )
    entries.sort(key=lambda entry: -entry["score"])
    return {"importance": entries, "contrasts": contrasts, "metric": metric, "notes": notes}


class _Study:
    """One model's forecasts of the same cases, under changed covariates."""

    def __init__(self, predict: Predict, cases: EvaluationSet[Series], spec: ForecastSpec, metric: str) -> None:
        self.predict, self.cases, self.spec, self.metric = predict, cases, spec, metric
        self.forecasts = predict(cases.instances)
        self.loss = self._loss(self.forecasts)

    def reads_covariates(self) -> bool:
        """Whether any forecast changes when all the covariates do. New series borrow by them under any model."""
        changed = self.predict(shuffled(self.cases, self.spec.covariates, self.spec, np.random.default_rng(0)))
        least = self.spec.peers.new_steps if self.spec.peers else 0
        own = np.array([np.count_nonzero(~np.isnan(series.values)) >= least for series in self.cases.instances])
        ours, theirs = (one[own if own.any() else ~own] for one in (changed, self.forecasts))
        return not (np.array_equal(ours.knots, theirs.knots) and np.array_equal(ours.mean, theirs.mean))

    def importance(self, group: Group) -> dict[str, Any]:
        """The score and its 95% interval, which covers both the choice of cases and the luck of the true values.

        A covariate of pure noise is itself just one more shuffle, and may be a lucky one in every series at once.
        Resampling the cases cannot show that, but the spread between shuffles does.
        """
        rng = np.random.default_rng(0)
        variants = (shuffled(self.cases, group, self.spec, rng) for _ in range(_SHUFFLES))
        rises = np.array([self._loss(self.predict(variant)) - self.loss for variant in variants])
        # The error of a perfect model has no relative rise, so the metric's own units serve.
        base = self.loss if self.loss.any() else self._terms(self.forecasts)[1]
        scores = rises.sum((1, 2)) / (base.sum() or 1)
        score = float(scores.mean())
        margin = float(stdtrit(_SHUFFLES - 1, 0.975) * scores.std(ddof=1) * np.sqrt(1 + 1 / _SHUFFLES))
        low, high = significance.interval(rises.mean(0), base, self.cases.truth) or (score, score)
        return {"score": score, "low": min(low, score - margin), "high": max(high, score + margin)}

    def _terms(self, forecasts: Distribution) -> tuple[Floats, Floats]:
        return ForecastScorecard(forecasts.deciles, self.cases.truth, forecasts.mean).terms(self.metric)

    def _loss(self, forecasts: Distribution) -> Floats:
        return self._terms(forecasts)[0]


def _affordable(predict: Predict, instances: Sequence[Series], passes: int) -> int:
    """How many cases can be forecast `passes` times in the time allowed."""
    predict(instances[:1])  # pays for imports, so it is not timed
    began, probe = time.perf_counter(), instances[:_PROBE]
    predict(probe)
    each = max(time.perf_counter() - began, 1e-6) / len(probe)
    return max(int(_SECONDS / (each * passes)), _FEWEST_CASES)


def _subset(cases: EvaluationSet[Series], chosen: Ints) -> EvaluationSet[Series]:
    of_cases = {name: getattr(cases.truth, name)[chosen] for name in ("owner", "start", "origin", "actual")}
    return EvaluationSet([cases.instances[case] for case in chosen], replace(cases.truth, **of_cases))

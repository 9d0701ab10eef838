"""The ensemble of forecasters: a weighted mean of their quantiles and means.

Greedy selection fits weights to the validation part. That is one stretch of time, and the next may suit another family.
So the fewer periods it holds, the more those weights are shrunk towards a default that spreads over the kinds of model.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Value
from seqarena.components.core import catalog
from seqarena.components.core.ensemble import EnsembleLearner, MemberOutputs
from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import MEAN, MEDIAN
from seqarena.components.tasks.forecast.distribution.bands import calibrated
from seqarena.components.tasks.forecast.evaluation.origins import Truth
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, OF_THE_MEAN, ForecastScorecard

_PICKS = 12
_FOLDS = 4
_PRICE_OF_CONCENTRATION = 0.05  # all the weight on one member counts as this much more error than a thin spread
_PRIOR_PERIODS = 5  # the number of horizons in validation at which the fitted weights count as much as the default
_GAP = 0.1  # a family whose error is this much above the lowest gets 1 / e of the default weight
_OF_A_KIND = 2
_LEAST_WEIGHT = 0.04
_KINDS = {
    **dict.fromkeys(["theta", "ets", "mstl", "arima"], "statistical"),
    **dict.fromkeys(["tsb", "imapa"], "intermittent"),
    **dict.fromkeys(catalog.FAMILIES, "network"),
    **dict.fromkeys(["naive", "seasonal_naive"]),
}
"""Families of one kind make much the same errors. Any other is a kind of its own, and the naive ones are of none."""

_Admits: TypeAlias = Callable[[Collection[str]], bool]
_Weights: TypeAlias = dict[str, float]


class QuantileEnsemble(EnsembleLearner[Series, Floats]):
    """Averages its members' calibrated quantiles, and their means."""

    def defaults(self) -> dict[str, Value]:
        return {"max_members": 7}

    def fit_weights(
        self, members: Mapping[str, MemberOutputs], cases: EvaluationSet[Series], metric: str, admits: _Admits
    ) -> tuple[_Weights, list[Floats]]:
        metric = metric if metric in METRICS else "mase"  # the user's own has no terms to sum over a fold
        weights, held_out = blend(_calibrated(members, cases.instances), cases.truth, metric, admits)
        return weights, list(held_out)

    def combine(
        self, weights: Mapping[str, float], members: Mapping[str, MemberOutputs], instances: Sequence[Series]
    ) -> list[Floats]:
        return list(_weighted_mean(weights, _calibrated(members, instances)))


def blend(forecasts: Mapping[str, Floats], truth: Truth, metric: str, admits: _Admits) -> tuple[_Weights, Floats]:
    """The weights of the families' validation `forecasts`, and the out-of-fold forecasts: [cases, horizon, 10]."""
    held_out, fold = np.empty_like(next(iter(forecasts.values()))), _folds(truth)
    for number in np.unique(fold):
        inside = fold == number
        weights = _weights(forecasts, _Loss(truth, metric, ~_sharing_values(truth, inside)), admits)
        held_out[inside] = _weighted_mean(weights, forecasts)[inside]
    return _weights(forecasts, _Loss(truth, metric, np.ones(len(fold), dtype=bool)), admits), held_out


def _calibrated(members: Mapping[str, MemberOutputs], instances: Sequence[Series]) -> dict[str, Floats]:
    return {name: calibrated(np.asarray(own.outputs), instances, own.calibration) for name, own in members.items()}


def _weighted_mean(weights: Mapping[str, float], forecasts: Mapping[str, Floats]) -> Floats:
    """Average each quantile, so none can cross. Where the members agree, as on a constant, the result is exact."""
    first = forecasts[next(iter(weights))]
    return np.asarray(first + sum(weight * (forecasts[family] - first) for family, weight in weights.items()))


def _folds(truth: Truth) -> Ints:
    """Stretches of time where there are enough periods, else groups of series, else single periods."""
    if (periods := truth.origin.max() + 1) >= _FOLDS:
        return np.asarray(truth.origin * _FOLDS // periods)
    if len(truth.series) > 1:
        return truth.owner % _FOLDS
    return truth.origin


def _sharing_values(truth: Truth, cases: Flags) -> Flags:
    """`cases`, and those whose horizon overlaps one of theirs."""
    horizon = truth.actual.shape[1]
    places = truth.owner * (truth.start.max() + horizon) + truth.start
    before, after = (np.searchsorted(places[cases], places + reach) for reach in (1 - horizon, horizon))
    return np.asarray(after > before)


@dataclass(frozen=True)
class _Loss:
    """A metric's sum over some of the cases."""

    truth: Truth
    metric: str
    cases: Flags

    @property
    def columns(self) -> slice | list[int]:
        """Those of a forecast that the metric reads."""
        return slice(MEAN) if self.metric == "wql" else [MEAN if self.metric in OF_THE_MEAN else MEDIAN]

    @property
    def periods(self) -> float:
        """How many horizons of each series the cases span."""
        scored = ~np.isnan(self.truth.actual[self.cases])
        return float(scored.mean(1).sum() / self.truth.overlap / max(len(np.unique(self.truth.owner[self.cases])), 1))

    def __call__(self, columns: Floats) -> float:
        card = ForecastScorecard(np.broadcast_to(columns, (*columns.shape[:2], MEAN)), self.truth)
        total = float(card.terms(self.metric)[0][self.cases].sum())
        return math.sqrt(total) if self.metric == "rmse" else total


def _weights(forecasts: Mapping[str, Floats], loss: _Loss, admits: _Admits) -> _Weights:
    """Heaviest first. Light members are left out, and so are those that `admits` does not allow beside the heavier."""
    columns = {family: values[..., loss.columns] for family, values in forecasts.items() if admits({family})}
    if not columns:
        raise SkippedError("no family is quick enough to be its member")
    trust = loss.periods / (loss.periods + _PRIOR_PERIODS)
    default = _default_weights({family: loss(values) for family, values in columns.items()})
    fitted = _greedy_weights(columns, loss, admits) if trust else {}
    mixed = {family: trust * fitted.get(family, 0) + (1 - trust) * default.get(family, 0) for family in columns}
    kept: _Weights = {}
    for family in sorted(mixed, key=mixed.__getitem__, reverse=True):
        if not kept or (mixed[family] >= _LEAST_WEIGHT and admits({*kept, family})):
            kept[family] = mixed[family] or 1.0
    return {family: weight / sum(kept.values()) for family, weight in kept.items()}


def _default_weights(errors: Mapping[str, float]) -> _Weights:
    """An equal share for each kind, divided among its best families, and less for those that are far behind."""
    kinds = defaultdict(list)
    for family in sorted(errors, key=errors.__getitem__):
        if kind := _KINDS.get(family, family):
            kinds[kind].append(family)
    best = {family: len(own[:_OF_A_KIND]) for own in kinds.values() for family in own[:_OF_A_KIND]}
    lowest = min((errors[family] for family in best), default=0.0)
    shares = {
        family: math.exp((lowest - errors[family]) / (_GAP * lowest or math.ulp(0))) / alike
        for family, alike in best.items()
    }
    return {family: share / sum(shares.values()) for family, share in shares.items()}


def _greedy_weights(columns: Mapping[str, Floats], loss: _Loss, admits: _Admits) -> _Weights:
    """Ensemble selection with replacement (Caruana et al., 2004)."""
    picks: list[str] = []
    total = np.zeros_like(next(iter(columns.values())))

    def loss_with(family: str) -> float:
        count = len(picks) + 1
        concentration = sum((times / count) ** 2 for times in Counter([*picks, family]).values())
        return loss((total + columns[family]) / count) * (1 + _PRICE_OF_CONCENTRATION * concentration)

    for _ in range(_PICKS):
        picks.append(min((family for family in columns if admits({*picks, family})), key=loss_with))
        total += columns[picks[-1]]
    return {family: times / len(picks) for family, times in Counter(picks).items()}

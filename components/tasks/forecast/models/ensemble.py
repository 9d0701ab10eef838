"""The ensemble of forecasters: a weighted mean of their quantiles, with weights fitted by greedy selection."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from seqarena.components.base.errors import SkippedError
from seqarena.components.core.ensemble import EnsembleLearner, MemberOutputs
from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import MEDIAN
from seqarena.components.tasks.forecast.distribution.bands import calibrated
from seqarena.components.tasks.forecast.evaluation.origins import Truth
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, ForecastScorecard

_PICKS = 12
_FOLDS = 4
# Validation is one stretch of time, and the next may suit another family. So all the weight on one member counts as
# this much more error than the weight spread thinly.
_PRICE_OF_CONCENTRATION = 0.05

_Admits: TypeAlias = Callable[[Collection[str]], bool]
_Weights: TypeAlias = dict[str, float]


class QuantileEnsemble(EnsembleLearner[Series, Floats]):
    """Averages its members' calibrated quantiles."""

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


def blend(quantiles: Mapping[str, Floats], truth: Truth, metric: str, admits: _Admits) -> tuple[_Weights, Floats]:
    """The weights of the families' validation `quantiles`, and the out-of-fold forecasts: [cases, horizon, 9]."""
    fold = _folds(truth)
    held_out = np.empty_like(next(iter(quantiles.values())))
    for number in np.unique(fold):
        weights = _greedy(quantiles, truth, metric, fold != number, admits)
        held_out[fold == number] = _weighted_mean(weights, quantiles)[fold == number]
    return _greedy(quantiles, truth, metric, np.ones(len(fold), dtype=bool), admits), held_out


def _calibrated(members: Mapping[str, MemberOutputs], instances: Sequence[Series]) -> dict[str, Floats]:
    return {name: calibrated(np.asarray(own.outputs), instances, own.calibration) for name, own in members.items()}


def _weighted_mean(weights: Mapping[str, float], quantiles: Mapping[str, Floats]) -> Floats:
    """Average each quantile, so none can cross. Where the members agree, as on a constant, the result is exact."""
    first = quantiles[next(iter(weights))]
    return np.asarray(first + sum(weight * (quantiles[family] - first) for family, weight in weights.items()))


def _folds(truth: Truth) -> Ints:
    """Stretches of time where there are enough origins, else groups of series, else single cases."""
    if (origins := truth.origin.max() + 1) >= _FOLDS:
        return np.asarray(truth.origin * _FOLDS // origins)
    if len(truth.series) >= _FOLDS:
        return truth.owner % _FOLDS
    if len(truth.owner) < 2:
        raise SkippedError("the validation part holds one forecast, so none is left on which to score its weights")
    return np.arange(len(truth.owner))


def _greedy(quantiles: Mapping[str, Floats], truth: Truth, metric: str, cases: Flags, admits: _Admits) -> _Weights:
    shape = (*next(iter(quantiles.values())).shape[:2], 9)
    columns = (
        slice(9) if metric == "wql" else [9] if metric == "rmsse" else [MEDIAN]
    )  # the other metrics read nothing else
    forecasts = {family: values[..., columns] for family, values in quantiles.items()}

    picks: list[str] = []
    total = np.zeros_like(next(iter(forecasts.values())))

    def loss_with(family: str) -> float:
        count = len(picks) + 1
        card = ForecastScorecard(np.broadcast_to((total + forecasts[family]) / count, shape), truth)
        concentration = sum((times / count) ** 2 for times in Counter([*picks, family]).values())
        return float(card.terms(metric)[0][cases].sum()) * (1 + _PRICE_OF_CONCENTRATION * concentration)

    for _ in range(_PICKS):
        losses = {family: loss_with(family) for family in forecasts if admits({*picks, family})}
        if not losses:
            raise SkippedError("no family is quick enough to be its member")
        picks.append(min(losses, key=losses.__getitem__))
        total += forecasts[picks[-1]]
    return {family: times / len(picks) for family, times in Counter(picks).most_common()}

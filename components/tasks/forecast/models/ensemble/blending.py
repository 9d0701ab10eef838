"""Fit an ensemble's weights by greedy selection with replacement, and make out-of-fold forecasts to score it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import SkippedError
from seqarena.components.tasks.forecast.data.quantiles import MEDIAN
from seqarena.components.tasks.forecast.data.series import Floats, Ints
from seqarena.components.tasks.forecast.evaluation.origins import Truth
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.models.ensemble.model import weighted_mean

_PICKS = 12
_FOLDS = 4
# Validation is one stretch of time, and the next may suit another family. So all the weight on one member counts as
# this much more error than the weight spread thinly.
_PRICE_OF_CONCENTRATION = 0.05


class Blend(NamedTuple):
    weights: dict[str, float]
    """Heaviest first; they add up to 1."""
    held_out: Floats
    """[cases, horizon, 9]: each case under weights that were fitted on other cases alone."""


def blend(
    quantiles: Mapping[str, Floats], truth: Truth, metric: str, admits: Callable[[Collection[str]], bool]
) -> Blend:
    """Fit weights on the families' validation forecasts. `admits` says whether a set of members is allowed."""
    fold = _folds(truth)
    held_out = np.empty_like(next(iter(quantiles.values())))
    for number in np.unique(fold):
        weights = _greedy(quantiles, truth, metric, fold != number, admits)
        held_out[fold == number] = weighted_mean(weights, quantiles)[fold == number]
    return Blend(_greedy(quantiles, truth, metric, np.ones(len(fold), dtype=bool), admits), held_out)


def _folds(truth: Truth) -> Ints:
    """Stretches of time where there are enough origins, else groups of series, else single cases."""
    if (origins := truth.origin.max() + 1) >= _FOLDS:
        return np.asarray(truth.origin * _FOLDS // origins)
    if len(truth.series) >= _FOLDS:
        return truth.owner % _FOLDS
    if len(truth.owner) < 2:
        raise SkippedError("the validation part holds one forecast, so none is left on which to score its weights")
    return np.arange(len(truth.owner))


def _greedy(
    quantiles: Mapping[str, Floats],
    truth: Truth,
    metric: str,
    cases: NDArray[np.bool_],
    admits: Callable[[Collection[str]], bool],
) -> dict[str, float]:
    shape = next(iter(quantiles.values())).shape
    columns = slice(None) if metric == "wql" else [MEDIAN]  # the other metrics read nothing else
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

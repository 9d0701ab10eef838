"""Errors and correlations of predicted numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.scorecard import Metric, PlainWords

METRICS = {
    "rmse": Metric(False),
    "mae": Metric(False, words=PlainWords("was off by {} on average")),
    "pearson": Metric(True),
    "spearman": Metric(True),
}

_POINTS = 500  # in the report's chart
_BINS = 5
_LEAST_VARIANCE = 1e-9  # of standardised values; less is what rounding leaves of none


class RegressionScorecard(CountScorecard):
    """Holds each case's errors, and the moments of its standardised values and of their ranks.

    A correlation with a constant is undefined. It counts as 0, so that a constant model can be ranked and compared.
    Intervals and tests resample the ranks that the cases have in the whole set, and do not rank each draw again.
    """

    losses = ("rmse", "mae")

    def __init__(self, predicted: ArrayLike, truth: ArrayLike, lengths: Sequence[int] = ()) -> None:
        """With the `lengths` of the inputs, the details go by length too."""
        self.predicted, self.truth = np.asarray(predicted, dtype=np.float64), np.asarray(truth, dtype=np.float64)
        self.lengths, errors = lengths, self.predicted - self.truth
        values, ranks = _moments(self.predicted, self.truth), _moments(_ranks(self.predicted), _ranks(self.truth))
        super().__init__(np.column_stack([np.ones(len(errors)), errors**2, np.abs(errors), *values, *ranks]))

    def measure(self, totals: Floats) -> dict[str, Floats]:
        means = ratio(totals[..., 1:], totals[..., :1])
        return {
            "rmse": np.sqrt(np.maximum(means[..., 0], 0)),
            "mae": means[..., 1],
            "pearson": _correlation(means[..., 2:7]),
            "spearman": _correlation(means[..., 7:]),
        }

    def details(self) -> dict[str, Any]:
        shown = np.random.default_rng(0).permutation(self.size)[:_POINTS]
        return {
            **({"by_length": self.by_length(self.lengths, "rmse")} if len(self.lengths) else {}),
            "by_value": self.by_value(),
            "points": {"true": self.truth[shown].tolist(), "predicted": self.predicted[shown].tolist()},
        }

    def by_value(self) -> list[dict[str, float]]:
        """The errors within quantile bins of the true values. `bias` is the mean of predicted less true."""
        if not self.size:
            return []
        places = np.searchsorted(np.quantile(self.truth, np.arange(1, _BINS) / _BINS, method="lower"), self.truth)
        errors = self.predicted - self.truth
        return [
            {
                "from": float(self.truth[rows].min()),
                "to": float(self.truth[rows].max()),
                "count": len(rows),
                "bias": float(errors[rows].mean()),
                "mae": float(np.abs(errors[rows]).mean()),
            }
            for rows in (np.flatnonzero(places == place) for place in np.unique(places))
        ]


def _ranks(values: Floats) -> Floats:
    """Equal values share the mean of their ranks."""
    return np.asarray(pd.Series(values).rank(), dtype=np.float64)


def _moments(predicted: Floats, truth: Floats) -> list[Floats]:
    """Standardising first keeps large values accurate, and lets a paired test mix two models of different scales."""
    x, y = map(_standardized, (predicted, truth))
    return [x, y, x * x, y * y, x * y]


def _standardized(values: Floats) -> Floats:
    if not len(values) or values.min() == values.max():
        return np.zeros(len(values))
    return np.asarray((values - values.mean()) / values.std())


def _correlation(means: Floats) -> Floats:
    """Pearson's correlation, from the means of the `_moments`."""
    x, y, xx, yy, xy = np.moveaxis(means, -1, 0)
    first, second = xx - x * x, yy - y * y
    spread = np.sqrt(np.where(np.minimum(first, second) > _LEAST_VARIANCE, first * second, 0))
    return np.asarray(np.clip(ratio(xy - x * y, spread), -1, 1))

"""The predictive distribution of each step: any quantile, and the mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from seqarena.components.core.task import Calibration
from seqarena.components.tasks.forecast.data.demand import Demand, has_stopped, is_intermittent
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Series
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEAN, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.distribution.bands import never_negative
from seqarena.components.tasks.forecast.distribution.gamma import gamma_quantiles

TAILS = (0.95, 0.975, 0.99)
"""The levels beyond the deciles that are calibrated, on either side."""
USUAL_TAILS = (1.37, 1.74, 2.28)
"""How far those lie from the median, against the 0.9 quantile, under Student's t with five degrees of freedom."""
KNOTS = np.array([*(1 - level for level in reversed(TAILS)), *LEVELS, *TAILS]).round(6)
"""The levels that a distribution holds. Between them, a quantile is linear in the normal score of its level."""
DECILES = slice(len(TAILS), -len(TAILS))


def normal_scores(levels: Sequence[float] | Floats) -> Floats:
    return np.array([NormalDist().inv_cdf(level) for level in levels])


SCORES = normal_scores(KNOTS)


def interpolation(scores: Floats) -> Floats:
    """[..., knots]: the weights that give the quantile at each normal score. Past the last knot, its slope goes on."""
    left = (np.searchsorted(SCORES, scores, side="right") - 1).clip(0, len(SCORES) - 2)[..., None]
    share = (scores[..., None] - SCORES[left]) / (SCORES[left + 1] - SCORES[left])
    weights = np.zeros((*scores.shape, len(SCORES)))
    np.put_along_axis(weights, left, 1 - share, axis=-1)
    np.put_along_axis(weights, left + 1, share, axis=-1)
    return weights


@dataclass(frozen=True)
class Distribution:
    """The forecasts of some cases."""

    knots: Floats
    """[cases, horizon, knots]: the quantiles at `KNOTS`."""
    mean: Floats
    """[cases, horizon]"""
    floor: Floats
    """[cases]: zero for a series that cannot be negative, else minus infinity."""
    is_count: Flags
    """[cases]: whether the series is intermittent and counted in whole units, as its quantiles then are."""

    @classmethod
    def of(cls, forecasts: Floats, instances: Sequence[Series], spec: ForecastSpec, calibration: Calibration) -> Self:
        """Add the tails to `calibrated` forecasts, and apply what the history says of slow and stopped demand."""
        deciles, mean = forecasts[..., :MEAN], forecasts[..., MEAN].copy()
        median = deciles[..., MEDIAN, None]
        lower, upper = (np.array(calibration.get(side, USUAL_TAILS)) for side in ("lower_tail", "upper_tail"))
        below, above = median - deciles[..., :1], deciles[..., -1:] - median
        knots = np.concatenate([median - below * lower[::-1], deciles, median + above * upper], axis=-1)
        floor, is_count = np.full(len(knots), -np.inf), np.zeros(len(knots), dtype=np.bool_)
        dispersion = np.zeros(len(knots))
        for case, series in enumerate(instances if spec.has_distribution else ()):
            if calibration.get("non_negative") and never_negative(series):
                floor[case] = 0
            if has_stopped(series.values, spec.season, spec.horizon):
                knots[case] = mean[case] = 0
            elif is_intermittent(series.values, spec.season):
                _, _, dispersion[case], is_count[case] = Demand.of(series.values)
        if (slow := dispersion > 0).any():
            # A stretched 0.9 quantile says nothing of rare sales where it is zero itself.
            rare = gamma_quantiles(mean[slow].clip(0), dispersion[slow, None] * mean[slow], TAILS)
            knots[slow, :, DECILES.stop :] = np.maximum(rare, deciles[slow, :, -1:])
        return cls(np.maximum(knots, floor[:, None, None]), mean, floor, is_count)

    def __getitem__(self, cases: slice | Sequence[int] | Flags) -> "Distribution":
        return Distribution(self.knots[cases], self.mean[cases], self.floor[cases], self.is_count[cases])

    @property
    def deciles(self) -> Floats:
        """[cases, horizon, 9]"""
        return self.rounded(self.knots[..., DECILES])

    def quantiles(self, levels: Sequence[float] | Floats) -> Floats:
        """[cases, horizon, levels]"""
        scores = normal_scores(levels)
        left = (np.searchsorted(SCORES, scores, side="right") - 1).clip(0, len(SCORES) - 1)
        right = np.minimum(left + 1, len(SCORES) - 1)
        share = (scores - SCORES[left]) / np.where(right > left, SCORES[right] - SCORES[left], 1)
        low, high = self.knots[..., left], self.knots[..., right]
        return self.rounded(np.minimum(low + share * (high - low), high))

    def rounded(self, values: Floats) -> Floats:
        """`values`, [cases, ...], in whole units where the series is counted in them."""
        return np.where(self.is_count.reshape(-1, *[1] * (values.ndim - 1)), np.round(values) + 0.0, values)

"""Recognise intermittent demand, and demand that has stopped."""

import math
from typing import NamedTuple

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats

_RECENT = 200
_LEAST_ZEROS = 0.24  # a mean interval of 1.32 steps between sales, which is Syntetos and Boylan's cut-off
_LEAST_STOP = 8
_CHANCE = 1e-4


class Demand(NamedTuple):
    """The recent values of a series that is never negative."""

    rate: float
    """The mean of a step."""
    size: float
    """The mean of a step that is not zero."""
    dispersion: float
    """The variance over the mean."""
    is_count: bool

    @classmethod
    def of(cls, values: Floats) -> "Demand":
        """Measure the steps since the first sale. Without one, everything is zero."""
        recent = _observed(values[-_RECENT:])
        if not (sold := recent > 0).any():
            return cls(0.0, 0.0, 0.0, True)
        since = recent[min(np.argmax(sold), max(len(recent) - _RECENT // 8, 0)) :]
        rate, is_count = float(since.mean()), bool((since == np.round(since)).all())
        return cls(rate, float(recent[sold].mean()), max(float(since.var()) / rate, float(is_count)), is_count)


def is_intermittent(values: Floats, season: int) -> bool:
    """Whether a series is often zero, at irregular times. Nights, closed days and one long pause do not count."""
    recent = values[-max(_RECENT, 4 * season) :]
    if np.fmin.reduce(recent) != 0:
        return False
    zero, known = recent == 0, ~np.isnan(recent)
    if not _LEAST_ZEROS <= (share := zero.sum() / known.sum()) < 1:
        return False
    lags = {1, season if len(recent) >= 2 * season else 1}
    switches = min(((zero[lag:] != zero[:-lag]) & known[lag:] & known[:-lag]).sum() / known[lag:].sum() for lag in lags)
    return bool(switches >= 0.8 * share * (1 - share))  # chance alone would give twice the product


def has_stopped(values: Floats, season: int, horizon: int) -> bool:
    """Whether a series that was never negative ends in more zeros than any earlier pause, or chance, explains."""
    least = max(2 * season, horizon, _LEAST_STOP)
    if np.fmax.reduce(np.abs(values[-least:])) != 0 or (observed := _observed(values)).min() < 0:
        return False
    if len(sales := np.flatnonzero(observed)) < 2:
        return False
    zeros, share = len(observed) - 1 - sales[-1], len(sales) / (sales[-1] - sales[0] + 2)
    is_unlikely = zeros * math.log1p(-share) < math.log(_CHANCE)
    return bool(is_unlikely and zeros >= max(least, 2 * np.diff(sales).max()))


def _observed(values: Floats) -> Floats:
    return values[~np.isnan(values)]

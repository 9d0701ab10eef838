"""Confidence intervals and paired tests for errors that are correlated over time and across series.

Arrays are [cases, horizon]. A score is the sum of `loss` over the sum of `weight`.
"""

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints
from seqarena.components.tasks.forecast.evaluation.origins import Truth

_MANY_ORIGINS = 8
_FEW_ORIGINS = 3
_MANY_SERIES = 20
_FEW_SERIES = 8
_FEW_POINTS = 8
_RESAMPLES = 1000
_PAST_STEPS = 250


def interval(loss: Floats, weight: Floats, truth: Truth) -> tuple[float, float] | None:
    """A 95% interval from a circular block bootstrap over origins, else series, else points in time."""
    horizon = loss.shape[1]
    if _effective(truth.origin, weight) >= _MANY_ORIGINS:
        units, block = truth.origin[:, None], round((truth.origin.max() + 1) ** (1 / 3))
    elif _effective(truth.owner, weight) >= _FEW_SERIES:
        units, block = truth.owner[:, None], 1
    else:
        units = truth.origin[:, None] * horizon + np.arange(horizon)
        points = len(np.unique(units[weight > 0]))
        if points < _FEW_POINTS:
            return None
        block = min(horizon, points // 4)
    units = np.broadcast_to(units, loss.shape).ravel()
    losses, weights = np.bincount(units, loss.ravel()), np.bincount(units, weight.ravel())
    used = (weights > 0) | (losses > 0)
    sums = np.stack([losses[used], weights[used]])
    blocks = sum(np.roll(sums, -shift, axis=1) for shift in range(1, block)) + sums
    rng, count = np.random.default_rng(0), sums.shape[1]
    draws = np.array([blocks[:, rng.integers(count, size=count // block)].sum(1) for _ in range(_RESAMPLES)])
    draws = draws[draws[:, 1] > 0]
    low, high = np.quantile(draws[:, 0] / draws[:, 1], [0.025, 0.975])
    return float(low), float(high)


def p_value(gain: Floats, weight: Floats, side: Floats, truth: Truth) -> float | None:
    """A one-sided test that the expected `gain`, the other model's loss minus ours, is above zero.

    `side` is 1 where our forecast lies above the other model's and -1 where below.
    """
    origins, series = _effective(truth.origin, weight), _effective(truth.owner, weight)
    if origins >= _MANY_ORIGINS or (origins >= _FEW_ORIGINS and series < _MANY_SERIES):
        variance, freedom = _variance_over_time(gain, weight, truth.origin), origins - 1
        if origins < _MANY_ORIGINS:
            # A few gains can be alike by chance; they never count for more than independent points would.
            variance = max(variance, np.square(gain).sum())
    elif series >= _FEW_SERIES:
        # Not centred: a shock common to all series moves the mean without adding to the spread around it.
        variance = np.square(np.bincount(truth.owner, gain.sum(1))).sum() * _design_effect(side * np.abs(gain), truth)
        freedom = series - 1
    else:
        return None
    if variance <= 0:
        return float(gain.sum() <= 0)
    from scipy.special import stdtr  # a server never needs it

    return float(stdtr(freedom, -gain.sum() / np.sqrt(variance)))


def _effective(groups: Ints, weight: Floats) -> int:
    """Kish's effective number of groups. One long series beside many short ones does not make many origins."""
    points = np.bincount(groups, (weight > 0).sum(1))
    return round(points.sum() ** 2 / np.square(points).sum()) if points.any() else 0


def _variance_over_time(gain: Floats, weight: Floats, origin: Ints) -> float:
    """Newey and West's variance of the total gain. Summing each origin first absorbs any link between series."""
    gains, weights = np.bincount(origin, gain.sum(1)), np.bincount(origin, weight.sum(1))
    residuals = gains - weights * gains.sum() / weights.sum()
    count = len(residuals)
    lags = int(count ** (1 / 3)) if count >= _MANY_ORIGINS else 0
    carried = sum((1 - lag / (lags + 1)) * (residuals[lag:] @ residuals[:-lag]) for lag in range(1, lags + 1))
    # Negative autocorrelation in a short sample is mostly chance, so it is never allowed to shrink the variance.
    return float((residuals @ residuals + 2 * max(carried, 0)) * count / (count - 1))


def _design_effect(exposure: Floats, truth: Truth) -> float:
    """The factor by which correlation between series inflates the variance of the total gain; at least 1.

    A shock to a series favours the forecast on its side, so the gain is a sum of shocks weighted by `exposure`.
    One or two origins cannot show the variance of that sum, so it is estimated from the series' past changes.
    """
    shocks = np.zeros((len(truth.series), _PAST_STEPS))
    for row, series, first in zip(shocks, truth.series, truth.first_held_out, strict=True):
        lag = truth.season if first >= 2 * truth.season else 1
        past = series.values[:first][-_PAST_STEPS - lag :]
        changes = past[lag:] - past[:-lag]
        if not np.isnan(changes).all():
            changes = np.nan_to_num(changes - np.nanmean(changes))
            row[-len(changes) :] = changes / (np.linalg.norm(changes) or 1)
    # A series with no past changes to go by is taken to move with every other such series.
    shocks[~shocks.any(1), -1] = 1
    together = sum(
        np.square(shocks[truth.owner[cases]].T @ exposure[cases]).sum()
        for cases in (truth.origin == origin for origin in np.unique(truth.origin))
    )
    return max(float(together / (np.square(exposure).sum() or 1)), 1.0)

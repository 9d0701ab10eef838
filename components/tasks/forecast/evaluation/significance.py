"""Confidence intervals and paired tests for errors that are correlated over time and across series.

Arrays are [cases, horizon]. A score is the sum of `loss` over the sum of `weight`.
"""

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints, fill_forward
from seqarena.components.tasks.forecast.evaluation.origins import Truth

_MANY_ORIGINS = 8
_FEW_ORIGINS = 3
_MANY_SERIES = 20
_FEW_SERIES = 8
_FEW_POINTS = 8
_FEW_STEPS = 15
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


def p_value(gain: Floats, weight: Floats, ours: Floats, theirs: Floats, truth: Truth) -> float | None:
    """A one-sided test that the expected `gain`, the loss of the forecasts `theirs` minus `ours`, is above zero."""
    # A shock to a series favours the forecast on its side, so the gain is a sum of shocks with these weights.
    exposure = np.sign(ours - theirs) * np.abs(gain)
    origins, series = _effective(truth.origin, weight), _effective(truth.owner, weight)
    if origins >= _MANY_ORIGINS or (origins >= _FEW_ORIGINS and series < _MANY_SERIES):
        variance, freedom = _variance_over_time(gain, weight, truth.origin), origins - 1
        if origins < _MANY_ORIGINS:
            # A few gains can be alike by chance; they never count for more than independent points would.
            variance = max(variance, np.square(gain).sum())
    elif series >= _FEW_SERIES:
        # Not centred: a shock common to all series moves the mean without adding to the spread around it.
        variance = np.square(np.bincount(truth.owner, gain.sum(1))).sum() * _design_effect(exposure, truth)
        freedom = series - 1
    elif origins > 1 and (freedom := _steps_scored(weight, truth) - 1) >= _FEW_STEPS:
        variance = _variance_from_history(exposure, theirs, truth)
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


def _steps_scored(weight: Floats, truth: Truth) -> int:
    """The most held-out steps of one series."""
    return int(np.bincount(truth.owner, (weight > 0).sum(1)).max() / truth.overlap)


def _variance_from_history(exposure: Floats, rival: Floats, truth: Truth) -> float:
    """The variance of the total gain where two origins of a few series are all there is.

    Each error is taken to be a sum of the series' changes since the origin: those over a step or over a season, as
    the `rival` is nearer to the naive or the seasonal naive forecast. Origins that overlap share these changes. Their
    autocorrelation comes from the history, and the series are taken to move together.
    """
    horizon, deviation = exposure.shape[1], 0.0
    for index, series in enumerate(truth.series):
        cases, first = np.flatnonzero(truth.owner == index), truth.first_held_out[index]
        lag = _nearest_lag(fill_forward(series.values), truth.start[cases], rival[cases], truth.season)
        loads = np.zeros(truth.start[cases].max() + horizon - first)
        for case in cases:
            for phase in range(min(lag, horizon)):
                own = exposure[case, phase::lag] / np.sqrt(np.arange(1, len(range(phase, horizon, lag)) + 1))
                loads[truth.start[case] - first + phase :: lag][: len(own)] += own[::-1].cumsum()[::-1]
        past = series.values[:first][-_PAST_STEPS - lag :]
        correlation = _autocorrelation(past[lag:] - past[:-lag], min(max(horizon, lag), len(loads)))
        carried = sum(weight * (loads[back:] @ loads[:-back]) for back, weight in enumerate(correlation, start=1))
        deviation += np.sqrt(loads @ loads + 2 * max(carried, 0))
    return float(deviation**2)


def _nearest_lag(values: Floats, starts: Ints, forecasts: Floats, season: int) -> int:
    ahead, lags = np.arange(forecasts.shape[1]), (1, season) if starts.min() >= 2 * season else (1,)
    return min(lags, key=lambda lag: np.nansum(np.abs(values[starts[:, None] - lag + ahead % lag] - forecasts)))


def _autocorrelation(changes: Floats, width: int) -> list[float]:
    """Of the signs of `changes` around their median, from lag 1, under Bartlett's window. 1 without any to go by."""
    if (~np.isnan(changes)).sum() < 2 * width:
        return [1.0] * (width - 1)
    signs = np.nan_to_num(np.sign(changes - np.nanmedian(changes)))
    return [(1 - lag / width) * (signs[lag:] @ signs[:-lag]) / (signs @ signs or 1) for lag in range(1, width)]


def _design_effect(exposure: Floats, truth: Truth) -> float:
    """The factor by which correlation between series inflates the variance of the total gain; at least 1.

    One or two origins cannot show that variance, so it is estimated from the series' past changes.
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

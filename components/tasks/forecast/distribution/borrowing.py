"""Forecast a new series from the established ones that share its static covariates, whichever model is asked."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.peers import causes, nearest_peers
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import NORMAL, ForecastSpec, Peers
from seqarena.components.tasks.forecast.distribution.gamma import TWEEDIE_POWER, demand_output

_LEAST_SPREAD = 0.1  # of the level: a few peers may agree by chance
_TINY = 1e-200


def with_borrowed(forecasts: Floats, instances: Sequence[Series], spec: ForecastSpec) -> Floats:
    """Blend calibrated `forecasts`, [cases, horizon, 10], with the peers'. The model's share grows with each value."""
    if (peers := spec.peers) is None:
        return forecasts
    blended = forecasts.copy()
    for forecast, series in zip(blended, instances, strict=True):
        share = _observed(series).sum() / peers.new_steps
        is_sum = spec.hierarchy is not None and series.id in spec.hierarchy.upper  # the peers are bottom series
        if share < 1 and not is_sum and not (peers.non_negative and (series.values < 0).any()):
            forecast[:] = share * forecast + (1 - share) * _borrowed(series, peers, spec)
    return blended


def _observed(series: Series) -> np.ndarray:
    return ~np.isnan(series.values) & series.has_history


def _borrowed(series: Series, peers: Peers, spec: ForecastSpec) -> Floats:
    """[horizon, 10]: the peers' season and switches, at a level between theirs and the series' own.

    The level is Buhlmann's credibility estimate. The peers count as more values the more alike their levels are.
    """
    assert series.covariates is not None
    nearest = nearest_peers(series.covariates.static, peers, spec)
    levels, noise = np.array([peer.level for peer in nearest]), float(np.mean([peer.variance for peer in nearest]))
    level = usual = float(levels.mean())
    spread = max(float(levels.var(ddof=len(levels) > 1)), (_LEAST_SPREAD * usual) ** 2)

    frequency, is_relative = spec.frequency_of(series.id), peers.non_negative and usual > 0
    times = np.concatenate([series.time, future_times(series.time, frequency, spec.horizon)])
    shape = np.ones(len(times))
    if is_relative:
        design = causes(times, series.covariates.known, peers, frequency if frequency == spec.frequency else None)
        shape = (1 + design @ np.mean([peer.effects for peer in nearest], axis=0) / usual).clip(0)

    observed = _observed(series)
    if exposure := float(shape[: len(series)][observed].sum()):
        own = float(series.values[observed].sum()) / exposure
        # A series that is plainly unlike its peers shows that levels differ more than theirs do.
        spread = max(spread, (own - usual) ** 2 - noise / exposure)
        credibility = spread / max(spread + noise / exposure, _TINY)
        level, spread = usual + credibility * (own - usual), spread * (1 - credibility)

    shape = shape[len(series) :]
    mean = level * shape
    if not is_relative:
        quantiles = mean[:, None] + np.sqrt(noise + spread) * NORMAL
        return np.column_stack([quantiles, mean])
    # Both variances were measured at the peers' level.
    return demand_output(mean, (noise + spread * shape ** (2 - TWEEDIE_POWER)) * (mean / usual) ** TWEEDIE_POWER)

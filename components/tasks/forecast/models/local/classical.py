"""StatsForecast's AutoETS and Theta."""

import warnings
from typing import Any

import numpy as np
from statsforecast.models import AutoETS, DynamicOptimizedTheta, Theta

from seqarena.components.tasks.forecast.data.seasonality import seasonal_pattern
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import BANDS, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.models.local.forecaster import HISTORY, usable_history, usable_season

_MAX_ETS_SEASON = 12


def auto_ets(values: Floats, spec: ForecastSpec) -> Floats | None:
    """Exponential smoothing, its form chosen by AICc."""
    if (history := usable_history(values, spec.season)) is None:
        return None
    season, horizon = usable_season(history, spec.season), spec.horizon
    if season <= _MAX_ETS_SEASON:
        return _quantiles(AutoETS(season_length=season), history, horizon)
    # A state for each phase of a long season is slow to fit and poorly determined, so the season is taken out first.
    cycle = np.resize(seasonal_pattern(history, season), len(history) + horizon)
    adjusted = _quantiles(AutoETS(), (history - cycle[:-horizon])[-HISTORY:], horizon)
    return None if adjusted is None else adjusted + cycle[-horizon:, None]


def theta(values: Floats, spec: ForecastSpec, optimised: bool) -> Floats | None:
    """The Theta method, seasonally adjusted where a season shows."""
    if (history := usable_history(values, spec.season)) is None:
        return None
    method = DynamicOptimizedTheta if optimised else Theta
    return _quantiles(method(season_length=usable_season(history, spec.season)), history, spec.horizon)


def _quantiles(model: Any, history: Floats, horizon: int) -> Floats | None:
    unit = np.abs(history).mean()  # the optimisers' tolerances are absolute
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            result = model.forecast(history / unit, horizon, level=list(BANDS))
        except Exception:  # statsforecast reports a series that it cannot fit with a bare Exception
            return None
    edges = [[result[f"{side}-{band}"] for band in BANDS] for side in ("lo", "hi")]
    quantiles = np.column_stack([*edges[0][::-1], result["mean"], *edges[1]]).astype(np.float64) * unit
    if not np.isfinite(quantiles).all():
        return None
    # Simulated bands need not surround the point forecast.
    point = quantiles[:, MEDIAN, None]
    below, above = np.minimum(quantiles[:, :MEDIAN], point), np.maximum(quantiles[:, MEDIAN:], point)
    return np.sort(np.concatenate([below, above], axis=1))

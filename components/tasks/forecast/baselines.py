"""Baselines. Each is fitted afresh on the raw history of every origin or request, so none has anything to save."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from seqarena.components.task import Cases, Kind, Learner, Model
from seqarena.components.tasks.forecast.quantiles import BANDS, MEDIAN, NORMAL
from seqarena.components.tasks.forecast.seasonality import seasonal_pattern
from seqarena.components.tasks.forecast.series import Floats, Series, fill_forward
from seqarena.components.tasks.forecast.spec import ForecastSpec
from seqarena.components.training.control import Control

if TYPE_CHECKING:
    import pandas as pd

Method: TypeAlias = Callable[[Floats, int, int], Floats | None]
"""(history, season, horizon) -> quantiles, or None for a history that the method cannot fit."""

_HISTORY = 300
_SEASONS_OF_HISTORY = 8
_MIN_HISTORY = 8
_MAX_MISSING = 0.5
_MAX_ETS_SEASON = 12


def seasonal_naive(values: Floats, season: int, horizon: int) -> Floats:
    """The last value seen at each phase, with the bands of a seasonal random walk. Naive under one season."""
    observed = values[~np.isnan(values)]
    if len(values) < season:
        season = 1
    last_season = _fill_by_phase(values, season)[-season:]
    ahead = np.arange(horizon)
    point = np.where(np.isnan(last_season), observed[-1], last_season)[ahead % season]

    recent = values[-_history(season) :]
    changes = recent[season:] - recent[:-season]
    if np.isnan(changes).all():
        changes = np.diff(observed[-_HISTORY:])
    variance = np.nanmean(np.square(changes)) if len(changes) else 0.0
    return np.asarray(point[:, None] + np.sqrt(variance * (ahead // season + 1))[:, None] * NORMAL)


def naive(values: Floats, season: int, horizon: int) -> Floats:
    """The last value, with the bands of a random walk."""
    return seasonal_naive(values, 1, horizon)


def ets(values: Floats, season: int, horizon: int) -> Floats | None:
    """Exponential smoothing, its form chosen by AICc."""
    from statsforecast.models import AutoETS

    if (history := _fittable(values, season)) is None:
        return None
    season = season if len(history) >= 2 * season + 2 else 1
    if season <= _MAX_ETS_SEASON:
        return _quantiles(AutoETS(season_length=season), history, horizon)
    # A state for each phase of a long season is slow to fit and poorly determined, so the season is taken out first.
    cycle = np.resize(seasonal_pattern(history, season), len(history) + horizon)
    adjusted = _quantiles(AutoETS(), (history - cycle[:-horizon])[-_HISTORY:], horizon)
    return None if adjusted is None else adjusted + cycle[-horizon:, None]


def theta(values: Floats, season: int, horizon: int) -> Floats | None:
    """The standard Theta method, seasonally adjusted where a season shows."""
    from statsforecast.models import Theta

    if (history := _fittable(values, season)) is None:
        return None
    return _quantiles(Theta(season_length=season if len(history) >= 2 * season + 2 else 1), history, horizon)


METHODS: dict[str, tuple[Kind, Method]] = {
    "naive": ("naive", naive),
    "seasonal_naive": ("naive", seasonal_naive),
    "ets": ("baseline", ets),
    "theta": ("baseline", theta),
}


class FallingBack(Model[Series, Floats]):
    """A forecaster that answers with seasonal naive where it has no answer of its own, and counts those times."""

    def __init__(self, spec: ForecastSpec) -> None:
        self.spec = spec
        self._asked = self._fell_back = 0

    def complete(self, instances: Sequence[Series], outputs: Sequence[Floats | None]) -> list[Floats]:
        self._asked += len(outputs)
        self._fell_back += sum(output is None for output in outputs)
        if self._fell_back:
            self.notes = [
                f"{self._fell_back:,} of {self._asked:,} forecasts are naive ones, because the history was constant, "
                "too short, mostly missing or could not be fitted."
            ]
        return [
            seasonal_naive(series.values, self.spec.season, self.spec.horizon) if output is None else output
            for series, output in zip(instances, outputs, strict=True)
        ]


class LocalModel(FallingBack):
    """One method, applied to each series alone."""

    def __init__(self, spec: ForecastSpec, method: Method) -> None:
        super().__init__(spec)
        self.method = method

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        return self.complete(instances, [self.method(s.values, self.spec.season, self.spec.horizon) for s in instances])

    def save(self, folder: Path) -> None:
        """The spec, which the Bundle holds, is the whole model."""


class LocalLearner(Learner[Series, Floats]):
    def __init__(self, spec: ForecastSpec, name: str) -> None:
        self.spec = spec
        self.kind, self.method = METHODS[name]

    def fit(self, train: pd.DataFrame, validation: Cases[Series] | None, config: Any, control: Control) -> LocalModel:
        return LocalModel(self.spec, self.method)

    def load(self, folder: Path, config: Any) -> LocalModel:
        return LocalModel(self.spec, self.method)


def _history(season: int) -> int:
    return max(_HISTORY, _SEASONS_OF_HISTORY * season)


def _fill_by_phase(values: Floats, season: int) -> Floats:
    """Each gap filled from the latest season that has a value at its phase."""
    if not np.isnan(values).any():
        return values
    seasons = np.concatenate([np.full(-len(values) % season, np.nan), values]).reshape(-1, season)
    return fill_forward(seasons, axis=0).ravel()[-len(values) :]


def _fittable(values: Floats, season: int) -> Floats | None:
    """The recent history without gaps, or None if there is too little in it."""
    values = values[-_history(season) :]
    values = values[np.argmax(~np.isnan(values)) :]
    missing = np.isnan(values)
    if (~missing).sum() < _MIN_HISTORY or missing.mean() > _MAX_MISSING or np.nanmin(values) == np.nanmax(values):
        return None
    return fill_forward(_fill_by_phase(values, season))


def _quantiles(model: Any, history: Floats, horizon: int) -> Floats | None:
    unit = np.abs(history).mean()  # the optimisers' tolerances are absolute
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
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

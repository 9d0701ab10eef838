"""The public base class of a forecaster, the history that one is fitted on, and every model's naive fallback."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from seqarena.components.core.estimator import Estimator
from seqarena.components.core.task import Model
from seqarena.components.tasks.forecast.data.series import Floats, Series, fill_by_phase, fill_forward, series_of
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEAN, MEDIAN, NORMAL, ForecastSpec

HISTORY = 300
_SEASONS_OF_HISTORY = 8
_MIN_HISTORY = 8
_MAX_MISSING = 0.5


def usable_history(values: Floats, season: int, steps: int = 0) -> Floats | None:
    """The latest values, at least `steps`, with gaps filled; None if too few, constant or mostly missing."""
    values = values[-max(steps, HISTORY, _SEASONS_OF_HISTORY * season) :]
    values = values[np.argmax(~np.isnan(values)) :]
    missing = np.isnan(values)
    if (~missing).sum() < _MIN_HISTORY or missing.mean() > _MAX_MISSING or np.nanmin(values) == np.nanmax(values):
        return None
    return fill_forward(fill_by_phase(values, season))


def usable_season(history: Floats, season: int) -> int:
    """Return `season` if the history is longer than two full seasons plus one step, else 1."""
    return season if len(history) >= 2 * season + 2 else 1


def seasonal_naive(values: Floats, season: int, horizon: int) -> Floats:
    """The last value seen at each phase, with the bands of a seasonal random walk. Naive under one season."""
    observed = values[~np.isnan(values)]
    if len(values) < season:
        season = 1
    last_season = fill_by_phase(values, season)[-season:]
    ahead = np.arange(horizon)
    point = np.where(np.isnan(last_season), observed[-1], last_season)[ahead % season]

    recent = values[-max(HISTORY, _SEASONS_OF_HISTORY * season) :]
    changes = recent[season:] - recent[:-season]
    if np.isnan(changes).all():
        changes = np.diff(observed[-HISTORY:])
    variance = np.nanmean(np.square(changes)) if len(changes) else 0.0
    return np.asarray(point[:, None] + np.sqrt(variance * (ahead // season + 1))[:, None] * NORMAL)


class NaiveFallbackModel(Model[Series, Floats]):
    """A forecaster that answers with seasonal naive where it has no answer of its own, and counts those times."""

    fit_notes: Sequence[str] = ()
    """The notes that apply regardless of which series are forecast."""
    gives_mean: bool = False
    """Whether its outputs have the mean in a tenth column."""
    _asked = _fell_back = 0

    def __init__(self, spec: ForecastSpec) -> None:
        self.spec = spec

    def with_fallback(self, instances: Sequence[Series], outputs: Sequence[Floats | None]) -> list[Floats]:
        self._asked += len(outputs)
        self._fell_back += sum(output is None for output in outputs)
        if self._fell_back:
            self.notes = [
                *self.fit_notes,
                f"{self._fell_back:,} of {self._asked:,} forecasts are naive ones, because the history was constant, "
                "too short, mostly missing or could not be fitted.",
            ]
        return [self._naive(one) if output is None else output for one, output in zip(instances, outputs, strict=True)]

    def _naive(self, series: Series) -> Floats:
        quantiles = seasonal_naive(series.values, self.spec.for_series(series.id).season, self.spec.horizon)
        return np.column_stack([quantiles, quantiles[:, MEDIAN]]) if self.gives_mean else quantiles


class Forecaster(Estimator[Series, Floats], NaiveFallbackModel):
    """A forecaster. Write `forecast`, and `fit` if there is something to learn across series or to learn only once."""

    task_name = "forecast"
    spec: ForecastSpec
    accepts_missing: ClassVar[bool] = False
    """If False, a series starts at its first value and each gap holds the value before it. If True, gaps are NaN."""
    unsaved = Estimator.unsaved | {"_asked", "_fell_back"}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.per_series = cls.fit is Forecaster.fit

    def fit(self, series: list[Series]) -> object:
        """Learn from the training part of all `series`, and keep the result in attributes, which are saved."""
        return None

    @abstractmethod
    def forecast(self, series: Series, spec: ForecastSpec) -> ArrayLike | None:
        """Continue one series.

        Args:
            series: Its history up to the origin. It may be a series that `fit` has not seen.
            spec: Has the `horizon`, and the `season` and `frequency` of this series.

        Returns:
            A point forecast, [horizon], which is given the bands of seasonal naive to calibrate; or the quantiles 0.1
            to 0.9, [horizon, 9]; or None, to answer with seasonal naive and say so in the result. A class that
            sets `gives_mean` returns the quantiles and then the mean, [horizon, 10].
        """

    def train(self, rows: pd.DataFrame) -> None:
        if not self.per_series:
            series = series_of(rows, self.spec.covariates).values()
            self.fit([self._own_copy(one) for one in series if not np.isnan(one.values).all()])

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        return self.with_fallback(instances, [self._quantiles(series) for series in instances])

    def _quantiles(self, series: Series) -> Floats | None:
        spec = self.spec.for_series(series.id)
        if (output := self.forecast(self._own_copy(series), spec)) is None:
            return None
        if self.gives_mean:
            forecast = self._checked("forecast", output, (spec.horizon, MEAN + 1))
            return np.column_stack([np.sort(forecast[:, :MEAN]), forecast[:, MEAN]])
        forecast = self._checked("forecast", output, (spec.horizon,), (spec.horizon, len(LEVELS)))
        if forecast.ndim == 2:
            return np.sort(forecast)
        naive = seasonal_naive(series.values, spec.season, spec.horizon)
        return forecast[:, None] + (naive - naive[:, MEDIAN, None])

    def _own_copy(self, series: Series) -> Series:
        """The values are copied, because the histories of all origins, and the ground truth, share their memory."""
        if self.accepts_missing:
            return replace(series, values=series.values.copy())
        series = series[int(np.argmax(~np.isnan(series.values))) :]
        return replace(series, values=fill_forward(series.values).copy())


class Naive(Forecaster):
    """The last value, with the bands of a random walk."""

    accepts_missing = True

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats:
        return seasonal_naive(series.values, 1, spec.horizon)


class SeasonalNaive(Naive):
    def forecast(self, series: Series, spec: ForecastSpec) -> Floats:
        return seasonal_naive(series.values, spec.season, spec.horizon)

"""One LightGBM model for all series: direct, recursive, or the mean of the two, whose errors differ."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np

from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.quantiles import NORMAL
from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.features import lags
from seqarena.components.tasks.forecast.features.calendar_features import CovariateColumns, calendar
from seqarena.components.tasks.forecast.features.panel import PanelSlices, latest
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel

_FACTS = "gbm.json"
SPREAD = "spread"
ROWS_AT_ONCE = 24_000
STEPS_PER_ORIGIN = 8
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Origins:
    """A batch of forecast origins, with the history, covariates and calendar features known at each."""

    excerpts: PanelSlices
    log: np.ndarray
    """[batch]"""
    calendar: Floats
    """[batch, horizon, fields]"""


class Table:
    """The feature rows of `Origins` for one strategy. Only the recursive one takes logs, as its errors compound."""

    def __init__(self, spec: ForecastSpec, origins: Origins, strategy: str) -> None:
        self.recursive, self.calendar = strategy == "recursive", origins.calendar
        self.paths = lags.LagFeatureBuilder(spec, origins.excerpts.history, origins.log & self.recursive)
        self.covariates = CovariateColumns(spec, origins.excerpts, self.paths) if spec.covariates else None

    def rows(self, steps: Ints) -> lags.Rows:
        base, features = self.paths.rows(steps, recursive=self.recursive)
        columns = [features, np.take_along_axis(self.calendar, steps[..., None], axis=1)]
        if self.covariates:
            columns.append(self.covariates.at(steps, recursive=self.recursive))
        return lags.Rows(base, np.concatenate(columns, axis=-1, dtype=np.float32))

    def every_step(self) -> lags.Rows:
        return self.rows(np.indices(self.calendar.shape[:2])[1])


class GbmModel(NaiveFallbackModel):
    """Boosters predict the median. Quantiles add `shape` times the error size that a small extra booster predicts."""

    def __init__(self, spec: ForecastSpec, fields: Sequence[str]) -> None:
        super().__init__(spec)
        self.fields, self.shape = fields, NORMAL
        self.boosters: dict[str, lightgbm.Booster] = {}

    @classmethod
    def load(cls, spec: ForecastSpec, folder: Path) -> GbmModel:
        facts = json.loads((folder / _FACTS).read_bytes())
        model = cls(spec, facts["calendar"])
        model.shape = np.array(facts["shape"])
        for name in facts["boosters"]:
            model.boosters[name] = lightgbm.Booster(model_str=(folder / f"{name}.txt").read_text(encoding="utf-8"))
        return model

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        spec, outputs = self.spec, []
        batch = origins_at_once(spec, spec.horizon)
        for start in range(0, len(instances), batch):
            chunk = instances[start : start + batch]
            origins = Origins(latest(chunk, lags.reach(spec), spec.horizon), logs_of(spec, chunk), self._ahead(chunk))
            paths, features, median = self.medians(origins)
            spread = forecast_with(self.boosters[SPREAD], features) * paths.scale
            quantiles = median[..., None] + spread[..., None] * self.shape
            outputs += [answer if usable else None for answer, usable in zip(quantiles, paths.usable, strict=True)]
        return self.complete(instances, outputs)

    def medians(self, origins: Origins) -> tuple[lags.LagFeatureBuilder, Floats, Floats]:
        """The direct table's paths and rows, and the forecasts in the user's units."""
        direct, forecasts = Table(self.spec, origins, "direct"), []
        base, features = direct.every_step()
        if booster := self.boosters.get("direct"):
            forecasts.append(direct.paths.unscaled(base + forecast_with(booster, features)))
        if booster := self.boosters.get("recursive"):
            table = Table(self.spec, origins, "recursive")
            for step in range(self.spec.horizon):
                row = table.rows(np.full((len(base), 1), step))
                table.paths.extend(step, row.base + forecast_with(booster, row.features))
            forecasts.append(table.paths.unscaled(table.paths.values[:, -self.spec.horizon :]))
        return direct.paths, features, np.mean(forecasts, axis=0)

    def save(self, folder: Path) -> None:
        facts = {"boosters": [*self.boosters], "calendar": self.fields, "shape": self.shape.tolist()}
        (folder / _FACTS).write_text(json.dumps(facts), encoding="utf-8")
        for name, booster in self.boosters.items():
            (folder / f"{name}.txt").write_text(booster.model_to_string(), encoding="utf-8")

    def _ahead(self, instances: Sequence[Series]) -> Floats:
        times = np.full((len(instances), self.spec.horizon), np.datetime64("NaT", "ns"))
        for row, series in zip(times, instances, strict=True):
            if self.fields and series.time.dtype.kind == "M":
                row[:] = future_times(series.time, self.spec.frequency_of(series.id), len(row))
        return calendar(self.fields, times)


def origins_at_once(spec: ForecastSpec, steps: int) -> int:
    """How many origins, with rows for `steps` of each, make a batch of a bounded size."""
    by_history = _VALUES_AT_ONCE // ((lags.reach(spec) + spec.horizon) * (1 + len(spec.covariates)))
    return max(min(ROWS_AT_ONCE // max(steps, STEPS_PER_ORIGIN), by_history), 1)


def forecast_with(booster: lightgbm.Booster, features: Floats) -> Floats:
    rows = features.reshape(-1, features.shape[-1])
    threads = 0 if len(rows) > 2000 else 1  # waking the thread pool takes longer than predicting a few rows
    return np.reshape(np.asarray(booster.predict(rows, num_threads=threads)), features.shape[:-1])


def logs_of(spec: ForecastSpec, series: Sequence[Series]) -> np.ndarray:
    return np.array([spec.steps(one.id).log for one in series])

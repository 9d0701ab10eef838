"""One LightGBM model for all series: direct, recursive, or the mean of the two, whose errors differ."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import lightgbm
import numpy as np

from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.features import lags
from seqarena.components.tasks.forecast.features.feature_table import FeatureTable, calendar
from seqarena.components.tasks.forecast.features.panel import PanelSlices, latest
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel

_FACTS = "gbm.json"
ROWS_AT_ONCE = 24_000
STEPS_PER_ORIGIN = 8
_VALUES_AT_ONCE = 2_000_000


class GbmModel(NaiveFallbackModel):
    """Boosters predict the median. Quantiles add `shape` times the error size that a small extra booster predicts."""

    fields: list[str]
    """The calendar fields that it reads."""
    boosters: dict[str, lightgbm.Booster]
    """One for each strategy, and `spread`."""
    shape: Floats

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        spec, outputs = self.spec, []
        batch = self.batch_size(spec.horizon)
        for start in range(0, len(instances), batch):
            chunk = instances[start : start + batch]
            table, features, median = self.medians(latest(spec, chunk, lags.reach(spec)), self._ahead(chunk))
            spread = forecast_with(self.boosters["spread"], features) * table.scale
            quantiles = median[..., None] + spread[..., None] * self.shape
            outputs += [answer if usable else None for answer, usable in zip(quantiles, table.usable, strict=True)]
        return self.with_fallback(instances, outputs)

    def medians(self, excerpts: PanelSlices, dates: Floats) -> tuple[FeatureTable, Floats, Floats]:
        """The direct table and its rows for every step, and the forecasts in the user's units."""
        direct, forecasts = FeatureTable(self.spec, excerpts, dates, recursive=False), []
        base, features = direct.rows(np.indices(dates.shape[:2])[1])
        if booster := self.boosters.get("direct"):
            forecasts.append(direct.unscaled(base + forecast_with(booster, features)))
        if booster := self.boosters.get("recursive"):
            table = FeatureTable(self.spec, excerpts, dates, recursive=True)
            for step in range(self.spec.horizon):
                base, row = table.rows(np.full((len(dates), 1), step))
                table.extend(step, base + forecast_with(booster, row))
            forecasts.append(table.unscaled(table.values[:, -self.spec.horizon :]))
        return direct, features, np.mean(forecasts, axis=0)

    def batch_size(self, steps: int) -> int:
        """How many origins, with rows for `steps` of each, make a batch of a bounded size."""
        by_history = _VALUES_AT_ONCE // ((lags.reach(self.spec) + self.spec.horizon) * (1 + len(self.spec.covariates)))
        return max(min(ROWS_AT_ONCE // max(steps, STEPS_PER_ORIGIN), by_history), 1)

    def save(self, folder: Path) -> None:
        facts = {"boosters": [*self.boosters], "calendar": self.fields, "shape": self.shape.tolist()}
        (folder / _FACTS).write_text(json.dumps(facts), encoding="utf-8")
        for name, booster in self.boosters.items():
            (folder / f"{name}.txt").write_text(booster.model_to_string(), encoding="utf-8")

    def load(self, folder: Path) -> Self:
        facts = json.loads((folder / _FACTS).read_bytes())
        self.fields, self.shape = facts["calendar"], np.array(facts["shape"])
        self.boosters = {
            name: lightgbm.Booster(model_str=(folder / f"{name}.txt").read_text("utf-8")) for name in facts["boosters"]
        }
        return self

    def _ahead(self, instances: Sequence[Series]) -> Floats:
        times = np.full((len(instances), self.spec.horizon), np.datetime64("NaT", "ns"))
        for row, series in zip(times, instances, strict=True):
            if self.fields and series.time.dtype.kind == "M":
                row[:] = future_times(series.time, self.spec.frequency_of(series.id), len(row))
        return calendar(self.fields, times)


def forecast_with(booster: lightgbm.Booster, features: Floats) -> Floats:
    rows = features.reshape(-1, features.shape[-1])
    threads = 0 if len(rows) > 2000 else 1  # waking the thread pool takes longer than predicting a few rows
    return np.reshape(np.asarray(booster.predict(rows, num_threads=threads)), features.shape[:-1])

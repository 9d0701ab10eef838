"""The `forecast` task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seqarena.components.data.calendar import format_times, future_times
from seqarena.components.task import Calibration, Cases, Learner, Prediction, Prepared, Task
from seqarena.components.tasks.forecast.baselines import LocalLearner
from seqarena.components.tasks.forecast.origins import following, rolling_cases
from seqarena.components.tasks.forecast.quantiles import LEVELS, MEDIAN, apply_widths, fit_widths
from seqarena.components.tasks.forecast.scorecard import METRICS, ForecastScorecard
from seqarena.components.tasks.forecast.series import Floats, Series, parse_series
from seqarena.components.tasks.forecast.spec import ForecastSpec

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.data.dataset import Dataset, SplitOptions
    from seqarena.components.family import Family

_KEYS = [f"{level:g}" for level in LEVELS]


class Forecast(Task[ForecastSpec, Series, Floats]):
    """Continue a series. A model's output is [horizon, 9] quantiles in the user's units."""

    name = "forecast"
    Spec = ForecastSpec
    metrics = METRICS
    naive = ("naive", "seasonal_naive")
    baselines = ("theta", "ets")
    inputs = "values"
    refits_on_all_data = True

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        from seqarena.components.tasks.forecast.preparation import Preparation

        done = Preparation(data, options, validation, test)
        train_part, validation_part, test_part = done.parts()
        findings = {"series": done.findings()}
        return Prepared(cls(done.spec()), train_part, validation_part, test_part, done.notes, done.warnings, findings)

    def baseline(self, name: str) -> Learner[Series, Floats]:
        return LocalLearner(self.spec, name)

    def neural(self, family: Family[Any]) -> Learner[Series, Floats]:
        from seqarena.components.tasks.forecast.neural import NeuralLearner

        return NeuralLearner(self.spec, family)

    def parse(self, instance: object) -> Series:
        return parse_series(instance, self.spec.frequency)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> Cases[Series]:
        return rolling_cases(self.spec, held_out, past, thin)

    def aligned(self, data: Dataset, past: pd.DataFrame) -> pd.DataFrame:
        return following(data, past)

    def calibrate(self, outputs: Sequence[Floats], cases: Cases[Series]) -> Calibration:
        return {"band_widths": fit_widths(np.stack(outputs), cases.truth.actual)}

    def present(
        self, instances: Sequence[Series], outputs: Sequence[Floats], calibration: Calibration
    ) -> list[Prediction]:
        quantiles = np.reshape(outputs, (len(outputs), self.spec.horizon, len(LEVELS)))
        if calibration:
            quantiles = apply_widths(quantiles, calibration["band_widths"])
        return [
            {
                "id": series.id,
                "time": self._times_after(series),
                "forecast": list(columns[MEDIAN]),
                "quantiles": dict(zip(_KEYS, columns, strict=True)),
            }
            for series, columns in zip(instances, quantiles.swapaxes(1, 2).tolist(), strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: Cases[Series]) -> ForecastScorecard:
        quantiles = np.array([[prediction["quantiles"][key] for key in _KEYS] for prediction in predictions])
        return ForecastScorecard(quantiles.swapaxes(1, 2), cases.truth)

    def _times_after(self, series: Series) -> list[str | int]:
        ahead = future_times(series.time, self.spec.frequency, self.spec.horizon)
        # Formatted with the last known times, so that an hourly forecast for midnight does not come out as a date.
        return format_times(np.concatenate([series.time[-2:], ahead]))[-len(ahead) :]

"""Drift in the numbers that a model predicts."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from seqarena.components.base.phrases import format_number
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Prediction, Task

PREDICTED = "predicted"
"""The key under which a calibration keeps the `PredictedValues` of the validation part."""
_LEVELS = np.arange(1, 20) / 20
_TOLERANCE, _MOST_DISTANCE = 0.2, 0.9
_ROUNDING = 1e-5  # relative; another batch or runtime moves a prediction by about this much


class PredictedValues(DriftSignal):
    """Quantiles of the validation predictions. The targets would not do, since predictions spread less than they."""

    name = "predicted_values"

    cases: int = Field(ge=1)
    quantiles: tuple[float, ...] = Field(min_length=len(_LEVELS), max_length=len(_LEVELS))

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        numbers = np.asarray(values, dtype=np.float64)
        return cls(cases=len(numbers), quantiles=tuple(np.quantile(numbers, _LEVELS, method="nearest").tolist()))

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        predicted = manifest.calibration.get(PREDICTED)
        # A constant says nothing about the requests, and a refit moves it.
        return cls(**predicted) if predicted and manifest.family not in task.naive else None

    def read(self, instance: Any, prediction: Prediction) -> float:
        return float(prediction["value"])

    def score(self, readings: Sequence[float]) -> tuple[float, str]:
        """Score the predictions by their Kolmogorov-Smirnov distance from the validation part's."""
        values, usual = np.sort(readings), np.array(self.quantiles)
        slack = _ROUNDING * np.abs(usual)
        lower = np.searchsorted(values, usual - slack, side="left") / len(values) - _LEVELS
        higher = _LEVELS - np.searchsorted(values, usual + slack, side="right") / len(values)
        limit = min(_TOLERANCE + 1.5 * chance(len(values), self.cases), _MOST_DISTANCE)
        return float(max(lower.max(), higher.max(), 0) / limit), (
            f"The last {len(values):,} predictions have a median of {self.of(values).spread()}; "
            f"the validation predictions had {self.spread()}."
        )

    def spread(self) -> str:
        low, median, high = (format_number(self.quantiles[place]) for place in (0, len(_LEVELS) // 2, -1))
        return f"{median} (nine in ten from {low} to {high})"

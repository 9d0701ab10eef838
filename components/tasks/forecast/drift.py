"""Drift in scale: series that are far larger or smaller than in training, as after a change of unit."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Prediction, Task
from seqarena.components.tasks.forecast.data.series import Series

_MOST_ROWS, _MOST_SERIES = 300_000, 2000
_LEAST_SAMPLED = 30  # sampled values that a series needs to get a range of its own
_RECENT = 64  # the last values of a request, from which its magnitude is measured
_FACTOR = 3
_TOLERANCE = 0.1


class Span(NamedTuple):
    """The usual magnitudes of values, rounded outwards to powers of two so that no value itself is kept."""

    low: float
    high: float


class Scale(DriftSignal):
    name = "scale"
    fewest_readings = 5

    overall: Span
    """The range over all series, used for a request whose id is not in `series`."""
    series: dict[str, Span]

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        """Measure the ranges of a training table. None if no value was observed."""
        rows, sampled = train[["id", "value"]], len(train) > _MOST_ROWS
        if sampled:  # at random, because a stride could keep to one hour of the day
            rows = rows.iloc[np.random.default_rng(0).integers(len(train), size=_MOST_ROWS)]
        if (rows := rows.dropna()).empty:
            return None
        sizes = rows["value"].abs().groupby(rows["id"], observed=True, sort=False)
        with np.errstate(divide="ignore"):
            low, high = np.exp2(np.floor(np.log2(sizes.quantile(0.05)))), np.exp2(np.ceil(np.log2(sizes.max())))
        kept = sizes.size().loc[lambda count: count >= (_LEAST_SAMPLED if sampled else 1)].index[:_MOST_SERIES]
        series = dict(zip(map(str, kept), map(Span, low[kept].tolist(), high[kept].tolist()), strict=True))
        return cls(overall=Span(low.min(), high.max()), series=series)

    def read(self, instance: Series, prediction: Prediction) -> tuple[float, Span] | None:
        recent = instance.values[-_RECENT:]
        if not len(recent := recent[~np.isnan(recent)]):
            return None
        return float(np.abs(recent).sum()) / len(recent), self.series.get(instance.id or "", self.overall)

    def score(self, readings: Sequence[tuple[float, Span]]) -> tuple[float, str]:
        beyond = [(size, span) for size, span in readings if size > _FACTOR * span.high or _FACTOR * size < span.low]
        size, span = (beyond or readings)[-1]
        return len(beyond) / len(readings) / (_TOLERANCE + 0.5 * chance(len(readings))), (
            f"Of the last {len(readings):,} series, {len(beyond):,} are more than {_FACTOR} times larger or smaller "
            f"than in training. The latest{' of those' if beyond else ''} ends on values of about {_figure(size)}, "
            f"where training had {_figure(span.low)} to {_figure(span.high)}."
        )


def _figure(size: float) -> str:
    return f"{size:,.0f}" if 100 <= size < 1e15 else f"{size:.3g}"

"""Held-out forecasts as a table, with their scores by series and by step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.core.task import Prediction
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import LEVELS, MEDIAN
from seqarena.components.tasks.forecast.evaluation.scorecard import METRICS, ForecastScorecard


def backtest_rows(card: ForecastScorecard, predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each forecast step that has an actual value. `origin` is the last time that its forecast saw."""
    truth, (cases, steps) = card.truth, np.nonzero(card.observed)
    times = np.concatenate([series.time for series in truth.series])
    begins = np.cumsum([0, *map(len, truth.series)])
    origins = (begins[truth.owner] + truth.start - 1)[cases]
    codes, distinct = pd.factorize(np.concatenate([times[origins], times[origins + 1 + steps]]))
    origin, time = np.split(np.array(format_times(distinct), dtype=object)[codes], 2)
    quantiles = card.quantiles[cases, steps]
    columns = {
        "id": np.array([series.id for series in truth.series], dtype=object)[truth.owner[cases]],
        "origin": origin,
        "time": time,
        "step": steps + 1,
        "actual": truth.actual[cases, steps],
        "forecast": quantiles[:, MEDIAN],
        **({"mean": card.mean[cases, steps]} if "mean" in predictions[0] else {}),
        **{f"quantiles_{level:g}": quantiles[:, place] for place, level in enumerate(LEVELS)},
    }
    return pd.DataFrame(columns).infer_objects()


def breakdowns(card: ForecastScorecard) -> dict[str, list[dict[str, Any]]]:
    """Each metric `by_series` and `by_step`, with the `count` of values behind it; None where it is undefined."""
    owner = card.truth.owner
    by_series = {
        "id": [series.id for series in card.truth.series],
        "count": np.bincount(owner, card.observed.sum(1)).astype(int).tolist(),
    }
    by_step: dict[str, Any] = {"step": range(1, card.observed.shape[1] + 1), "count": card.observed.sum(0).tolist()}
    for metric in (name for name in METRICS if name in card.metrics):
        loss, weight = card.terms(metric)
        sums = (np.bincount(owner, terms.sum(1)).astype(np.float64) for terms in (loss, weight))
        by_series[metric] = _scores(metric, *sums)
        by_step[metric] = _scores(metric, loss.sum(0), weight.sum(0))
    return {"by_series": _records(by_series), "by_step": _records(by_step)}


def _scores(metric: str, loss: Floats, weight: Floats) -> list[float | None]:
    ratios = loss / np.where(weight > 0, weight, np.nan)
    return [None if np.isnan(score) else score for score in (np.sqrt(ratios) if metric == "rmse" else ratios).tolist()]


def _records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """One record for each series or step that was scored."""
    records = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return [record for record in records if record["count"]]

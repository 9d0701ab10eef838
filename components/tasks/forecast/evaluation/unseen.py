"""Which steps of a table come after all that a forecaster has seen. The gate and `evaluate` score only those."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.calendars.calendar import parse_times
from seqarena.components.data.tables.canonical import grouped, rows_by_id, stacked, taken
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec

Seen: TypeAlias = Mapping[str, Series]
"""Each series, as far as a model was fitted or chosen on it."""

_LANDMARK = 8  # consecutive values that identify a position in a series


def seen_before_test(history: pd.DataFrame, test: pd.DataFrame) -> Seen:
    """What the tested model saw: the `history` up to its `test` part."""
    whole, held_out = series_of(history), series_of(test) if len(test) else {}
    ends = {key: int(np.searchsorted(whole[key].time, series.time[0])) for key, series in held_out.items()}
    return {key: series[: ends.get(key)] for key, series in whole.items()}


def seen_by_cutoffs(spec: ForecastSpec) -> Seen:
    """What a model saw according to its Bundle alone: each series' cutoff time, with no values."""
    return {key: Series(key, parse_times([known.cutoff]), np.full(1, np.nan)) for key, known in spec.series.items()}


def shares_series(rows: pd.DataFrame, seen: Seen) -> bool:
    """Whether any series of `rows` was seen, going by its id or by the values at either end."""
    series = series_of(rows)
    return bool(series.keys() & seen.keys() or _ends(series) & _ends(seen))


def split_seen_unseen(rows: pd.DataFrame, models: Sequence[Seen]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that any of the `models` saw, and those after them."""
    series, seen = series_of(rows), np.zeros(len(rows), dtype=np.bool_)
    for places, *steps in zip(rows_by_id(rows).values(), *(_steps_seen(series, one) for one in models), strict=True):
        seen[places[: max(steps)]] = True
    return taken(rows, seen), taken(rows, ~seen)


def prepend_history(past: pd.DataFrame, history: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Prepend to `past` the rows of `history` that come before their series starts in `rows`."""
    starts, before = series_of(rows), np.zeros(len(history), dtype=np.bool_)
    times = history["time"].to_numpy()
    for key, places in rows_by_id(history).items():
        before[places] = key in starts and times[places] < starts[key].time[0]
    return grouped(stacked([taken(history, before).reindex(columns=past.columns), past]))


def _ends(series: Mapping[str, Series]) -> set[tuple[float, ...]]:
    ends = (part for one in series.values() for part in (one.values[:_LANDMARK], one.values[-_LANDMARK:]))
    # Unrelated series may well share a run of zeros.
    return {tuple(end.tolist()) for end in ends if not np.isnan(end).any() and len(set(end)) > _LANDMARK / 2}


def _steps_seen(series: Mapping[str, Series], seen: Seen) -> list[int]:
    known = {key: one for key, one in seen.items() if len(one)}
    # An unknown series may be a training series renamed, or correlated with one, so it gets the latest cutoff.
    latest = max(known.values(), key=lambda one: one.time[-1])
    if any(one.time.dtype.kind != latest.time.dtype.kind for one in series.values()):
        raise InputError("Of this data and the model's own, one has dates and the other step numbers. Use one kind.")
    return [_steps_shared(one, known.get(key, latest)) for key, one in series.items()]


def _steps_shared(series: Series, seen: Series) -> int:
    steps, landmark = series.steps_until(seen.time[-1]), seen.values[-_LANDMARK:]
    if series.time.dtype.kind == "M" or len(series) < len(landmark) or np.isnan(landmark).all():
        return steps
    # Rows without times are numbered afresh in each file, so what was seen may now stand later.
    windows = np.lib.stride_tricks.sliding_window_view(series.values, len(landmark))
    ends = np.flatnonzero(np.isclose(windows, landmark, rtol=1e-12, atol=0, equal_nan=True).all(1)) + len(landmark)
    return steps if steps in ends else max([steps, *ends.tolist()])

"""One series, whether it comes from a table or from a request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.data.calendar import format_times, future_times, parse_times
from seqarena.components.errors import InputError, suggest
from seqarena.components.tasks.forecast.spec import Covariate

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

TRADING_DAYS = "B"

_KEYS = ("values", "id", "time")
_LARGEST = 1e100  # squares of values, summed, must stay finite


@dataclass(frozen=True, eq=False)
class Covariates:
    """What else is known of a series. Columns follow `ForecastSpec.covariates_of`; NaN is missing."""

    past: Floats
    """[steps, columns]: ends where the values end, so that no model can read it from the future."""
    known: Floats
    """[steps or more, columns]: starts with the values, and goes on for as far as it is known."""
    static: Floats
    """[columns]"""


@dataclass(frozen=True, eq=False)
class Series:
    """Values at regular steps, NaN where missing. `time` holds datetime64 or step numbers."""

    id: str | None
    time: NDArray[Any]
    values: Floats
    covariates: Covariates | None = None
    """None if, and only if, the task has no covariates."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, steps: slice) -> Series:
        """Those steps, sharing this series' memory."""
        given = self.covariates
        if given is not None:
            given = Covariates(given.past[steps], given.known[steps.indices(len(self))[0] :], given.static)
        return Series(self.id, self.time[steps], self.values[steps], given)

    def steps_until(self, time: Any) -> int:
        """How many steps lie at or before `time`."""
        return int(np.searchsorted(self.time, time, side="right"))


def rows_by_id(frame: pd.DataFrame) -> dict[str, Ints]:
    """The positions of each series' rows, series in order of first appearance."""
    codes, ids = frame["id"].factorize()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {str(key): rows for key, rows in zip(ids, groups, strict=False)}


def series_of(frame: pd.DataFrame, covariates: Sequence[Covariate] = ()) -> dict[str, Series]:
    """The series of a canonical table. A series' rows need not be adjacent, as when two parts were concatenated."""
    time, values = frame["time"].to_numpy(), frame["value"].to_numpy(np.float64)
    if not covariates:
        return {key: Series(key, time[rows], values[rows]) for key, rows in rows_by_id(frame).items()}
    past, known, static = (
        np.array([_numbers(frame[f"covariate:{c.name}"], c) for c in covariates if c.kind == kind])
        .reshape(-1, len(frame))
        .T
        for kind in ("past", "known", "static")
    )
    return {
        key: Series(key, time[rows], values[rows], Covariates(past[rows], known[rows], static[rows[0]]))
        for key, rows in rows_by_id(frame).items()
    }


def _numbers(column: pd.Series, covariate: Covariate) -> Floats:
    if covariate.categories is not None:
        column = column.map({word: place for place, word in enumerate(covariate.categories)})
    return np.asarray(column.to_numpy(np.float64))


def fill_forward(values: Floats, axis: int = -1) -> Floats:
    """Each missing value replaced by the last one observed. Those before the first observation stay missing."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    shape = [1] * values.ndim
    shape[axis] = -1
    source = np.where(missing, 0, np.arange(values.shape[axis]).reshape(shape))
    return np.take_along_axis(values, np.maximum.accumulate(source, axis=axis), axis=axis)


def filled(values: Floats) -> Floats:
    """The series from its first observation on, with gaps filled from the past."""
    values = fill_forward(values)
    return values[np.isnan(values).sum() :]


def with_gaps(series: Series, frequency: str | None) -> Series:
    """The series with a missing value at each step that its times skip, as the reader does for a file.

    Trading days, uneven times and times with more steps absent than present are consecutive steps.
    """
    time, dated = series.time, series.time.dtype.kind == "M"
    if len(time) < 3 or (dated and frequency in (None, TRADING_DAYS)):
        return series
    gaps = np.diff(time)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    strides = gaps / usual
    absent = np.maximum(np.rint(strides) - 1, 0)
    if not 0 < absent.sum() <= len(time) or np.mean(np.abs(strides - np.rint(strides)) > 0.1) > 0.2:
        return series
    added = []
    for row in np.flatnonzero(absent):
        count = 2 * int(absent[row])  # months differ in length, so the calendar has the last word
        ahead = (
            future_times(time[: row + 1], frequency, count) if dated else time[row] + usual * np.arange(1, count + 1)
        )
        added.append(ahead[ahead < time[row + 1] - usual // 2])
    skipped = np.concatenate(added)
    places = np.searchsorted(time, skipped)
    return Series(series.id, np.insert(time, places, skipped), np.insert(series.values, places, np.nan))


def parse_series(instance: object, frequency: str | None) -> Series:
    """Check one instance of a request."""
    if isinstance(instance, Series):
        return instance
    if not isinstance(instance, Mapping):
        raise InputError('A forecast needs an object such as {"values": [112, 118, 132]}.')
    for key in instance:
        if key not in _KEYS:
            raise InputError(f"Unknown key '{key}'. {suggest(str(key), _KEYS)}")
    if "values" not in instance:
        raise InputError("The key 'values' is required: the series' history, oldest first.")
    values = _parse_values(_as_list(instance["values"], "values"))

    name = instance.get("id")
    if isinstance(name, bool) or not isinstance(name, str | int | np.integer | None):
        raise InputError(f"'id' must be a string or a whole number, not {type(name).__name__}.")
    time = instance.get("time")
    steps = np.arange(1, len(values) + 1) if time is None else _parse_time(_as_list(time, "time"), len(values))
    return with_gaps(Series(None if name is None else str(name), steps, values), frequency)


def _as_list(items: object, key: str) -> Sequence[Any]:
    if isinstance(items, np.ndarray) and items.ndim == 1:
        items = format_times(items) if items.dtype.kind == "M" else items.tolist()
    if not isinstance(items, list | tuple):
        raise InputError(f"'{key}' must be a list, not {type(items).__name__}.")
    return items


def _parse_values(items: Sequence[Any]) -> Floats:
    if not items:
        raise InputError("'values' is empty. Give the series' history, oldest first.")
    odd = {kind for kind in set(map(type, items)) if kind is bool or not issubclass(kind, Real | None)}
    if odd:
        index, item = next((i, item) for i, item in enumerate(items) if type(item) in odd)
        raise InputError(f"values[{index}] is {item!r:.40}, not a number. Write null for a missing value.")
    try:
        values = np.array(items, dtype=np.float64)
    except OverflowError:
        raise InputError(f"'values' holds a number beyond {_LARGEST:g}.") from None
    if len(huge := np.flatnonzero(np.abs(values) > _LARGEST)):
        raise InputError(f"values[{huge[0]}] is {values[huge[0]]:g}. Values must be finite and within {_LARGEST:g}.")
    if np.isnan(values).all():
        raise InputError("Every one of 'values' is missing, so there is nothing to continue.")
    return values


def _parse_time(items: Sequence[Any], count: int) -> NDArray[Any]:
    if len(items) != count:
        raise InputError(f"'time' has {len(items)} entries and 'values' has {count}. Give one time for each value.")
    time = parse_times(items)
    if len(unordered := np.flatnonzero(time[1:] <= time[:-1])):
        at = int(unordered[0]) + 1
        raise InputError(f"Times must increase, but time[{at}] ({items[at]}) is not after {items[at - 1]}.")
    return time

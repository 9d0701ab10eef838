"""One series, whether it comes from a table or from a request."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.canonical import COVARIATE, as_categorical, spans_by_id
from seqarena.components.data.tables.headers import lookup
from seqarena.components.tasks.forecast.data.parameters import ForecastParameters
from seqarena.components.tasks.forecast.data.public_holidays import count_holidays
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.forecast.reading.covariates import truth_value

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

LARGEST = 1e100  # squares of values, summed, must stay finite


@dataclass(frozen=True, eq=False)
class Covariates:
    """The covariates of one series. Columns follow `ForecastSpec.covariates_of`; NaN is missing."""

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
    parameters: ForecastParameters | None = None
    """Those of the request that it came in."""
    has_history: bool = True
    """False for a new series with no value yet. Its last value then stands in for one, since models need it."""
    group: Hashable | None = None
    """Shared by the series with which it may be forecast jointly."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, steps: slice) -> Series:
        """A slice of the series, as a view that shares its memory."""
        given = self.covariates
        if given is not None:
            given = Covariates(given.past[steps], given.known[steps.indices(len(self))[0] :], given.static)
        return Series(self.id, self.time[steps], self.values[steps], given)

    def steps_until(self, time: Any) -> int:
        """How many steps lie at or before `time`."""
        return int(np.searchsorted(self.time, time, side="right"))


def series_of(frame: pd.DataFrame, covariates: Sequence[Covariate] = ()) -> dict[str, Series]:
    """The series of a canonical table. A series' rows need not be adjacent, as when two parts were concatenated."""
    time, values, spans = frame["time"].to_numpy(), frame["value"].to_numpy(np.float64), spans_by_id(frame)
    if not covariates:
        return {key: Series(key, time[rows], values[rows]) for key, rows in spans.items()}
    given = [one.name for one in covariates if one.holidays is None]
    named = {name: lookup(COVARIATE + name, [*frame]) for name in given}  # tolerates another spelling
    if absent := next((name for name, column in named.items() if column is None), None):
        raise InputError(f"The model was trained with the covariate '{absent}', which the data lacks.")

    def table(kind: str, rows: slice | list[int]) -> Floats:
        columns = [
            count_holidays(one.holidays, time) if one.holidays else encoded(frame[named[one.name]].iloc[rows], one)
            for one in covariates
            if one.kind == kind
        ]
        return np.stack(columns, axis=1) if columns else np.empty((len(values[rows]), 0))

    past, known = table("past", slice(None)), table("known", slice(None))
    static = table("static", [rows.start if isinstance(rows, slice) else int(rows[0]) for rows in spans.values()])
    return {
        key: Series(key, time[rows], values[rows], Covariates(past[rows], known[rows], own))
        for (key, rows), own in zip(spans.items(), static, strict=True)
    }


def encoded(column: pd.Series, covariate: Covariate) -> Floats:
    """Encode a covariate's column as floats: numbers unchanged, booleans as 1 and 0, words as category indices."""
    if covariate.categories is None and column.dtype.kind in "iufb":
        numbers: Floats = column.to_numpy(np.float64)
        if (np.abs(numbers) > LARGEST).any():
            raise InputError(f"The covariate '{covariate.name}' must hold finite numbers within {LARGEST:g}.")
        return numbers
    words = as_categorical(column)
    if covariate.categories is None:
        meanings = [truth_value(word) for word in words.categories]
        if None in meanings:
            word = words.categories[meanings.index(None)]
            raise InputError(
                f"The covariate '{covariate.name}' held numbers in training, but here it has {word!r:.40}."
            )
    else:
        places = {word: float(place) for place, word in enumerate(covariate.categories)}
        meanings = [places.get(word) for word in words.categories]
    return np.asarray(np.array([*meanings, None], dtype=np.float64)[words.codes])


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


def fill_by_phase(values: Floats, season: int) -> Floats:
    """Fill each gap along the last axis from the latest season that has a value at its phase."""
    if not np.isnan(values).any():
        return values
    *batch, steps = values.shape
    seasons = np.concatenate([np.full((*batch, -steps % season), np.nan), values], axis=-1).reshape(*batch, -1, season)
    return fill_forward(seasons, axis=-2).reshape(*batch, -1)[..., -steps:]


def nanmean(values: Floats, default: float = np.nan) -> Floats:
    """The mean over the last axis, ignoring NaN. Unlike NumPy's, it gives `default` for no value, with no warning."""
    sums, counts = values.sum(-1), np.full(values.shape[:-1], values.shape[-1])
    if (gappy := np.isnan(sums)).any():  # usually few rows, and a masked sum is slower
        known = ~np.isnan(values[gappy])
        sums[gappy], counts[gappy] = np.where(known, values[gappy], 0).sum(-1), known.sum(-1)
    return np.asarray(np.divide(sums, counts, out=np.full_like(sums, default), where=counts > 0))

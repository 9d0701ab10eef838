"""The series that are stored with a registered version, which a request may name by id alone."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import NAME_LENGTH, brief, listed
from seqarena.components.data.calendars.calendar import parse_times
from seqarena.components.data.tables.canonical import without_future
from seqarena.components.tasks.forecast.data.alignment import with_computed_covariates
from seqarena.components.tasks.forecast.data.demand import has_stopped
from seqarena.components.tasks.forecast.data.new_series import from_planned_rows
from seqarena.components.tasks.forecast.data.series import Series, series_of
from seqarena.components.tasks.forecast.data.spec import ForecastSpec

_MOST_COMPARED = 2000  # ids, to suggest one; more would hold up a server


def named(key: str) -> Series:
    """The instance that stands for a stored series until it is looked up. It has no steps."""
    return Series(key, np.empty(0, np.int64), np.empty(0))


def has_ended(key: str | None, last: Any, spec: ForecastSpec) -> bool:
    """Whether the model's hierarchy counts the series as zero, and its `last` time shows that it has not resumed."""
    if spec.hierarchy is None or key is None or key not in spec.hierarchy.ended:
        return False
    cutoff = parse_times([spec.series[key].cutoff])[0]
    return bool(cutoff.dtype.kind == last.dtype.kind and last == cutoff)


class StoredSeries:
    """Each series of a stored history, whose known covariates go on into the stored future."""

    def __init__(self, table: pd.DataFrame, spec: ForecastSpec) -> None:
        history, future = without_future(table)
        self.spec, self.series = spec, series_of(history, spec.covariates)
        self.end = history["time"].to_numpy().max()
        self.shared: Any = None
        """What the requests that bring no values of their own have in common, once one of them has made it."""
        self.new: dict[str, Series] = {}
        """The series that have only future rows, if the model can forecast those."""
        for key, later in ({} if future is None else series_of(future, spec.covariates)).items():
            if (own := self.series.get(key)) is not None and own.covariates and later.covariates:
                known = np.concatenate([own.covariates.known, later.covariates.known])
                self.series[key] = replace(own, covariates=replace(own.covariates, known=known))
            elif own is None and spec.peers:
                self.new[key] = later

    def continued(self, key: str) -> Series:
        """The series called `key`, ready to forecast. Raises `InputError` if it cannot be."""
        name = brief(key, NAME_LENGTH)
        if key in self.new:
            return from_planned_rows(self.new[key], self.spec)
        if key not in self.series:
            raise self.unknown(key)
        if np.isnan((series := self.series[key]).values).all():
            raise InputError(f"The stored series {name} has no value to continue.")
        if lacking := self.unplanned(series):
            raise InputError(
                f"The model needs {listed(lacking)} for the {self.spec.horizon} steps to forecast, and the stored "
                f"history does not go that far for the series {name}. Give its 'values' and 'covariates'."
            )
        return self.until(series, series.time[-1])

    def unknown(self, key: str) -> InputError:
        ids = list(self.spec.series)
        hint = suggest(key, ids) if len(ids) <= _MOST_COMPARED else ""
        hint = hint if hint.endswith("?") else f"It has {listed(ids)}."
        return InputError(f"The model has no stored series {brief(key, NAME_LENGTH)}. {hint} A new one needs 'values'.")

    def until(self, series: Series, origin: Any) -> Series:
        """The steps of a stored series up to `origin`, with its known covariates for one horizon more."""
        if (given := (series := series[: series.steps_until(origin)]).covariates) is None:
            return series
        given = replace(given, known=padded(given.known, len(series) + self.spec.horizon))
        return with_computed_covariates(replace(series, covariates=given), self.spec)

    def unplanned(self, series: Series) -> list[str]:
        """The known covariates that `series` lacks for the horizon after it. One that has stopped needs none."""
        if series.covariates is None or has_stopped(series.values, self.spec.season, self.spec.horizon):
            return []
        ahead = series.covariates.known[len(series) :][: self.spec.horizon]
        return [
            one.name
            for one, planned in zip(self.spec.covariates_of("known"), ahead.T, strict=True)
            if (len(planned) < self.spec.horizon and not one.holidays)
            or (one.required and not one.categories and np.isnan(planned).all() and series.id not in one.optional_in)
        ]


def require_stored(stored: StoredSeries | None, key: str | None) -> StoredSeries:
    if stored is None:
        raise InputError(
            f"The series {brief(key, NAME_LENGTH)} has no 'values', and this model has no stored history to take them "
            "from: a registered version has one, and a Bundle alone does not. Give the series' 'values'."
        )
    return stored


def padded(table: np.ndarray, rows: int) -> np.ndarray:
    """The first `rows` of `table`, with missing values where it is shorter."""
    if len(table) >= rows:
        return table[:rows]
    return np.concatenate([table, np.full((rows - len(table), *table.shape[1:]), np.nan)])

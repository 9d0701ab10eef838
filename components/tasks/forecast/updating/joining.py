"""Join new rows to a stored history, so that the result is what the reader would make of one file with both."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed, quoted
from seqarena.components.data.calendars.calendar import format_times, positions
from seqarena.components.data.tables.canonical import COVARIATE, WEIGHT, is_categorical, rows_by_id, taken
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.alignment import require_frequency
from seqarena.components.tasks.forecast.data.matching import in_order, places_in, with_future_rows
from seqarena.components.tasks.forecast.data.series import Flags, encoded, series_of
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.evaluation.evaluator import align_with_history
from seqarena.components.tasks.forecast.reading.calendars.gaps import Calendar, with_absent_times, without_closed_rows
from seqarena.components.tasks.forecast.reading.covariates import NamedCovariate, broadcast_static, split_future

_STRIDE_ROWS = 24  # it takes several rows to infer the stride of step numbers
_OFF_STEP = 0.1


def joined_dataset(
    history: pd.DataFrame, future: pd.DataFrame | None, data: Dataset, spec: ForecastSpec, roles: Roles
) -> Dataset:
    """The stored `history` and `future` of a model with this `spec` and these `roles`, with `data` laid over them.

    A row of `data` replaces the stored one of its id and time, unless that would blank a value.
    """
    own_frequencies = {key: known.frequency for key, known in spec.series.items() if known.frequency}
    calendar, found = Calendar(spec.frequency, own_frequencies), Diagnostics()
    given = without_closed_rows(_given_rows(history, data, spec), calendar, found)
    # A planned row that the data does not repeat was never reported, just as a row that fills a gap.
    stored = with_future_rows(history, None if future is None else future.assign(line=0))
    rows = _overlaid(stored.reindex(columns=given.columns), given, roles)
    _require_same_calendar(rows, places_in(stored, rows) < 0, calendar, spec)

    is_recent = _from_end_of(history, rows)
    recent = with_absent_times(taken(rows, is_recent), calendar, spec.fill, found)
    recent["value"] = _with_unreported_values(recent, history, given, spec, found)
    rows = broadcast_static(in_order([taken(rows, ~is_recent), recent], rows), roles.static_covariates or ())
    covariates = [NamedCovariate(name, kind, name) for name, kind in roles.covariates]
    frame, ahead = split_future(rows, covariates, np.empty(0, np.int64), found)
    facts: dict[str, Any] = {"roles": roles, "frequency": spec.frequency, "own_frequencies": own_frequencies}
    facts["id_parts"] = {key: list(parts) for key, parts in spec.id_parts.items()} | data.id_parts
    return replace(data, frame=frame, future=ahead, warnings=[*dict.fromkeys(data.warnings + found.warnings)], **facts)


def _given_rows(history: pd.DataFrame, data: Dataset, spec: ForecastSpec) -> pd.DataFrame:
    """All the rows of `data`, with the ids, times and kinds of covariates of `history`."""
    if data.frame["time"].dtype.kind != history["time"].dtype.kind:
        raise InputError("Of this data and the model's own, one has dates and the other step numbers. Use one kind.")
    rows = align_with_history(replace(data, frame=with_future_rows(data.frame, data.future)), history)
    if data.roles.id is None and not rows["id"].isin(history["id"].unique()).any():
        raise InputError(
            f"The data has none of the model's series: it has {listed(rows['id'].unique())}, not "
            f"{listed(history['id'].unique())}."
        )
    for series in series_of(rows).values():
        require_frequency(series, spec)
    for name, kind in data.roles.covariates:  # a later file cannot turn a column of numbers into one of words
        if is_categorical(rows[column := COVARIATE + name]) and not is_categorical(history[column]):
            rows[column] = encoded(rows[column], Covariate(name=name, kind=kind))
    if WEIGHT in history and WEIGHT not in rows:  # each series keeps the weight that it has
        rows[WEIGHT] = rows["id"].astype(str).map(history.groupby(history["id"].astype(str))[WEIGHT].mean())
    return rows


def _overlaid(stored: pd.DataFrame, given: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    places = places_in(stored, given)
    blanks_a_value = given["value"].isna().to_numpy() & stored["value"].notna().to_numpy()[places]
    is_used = (places < 0) | ((given["line"].to_numpy() > 0) & ~blanks_a_value)
    is_kept = np.ones(len(stored), dtype=bool)
    is_kept[places[is_used & (places >= 0)]] = False
    kept = taken(stored, is_kept)
    for column in (COVARIATE + name for name in roles.static_covariates or ()):  # the later value holds
        kept[column] = kept[column].mask(kept["id"].isin(given["id"][given[column].notna()].unique()))
    return in_order([kept, taken(given, is_used)], stored)


def _require_same_calendar(rows: pd.DataFrame, is_new: Flags, calendar: Calendar, spec: ForecastSpec) -> None:
    """Refuse a new time that lies between the model's steps, as a Monday does among Sundays."""
    times, series = rows["time"].to_numpy(), rows["id"].factorize()[0]
    is_judged = is_new & ~rows["id"].isin(spec.other_frequency).to_numpy()
    for frequency, group in calendar.groups(rows):
        if frequency is None or not len(own := np.arange(len(rows))[group]):
            continue
        steps, before, after = np.diff(positions(times[own], frequency)), own[:-1], own[1:]
        is_off = (np.abs(steps - np.rint(steps)) > _OFF_STEP) | (steps < _OFF_STEP)
        is_off &= (series[before] == series[after]) & (is_judged[before] | is_judged[after])
        if is_off.any():
            row = before[is_off.argmax()]
            raise InputError(
                f"The series {quoted(rows['id'].iloc[row])} would have the times "
                f"{listed(format_times(times[row : row + 2]))}, which do not fit the model's frequency {frequency}. "
                "Resample the data, or run a new race."
            )


def _from_end_of(history: pd.DataFrame, rows: pd.DataFrame) -> Flags:
    """The `rows` from shortly before the end of their series in `history`. Earlier gaps were settled by the reader."""
    old, times, stored = rows_by_id(history), rows["time"].to_numpy(), history["time"].to_numpy()
    is_recent = np.ones(len(rows), dtype=bool)
    for key, places in rows_by_id(rows).items():
        if key in old:
            is_recent[places] = times[places] >= stored[old[key][-_STRIDE_ROWS:][0]]
    return is_recent


def _with_unreported_values(
    rows: pd.DataFrame, history: pd.DataFrame, given: pd.DataFrame, spec: ForecastSpec, found: Diagnostics
) -> pd.Series:
    """The values of `rows`. Under --fill zero a time with no row is zero, but only if the new data covers it."""
    end, covered = history["time"].max(), given["time"][given["value"].notna()]
    is_unreported = (rows["line"] == 0) & (rows["time"] > end)
    is_skipped = is_unreported & (rows["time"] < covered.min())
    if is_skipped.any():
        skipped = format_times(np.unique(rows["time"][is_skipped]))
        found.warnings.append(
            f"Neither the model's history nor the data covers {counted(len(skipped), 'time')}, whose values are "
            f"taken as missing: {listed(skipped)}."
        )
    is_zero = is_unreported & (rows["time"] <= covered.max()) & (spec.fill == "zero")
    return rows["value"].mask(is_zero, 0.0).mask(is_skipped)

"""Melt a table in which each row is a whole series to one with a row for each step."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed, quoted
from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.data.columns import series
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.row_times import RowTimes
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import NO_FREQUENCY, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.times.dates import is_clock
from seqarena.components.data.values.lists import as_list
from seqarena.components.tasks.forecast.reading.covariates import NamedCovariate, refuse_other_roles


def melted(
    table: Table, profile: ColumnProfile, options: ReadOptions, covariates: list[NamedCovariate], notes: list[str]
) -> Table | None:
    """Melt values in lists or under time headers to long format, else return None. `profile` omits the covariates.

    The columns are `id`, `value`, perhaps `time`, and each covariate's canonical one.
    """
    table = _with_lists(table, profile)
    lists = [name for name in profile if table.holds_lists(name)]
    values = headers.called(lists, headers.VALUE)
    named_start = options.time and headers.lookup(options.time, table.columns)
    if options.target and (target := headers.lookup(options.target, table.columns)) in lists:
        values = target
    start = None if headers.called(lists, headers.TIME) else named_start or series.start_column(profile)
    names_columns = options.target or (options.time and start != series.start_column(profile))
    steps = [] if names_columns else series.time_headers(profile)
    if not values and not steps:
        return None
    for named in covariates:
        if named.kind != "static" and not (values and table.holds_lists(named.header)):
            raise InputError(
                f"Each row holds many steps, and '{named.header}' has one value for them all. {named.flag} needs one "
                "for each step: give it to --static-covariates, or write a row for each time."
            )
    part = _other_part(profile, steps) if steps else None
    labels = [name for name in profile.of_kind("word", "prose", "number") if name not in (*steps, part, start, *lists)]
    labels = [name for name in labels if not headers.is_called(name, headers.FREQUENCY)] if start else labels
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else _names(table, profile, labels, part)
    refuse_other_roles(covariates, [], ids, [])
    if part:
        notes.append(f"The headers and the column '{part}' are parts of one time, so they were joined.")
        return _joined(table, steps, part, ids, covariates)
    names = np.asarray(table.joined(ids, "/")) if ids else table.lines.astype(str)
    rows = pd.DataFrame(
        {"id": names, "row": np.arange(len(table)), **{n.column: table.cells[n.header] for n in covariates}}
    )
    if values:
        rows = _exploded(rows, table, values, headers.called(lists, headers.TIME), covariates)
    else:
        notes.append(f"The headers are times, so each row is a series{f', named by {listed(ids)}' if ids else ''}.")
        start = start if series.is_numbered_step(steps[0]) else None
        times = _header_times(steps, options)
        rows = rows.iloc[np.tile(np.arange(len(rows)), len(steps))].reset_index(drop=True)
        rows = rows.assign(time=np.repeat(np.array(times, dtype=object), len(table)), value=_cells(table, steps))
    if start and options.frequency != NO_FREQUENCY and options.date_format != "steps":
        rows = rows.sort_values("row", kind="stable", ignore_index=True)
        rows["time"] = _times_from_starts(table, start, np.bincount(rows["row"]), options, notes)
    return typed_table(rows.drop(columns="row"), table.lines[rows["row"]])


def _header_times(steps: list[str], options: ReadOptions) -> list[str]:
    times = [series.header_time(step) for step in steps]
    if all(map(str.isdecimal, times)):  # bare years would be taken for step numbers
        return [f"FY{year}" if options.fiscal_start else f"{year}-01" for year in times]
    return [re.sub(r"^(V|d_)", "", time) for time in times]


def _with_lists(table: Table, profile: ColumnProfile) -> Table:
    """A CSV file holds the lists of a series in each row as text."""
    written = {
        name: pd.Series([_number_list(cell) for cell in table.text(name)], dtype=object)
        for name, column in profile.items()
        if column.holds_number_lists
    }
    time = headers.called(profile, headers.TIME) if written else None
    if time and all(times := [as_list(cell) for cell in table.cells[time]]):
        written[time] = pd.Series(times, dtype=object)
    return replace(table, cells=table.cells.assign(**written)) if written else table


def _number_list(cell: str) -> list[str]:
    """The items of [1.5, null, "NaN"], or of [1.5 nan] as NumPy prints it."""
    items = re.findall(r"[^\s,\[\]'\"]+", cell)
    if "..." in items:
        raise InputError(
            f"The list {quoted(cell)} was shortened with '...' when it was saved. Save it as JSON or Parquet."
        )
    return items


def _other_part(profile: ColumnProfile, steps: list[str]) -> str | None:
    """The column that makes a time of each header: years beside months, dates beside clocks, months beside years."""
    if is_clock(steps[0]):
        return profile.of_kind("date")[0]
    if series.whole_year(steps):
        return series.year_column(profile)
    parts = (name for name in profile.of_kind("word") if series.whole_year({*profile[name].sample}))
    return next(parts, None) if series.are_years(steps) else None


def _names(table: Table, profile: ColumnProfile, labels: list[str], part: str | None) -> list[str]:
    """The column that names each row's series, and a second one if rows share a name, as indicators of a country do."""
    chosen = [part] if part else []
    while labels and (not chosen or (len(chosen) < 3 and table.cells[chosen].astype(str).duplicated().any())):
        varied = [name for name in labels if profile[name].distinct > 1]
        name = headers.called(varied or labels, headers.SERIES) or max(labels, key=lambda name: profile[name].distinct)
        # A further column counts only if it tells more rows apart, and is no total or mean.
        before, after = (len(table.cells[names].astype(str).drop_duplicates()) for names in (chosen, [*chosen, name]))
        if not chosen or (after > before and profile[name].kind != "number"):
            chosen.append(name)
        labels = [other for other in labels if other != name]
    return [name for name in chosen if name != part]


def _joined(table: Table, steps: list[str], part: str, ids: list[str], covariates: list[NamedCovariate]) -> Table:
    own = table.text(part)
    if is_clock(steps[0]):
        times = pd.concat([own + f" {step}" for step in steps])
    elif series.whole_year(steps):
        years = own.str.replace(r"^(?=\d)", "FY" * headers.is_fiscal(part), regex=True)
        times = pd.concat([years + f" {step}" for step in steps])
    else:
        times = pd.concat([f"{step} " + own for step in steps])
    names = np.tile(np.asarray(table.joined(ids, "/")), len(steps)) if ids else "value"
    points = pd.DataFrame({"id": names, "time": times.to_numpy(), "value": _cells(table, steps)})
    static = {named.column: np.tile(table.text(named.header), len(steps)) for named in covariates}
    return typed_table(points.assign(**static), np.tile(table.lines, len(steps)))


def _cells(table: Table, steps: list[str]) -> np.ndarray:
    """One column after another. Numbers that had a type keep it."""
    return np.concatenate([table.cells[step].to_numpy(object) for step in steps])


def _exploded(
    rows: pd.DataFrame, table: Table, values: str, time: str | None, covariates: list[NamedCovariate]
) -> pd.DataFrame:
    """A known covariate may go on past the values, as far as there are times for it."""
    timed = [named for named in covariates if named.kind != "static"]
    lists = {"value": values, **({"time": time} if time else {}), **{named.column: named.header for named in timed}}
    known = [named.column for named in timed if named.kind == "known"]
    lengths = pd.DataFrame({column: table.cells[header].map(len) for column, header in lists.items()})
    for column, header in lists.items():
        extra = lengths[column] - lengths["value"]
        if (uneven := (extra < 0) if known and column in ("time", *known) else (extra != 0)).any():
            raise InputError(f"'{header}' and '{values}' differ in length on {at_lines(table.lines[uneven])}.")
    steps = lengths["time"] if time else lengths.max(axis="columns")
    for column, header in lists.items():
        padded = [(cells + [None] * count)[:count] for cells, count in zip(table.cells[header], steps, strict=True)]
        rows[column] = pd.Series(padded, dtype=object)
    try:
        return rows.explode(list(lists), ignore_index=True)
    except OverflowError:
        raise InputError(f"A list in {listed(list(lists.values()))} holds a number with too many digits.") from None


def _times_from_starts(
    table: Table, start: str, lengths: np.ndarray, options: ReadOptions, notes: list[str]
) -> np.ndarray:
    """The times of each row's `lengths` values, one row after another. GluonTS gives a series only its start."""
    timed = RowTimes(table, [start], options, Diagnostics(notes))
    if len(timed.table) < len(table) or timed.times is None:
        unread = np.setdiff1d(table.lines, timed.table.lines)
        raise InputError(f"Cannot read the start of the series on {at_lines(unread)}. Mend it, or give --date-format.")
    frequency = _frequency(table, start, options) if timed.times.dtype.kind == "M" else None
    codes, starts = pd.factorize(timed.times)
    if frequency == "B":  # as in pandas, a series of working days that starts on a Saturday has its first on Monday
        days = starts.astype("datetime64[D]")
        starts = starts + (np.busday_offset(days, 0, roll="forward") - days)
    longest = pd.Series(lengths).groupby(codes).max()
    times = [
        np.append(first, future_times(np.array([first]), frequency, max(count - 1, 0)))
        for first, count in zip(starts, longest, strict=True)
    ]
    notes.append(f"Counted each series' times from '{start}'{f', in steps of {frequency}' if frequency else ''}.")
    return np.concatenate([times[code][:length] for code, length in zip(codes, lengths, strict=True)])


def _frequency(table: Table, start: str, options: ReadOptions) -> str:
    column = headers.called(table.columns, headers.FREQUENCY)
    if options.frequency and (options.is_given("frequency") or not column):
        return options.frequency
    aliases = table.text(column).unique().tolist() if column else []
    if len(aliases) > 1:
        raise InputError(f"The series differ in '{column}': {listed(aliases)}. Keep one frequency in a file.")
    try:
        if aliases and (frequency := ReadOptions.parse({"frequency": aliases[0]}).frequency):
            return frequency
    except InputError:
        pass  # a word such as "Monthly", which the flag settles
    raise InputError(
        f"Each series has a start, in '{start}', and nothing gives the step from one value to the next. Name it with "
        "--frequency, as in --frequency D, h or MS, or number the values from 1 with --frequency none."
    )

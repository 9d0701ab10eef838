"""The time of each row of a table, and the rows that are set aside for having none of their own."""

import re
from calendar import month_name
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from seqarena.components.data import headers
from seqarena.components.data.calendar import FIRST_YEAR, LAST_YEAR
from seqarena.components.data.dataset import ReadOptions
from seqarena.components.data.series.numbered_periods import periods_in_a_year
from seqarena.components.data.table import Remarks, Table, too_many
from seqarena.components.data.values.dates import is_date
from seqarena.components.data.values.day_order import full_years
from seqarena.components.data.values.fiscal import MONTHS_IN, Periods, date_periods
from seqarena.components.data.values.period_labels import Label, Unit, read_labels
from seqarena.components.data.values.respelling import respelled_periods
from seqarena.components.data.values.times import read_times
from seqarena.components.data.values.weeks import date_weeks, number_weeks
from seqarena.components.errors import InputError
from seqarena.components.phrases import at_lines, counted, quoted

_UNITS: tuple[Unit, ...] = get_args(Unit)
_LETTERS = (
    (headers.QUARTER, "Q"),
    (headers.WEEK, "W"),
    (headers.PERIOD, "P"),
    (headers.MONTH, "M"),
    (headers.DAY, "D"),
)
_UNIT_OF_COUNT: dict[int, Unit] = {2: "half", 4: "quarter", 12: "period"}
_USES = {
    "fiscal_start": "it dates the parts of fiscal years, and these times are calendar dates or step numbers",
    "fiscal_label": "it goes with --fiscal-start, for fiscal years that are named by one number",
}
_MOST = 0.9  # the rest may be footnotes
_SAMPLE = 20


class Timed(NamedTuple):
    table: Table
    times: np.ndarray | None
    """datetime64[ns] or step numbers; None if the table has no time column."""
    options: ReadOptions
    """With the `date_format` that the file settled, which a later, shorter file may not show."""


class _Dated(NamedTuple):
    times: np.ndarray
    numbering: str | None
    used_fiscal_start: bool


def timed_rows(table: Table, time: list[str], options: ReadOptions, remarks: Remarks) -> Timed:
    """The rows that have a time, which is in the columns `time`."""
    times, numbering, used = None, None, False
    if time and (found := _labels(table, time, options, remarks)) is not None:
        table, (times, numbering, used) = _period_rows(table, time, *found, options, remarks)
        if len(time) > 2:  # a day, and perhaps an hour, within a month whose calendar year is settled
            index = pd.DatetimeIndex(times)
            plain = replace(table, cells=table.cells.assign(**{time[0]: index.year, time[1]: index.month}))
            table, times = _readable_rows(plain, time, options, remarks)
    elif time:
        table, times = _readable_rows(table, time, options, remarks)
    for option, use in _USES.items():
        if options.is_given(option) and not used:
            raise InputError(
                f"--{option.replace('_', '-')} does nothing here: {use}. Leave it out, or name the columns of the "
                "year and its part, as in --time year,period."
            )
    return Timed(table, times, options.model_copy(update={"date_format": options.date_format or numbering}))


def _numbering(options: ReadOptions) -> str:
    """The `date_format`, if it says how the parts of a year are numbered."""
    form = options.date_format or ""
    return form if form.endswith(("-weeks", "-periods", "-months")) else ""


def _readable_rows(table: Table, time: list[str], options: ReadOptions, remarks: Remarks) -> tuple[Table, np.ndarray]:
    form = None if _numbering(options) else options.date_format
    times, readable = read_times(table, time, form, remarks, options.timezone)
    return _without_unreadable(table, time, readable, remarks), times if readable.all() else times[readable]


def _without_unreadable(table: Table, time: list[str], readable: np.ndarray, remarks: Remarks) -> Table:
    if readable.all():
        return table
    bad = table.where(~readable)
    where = at_lines(bad.lines, bad.text(time[0]))
    if too_many(len(bad), len(table)):
        raise InputError(
            f"Cannot read the times in '{','.join(time)}' on {where}. "
            "Choose another column with --time, or say how they are written, as in --date-format %d/%m/%Y."
        )
    remarks.warnings.append(f"Set aside {counted(len(bad), 'row')} with no readable time: {where}.")
    return table.where(readable)


def _labels(
    table: Table, time: list[str], options: ReadOptions, remarks: Remarks
) -> tuple[pd.DataFrame, np.ndarray] | None:
    """The distinct labels that can be read and each row's place among them, or -1. None if the times are no labels."""
    form, said = options.date_format, Remarks()
    if table.cells[time[0]].dtype.kind == "M" or (form and ("%" in form or form in ("excel", "epoch"))):
        return None
    codes, parts = table.combinations(time[:2])
    texts = parts[0].str.cat(parts[1:], sep=" ").tolist() if len(parts) > 1 else parts[0].tolist()
    if len(parts) > 1:
        letter = next((letter for words, letter in _LETTERS if headers.is_called(time[1], words)), "P")
        fiscal = "FY" * headers.is_fiscal(time[0])
        cells = parts[0].str.replace(r"^(?=\d)", fiscal, regex=True) + " "
        cells = (cells + parts[1].str.replace(r"^(?=\d+$)", letter, regex=True)).tolist()
    else:
        cells = respelled_periods(parts[0].to_numpy(), said).tolist()
    bare = _bare_unit(time[-1], cells, _numbering(options))
    if not any(read_labels(cells[:: max(1, len(cells) // _SAMPLE)], bare)):
        return None
    read = read_labels(cells, bare)
    others = [cell for cell, label in zip(cells, read, strict=True) if cell and not label]
    are_footnotes = len(others) < len(cells) / 2 and not any(
        is_date(cell) or not re.search(r"[^\W\d]", cell) for cell in others
    )
    if len(others) > (1 - _MOST) * len(cells) and not are_footnotes:
        return None
    is_read = np.array([label is not None for label in read])
    labels = pd.DataFrame([label for label in read if label], columns=Label._fields).assign(
        text=np.array(texts, object)[is_read]
    )
    labels["year"] = full_years(labels["year"].to_numpy())
    if any(map(headers.is_fiscal, time[:2])):
        labels["is_fiscal"] |= ~labels["is_named"]  # Apr 2020 is a calendar month under any header
    units = set(labels["unit"])
    if units == {"year"} and not (labels["is_fiscal"].any() or options.fiscal_start):
        return None  # they may be step numbers
    if (form == "steps" and units != {"week"}) or not labels["year"].between(FIRST_YEAR + 1, LAST_YEAR - 1).all():
        return None
    remarks.notes += said.notes
    return labels, np.where(is_read, np.cumsum(is_read) - 1, -1)[codes]


def _bare_unit(header: str, cells: list[str], numbering: str) -> Unit:
    """What the 07 of 2020-07 counts."""
    if headers.is_called(header, headers.WEEK) or numbering.endswith("-weeks"):
        return "week"
    if numbering.endswith("-periods"):
        return "period"
    if headers.is_called(header, headers.MONTH) or "yyyymm" in headers.key(header):
        return "period" if headers.is_fiscal(header) else "month"
    is_numbered = re.compile(r"0\d\d\D\d{4}|\d{4}\D?13|13\D\d{4}").fullmatch
    return "period" if headers.is_fiscal(header) or any(map(is_numbered, cells)) else "month"


def _period_rows(
    table: Table, time: list[str], labels: pd.DataFrame, codes: np.ndarray, options: ReadOptions, remarks: Remarks
) -> tuple[Table, _Dated]:
    table, codes = _without_unreadable(table, time, codes >= 0, remarks), codes[codes >= 0]
    column, count = ",".join(time[:2]), None
    if (numbered := labels["unit"] == "period").any():
        count = periods_in_a_year(table, time, labels, codes, _numbering(options), options)
        labels.loc[numbered, "unit"] = "week" if count >= 52 else _UNIT_OF_COUNT.get(count, "period")
        labels.loc[numbered & ~labels["number"].between(1, count) & (count < 52), "unit"] = "year"
    finest = _finest_rows(table, time, labels, codes, options, remarks)
    table, codes = table.where(finest), codes[finest]
    readings: list[_Dated] = []
    times = np.zeros(len(codes), "datetime64[ns]")
    for unit in labels["unit"].iloc[np.unique(codes)].unique():
        rows = (labels["unit"] == unit).to_numpy()[codes]
        places, distinct = pd.factorize(codes[rows])
        readings.append(
            _dated(Periods(labels.iloc[distinct], places, column), unit, count, len(time) > 1, options, remarks)
        )
        if readings[-1].times.dtype.kind != "M":
            times = times.view(np.int64)
        times[rows] = readings[-1].times[places]
    readable = ~pd.isna(times)
    dated = _Dated(
        times[readable],
        next(filter(None, (one.numbering for one in readings)), None),
        any(one.used_fiscal_start for one in readings),
    )
    return _without_unreadable(table, time, readable, remarks), dated


def _dated(
    periods: Periods, unit: str, count: int | None, has_own_column: bool, options: ReadOptions, remarks: Remarks
) -> _Dated:
    labels = periods.labels
    if unit == "week":
        if options.date_format == "steps":
            return _Dated(number_weeks(periods), None, False)
        return _Dated(*date_weeks(periods, options, remarks), options.fiscal_start is not None)
    if unit == "period" and count != 12:
        # Counted from year 0, so that a later file numbers the same period alike.
        steps = np.asarray(labels["year"] * count + labels["number"] - 1)
        remarks.notes.append(
            f"A year has {count} periods, whose dates the file does not give, so they are steps: "
            f"{quoted(labels['text'].iloc[0])} is {steps[0]}, which is {count} × year + period − 1."
        )
        return _Dated(steps, f"{count}-periods", False)
    if unit not in ("month", "period") or labels["is_named"].any():
        times, used = date_periods(periods, unit, options, remarks)
        return _Dated(times, f"{count}-periods" if count else None, used)
    # Twelve numbers count from January or from the start of the fiscal year. The rows keep their order either way.
    fitting = periods.fitting_starts(labels["number"].to_numpy(), 12)
    is_shifted = options.fiscal_start not in (None, 1)
    counts_periods = 1 in fitting and (unit == "period" or (is_shifted and has_own_column and fitting == [1]))
    numbering = _numbering(options) or ("12-periods" if counts_periods else "calendar-months")
    times, used = date_periods(periods, "period" if numbering == "12-periods" else "month", options, remarks)
    if not _numbering(options) and counts_periods:
        other = "--date-format calendar-months makes it January" if is_shifted else "--fiscal-start names another"
        remarks.notes.append(f"Took period 1 as {month_name[options.fiscal_start or 1]}; {other}.")
    return _Dated(times, numbering if used or count else None, used)


def _finest_rows(
    table: Table, time: list[str], labels: pd.DataFrame, codes: np.ndarray, options: ReadOptions, remarks: Remarks
) -> np.ndarray:
    """Statistical offices list years and quarters among the months that they sum up. Each series keeps its finest."""
    fineness = labels["unit"].map(_UNITS.index).to_numpy()[codes]
    if fineness.min() == fineness.max():
        return np.ones(len(codes), dtype=bool)
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else []
    ids = ids or [name for name in table.columns if name not in time and headers.is_called(name, headers.SERIES)]
    is_monthly = _UNITS[fineness.max()] not in ("period", "week")
    series = table.joined(ids, "/").codes if ids and is_monthly else np.zeros(len(codes), np.int8)
    finest = fineness == pd.Series(fineness).groupby(series).transform("max").to_numpy()
    months = labels["unit"].map({**MONTHS_IN, "week": 12 / 52}) * (labels["number"] - 1) * (labels["unit"] != "year")
    starts = pd.Series((12 * labels["year"] + months).to_numpy()[codes])
    texts = labels["text"].to_numpy()[codes]
    if (later := (starts > starts.where(finest).groupby(series).transform("max")).to_numpy()).any():
        raise InputError(
            f"The times in '{','.join(time)}' mix periods of several lengths, and the shortest end before "
            f"{at_lines(table.lines[later], texts[later])}. Keep the rows of one length, or name the column that tells "
            "them apart with --id."
        )
    if not finest.all():
        remarks.warnings.append(
            f"Set aside {counted(int((~finest).sum()), 'row')} for whole years, longer periods or closing entries, "
            f"among rows such as {quoted(texts[finest][0])}: {at_lines(table.lines[~finest], texts[~finest])}."
        )
    return np.asarray(finest)

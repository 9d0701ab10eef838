"""The time of each row of a table, and the rows that are set aside for having none of their own."""

from calendar import month_name
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.calendars.calendar import DAY, mean_step
from seqarena.components.data.columns.periods import column_labels, finest_rows, numbering_of, periods_in_a_year
from seqarena.components.data.columns.times import AS_WRITTEN, read_times
from seqarena.components.data.tables.dataset import NO_FREQUENCY, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table, too_many
from seqarena.components.data.times.period_labels import Unit
from seqarena.components.data.times.periods import Periods, date_periods, date_weeks, number_weeks

_UNIT_OF_COUNT: dict[int, Unit] = {2: "half", 4: "quarter", 12: "period"}
_USES = {
    "fiscal_start": "it dates the parts of fiscal years, and these times are calendar dates or step numbers",
    "fiscal_label": "it goes with --fiscal-start, for fiscal years that are named by one number",
}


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


def timed_rows(table: Table, time: list[str], options: ReadOptions, diagnostics: Diagnostics) -> Timed:
    """The rows that have a time, which is in the columns `time`."""
    times, numbering, used = None, None, False
    if time and (found := column_labels(table, time, options, diagnostics)) is not None:
        table, (times, numbering, used) = _period_rows(table, time, *found, options, diagnostics)
        if len(time) > 2:  # a day, and perhaps an hour, within a month whose calendar year is settled
            index = pd.DatetimeIndex(times)
            plain = replace(table, cells=table.cells.assign(**{time[0]: index.year, time[1]: index.month}))
            table, times = _readable_rows(plain, time, options, diagnostics)
    elif time:
        messages = Diagnostics(warnings=diagnostics.warnings)
        table, times = _readable_rows(table, time, options, messages)
        if len(time) == 1 and (months := _fiscal_months(table, time[0], times, options)):
            dates, used = date_periods(months, "month", options, diagnostics)
            times = dates.astype(times.dtype)[months.codes]
        if not used:
            diagnostics.notes += messages.notes
    for option, use in _USES.items():
        if options.is_given(option) and not used:
            raise InputError(
                f"--{option.replace('_', '-')} does nothing here: {use}. Leave it out, or name the columns of the "
                "year and its part, as in --time year,period."
            )
    return Timed(table, times, options.model_copy(update={"date_format": options.date_format or numbering}))


def _readable_rows(
    table: Table, time: list[str], options: ReadOptions, diagnostics: Diagnostics
) -> tuple[Table, np.ndarray]:
    form = None if numbering_of(options) else options.date_format
    # An event belongs to the day on which it happened there, not in UTC.
    step = options.frequency if options.aggregate and options.frequency != NO_FREQUENCY else None
    zone = options.timezone or (AS_WRITTEN if step and mean_step(step) >= DAY else None)
    times, readable = read_times(table, time, form, diagnostics, zone)
    return _without_unreadable(table, time, readable, diagnostics), times if readable.all() else times[readable]


def _fiscal_months(table: Table, column: str, times: np.ndarray, options: ReadOptions) -> Periods | None:
    """Months that were read as dates, if their years may be fiscal, as in Apr-18 ... Dec-18, Jan-18.

    A spreadsheet turns such labels into whole dates, which are taken as fiscal only if their order shows it.
    """
    if times.dtype.kind != "M" or not len(times) or (times != times.astype("datetime64[M]")).any():
        return None
    codes = pd.factorize(times)[0]
    rows = np.unique(codes, return_index=True)[1]
    index, texts = pd.DatetimeIndex(times[rows]), table.text(column).iloc[rows]
    fields = {"text": texts.to_numpy(), "year": index.year, "number": index.month, "is_fiscal": False, "spans": False}
    months = Periods(pd.DataFrame(fields), codes, column)
    have_no_day = (texts.str.count(r"\d+|[^\W\d_]+") == 2).all()
    wraps = 1 not in months.fitting_starts(index.month.to_numpy(), 12)
    return months if wraps or (options.fiscal_start and have_no_day) else None


def _without_unreadable(table: Table, time: list[str], readable: np.ndarray, diagnostics: Diagnostics) -> Table:
    if readable.all():
        return table
    bad = table.where(~readable)
    where = at_lines(bad.lines, bad.text(time[0]))
    if too_many(len(bad), len(table)):
        raise InputError(
            f"Cannot read the times in '{','.join(time)}' on {where}. "
            "Choose another column with --time, or say how they are written, as in --date-format %d/%m/%Y."
        )
    diagnostics.warnings.append(f"Set aside {counted(len(bad), 'row')} with no readable time: {where}.")
    return table.where(readable)


def _period_rows(
    table: Table,
    time: list[str],
    labels: pd.DataFrame,
    codes: np.ndarray,
    options: ReadOptions,
    diagnostics: Diagnostics,
) -> tuple[Table, _Dated]:
    table, codes = _without_unreadable(table, time, codes >= 0, diagnostics), codes[codes >= 0]
    column, count = ",".join(time[:2]), None
    if (numbered := labels["unit"] == "period").any():
        count = periods_in_a_year(table, time, labels, codes, numbering_of(options), options)
        labels.loc[numbered, "unit"] = "week" if count >= 52 else _UNIT_OF_COUNT.get(count, "period")
        labels.loc[numbered & ~labels["number"].between(1, count) & (count < 52), "unit"] = "year"
    finest = finest_rows(table, time, labels, codes, options, diagnostics)
    table, codes = table.where(finest), codes[finest]
    readings: list[_Dated] = []
    times = np.zeros(len(codes), "datetime64[ns]")
    for unit in labels["unit"].iloc[np.unique(codes)].unique():
        rows = (labels["unit"] == unit).to_numpy()[codes]
        places, distinct = pd.factorize(codes[rows])
        readings.append(
            _dated(Periods(labels.iloc[distinct], places, column), unit, count, len(time) > 1, options, diagnostics)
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
    return _without_unreadable(table, time, readable, diagnostics), dated


def _dated(
    periods: Periods, unit: str, count: int | None, has_own_column: bool, options: ReadOptions, diagnostics: Diagnostics
) -> _Dated:
    labels = periods.labels
    if unit == "week":
        if options.date_format == "steps":
            return _Dated(number_weeks(periods), None, False)
        return _Dated(*date_weeks(periods, options, diagnostics), options.fiscal_start is not None)
    if unit == "period" and count != 12:
        # Counted from year 0, so that a later file numbers the same period alike.
        steps = np.asarray(labels["year"] * count + labels["number"] - 1)
        diagnostics.notes.append(
            f"A year has {count} periods, whose dates the file does not give, so they are steps: "
            f"{quoted(labels['text'].iloc[0])} is {steps[0]}, which is {count} × year + period − 1."
        )
        return _Dated(steps, f"{count}-periods", False)
    if unit not in ("month", "period") or labels["is_named"].any():
        times, used = date_periods(periods, unit, options, diagnostics)
        return _Dated(times, f"{count}-periods" if count else None, used)
    # Twelve numbers count from January or from the start of the fiscal year. The rows keep their order either way.
    fitting = periods.fitting_starts(labels["number"].to_numpy(), 12)
    is_shifted = options.fiscal_start not in (None, 1)
    would_reorder = is_shifted and has_own_column and options.fiscal_start not in fitting
    counts_periods = 1 in fitting and (unit == "period" or would_reorder)
    numbering = numbering_of(options) or ("12-periods" if counts_periods else "calendar-months")
    times, used = date_periods(periods, "period" if numbering == "12-periods" else "month", options, diagnostics)
    if not numbering_of(options) and counts_periods:
        other = "--date-format calendar-months makes it January" if is_shifted else "--fiscal-start names another"
        diagnostics.notes.append(f"Took period 1 as {month_name[options.fiscal_start or 1]}; {other}.")
    return _Dated(times, numbering if used or count else None, used)

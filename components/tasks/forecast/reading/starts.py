"""Series that are given as a start and their values, as GluonTS writes them."""

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed
from seqarena.components.data.calendars.calendar import future_times
from seqarena.components.data.columns.row_times import timed_rows
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table


def times_from_starts(
    table: Table, start: str, lengths: np.ndarray, options: ReadOptions, diagnostics: Diagnostics
) -> np.ndarray:
    """The times of each row's `lengths` values, one row after another."""
    timed = timed_rows(table, [start], options, Diagnostics(diagnostics.notes))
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
    diagnostics.notes.append(
        f"Counted each series' times from '{start}'{f', in steps of {frequency}' if frequency else ''}."
    )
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

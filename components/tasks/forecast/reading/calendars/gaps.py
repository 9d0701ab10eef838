"""Put the series of a canonical table on their calendar: a row for each time at which they can have a value."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed, quoted
from seqarena.components.data.calendars.calendar import (
    TRADING_DAYS,
    WORKING_DAYS,
    format_times,
    opening_times,
    positions,
    seasons_of,
    times_after,
)
from seqarena.components.data.tables.canonical import taken
from seqarena.components.data.tables.dataset import NO_FREQUENCY, ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.reading.calendars.frequency import (
    Times,
    closed_rows,
    find_frequencies,
    find_step,
    infer_frequency,
    is_uneven,
    weekdays_of,
)

MAX_ADDED_ROWS = 50_000_000
AGGREGATE_HINT = "If the rows are events, give --frequency, such as D, and --aggregate sum, mean, last or count."

_MANY_GAPS, _MANY_ABSENT, _MANY_ABSENT_AMOUNTS = 5, 0.1, 0.25
_RETURNS = 0.1  # the share of sales that may be negative
_ERRATIC = 0.3  # the mean change from row to row, over the mean value
_STEADY, _LARGE_COUNT = 20, 200
_LONGEST_HOLIDAY = 10  # working days
_STRAY_ROWS, _LONG_BREAK = 2, 20
_WEEKLY_PATTERN = 0.3  # the share of the variance of daily changes that the weekday explains


class Calendar(NamedTuple):
    """The frequency of a table's series, and by id that of each series which keeps another."""

    frequency: str | None
    own: Mapping[str, str]

    def groups(self, frame: pd.DataFrame) -> Iterator[tuple[str | None, slice | np.ndarray]]:
        """Each frequency, with the rows that have it."""
        if not self.own:
            yield self.frequency, slice(None)
            return
        series, names = frame["id"].factorize()
        each = np.array([self.own.get(name, self.frequency) for name in names], dtype=object)
        yield from ((frequency, np.flatnonzero((each == frequency)[series])) for frequency in dict.fromkeys(each))


def regularise(frame: pd.DataFrame, options: ReadOptions, diagnostics: Diagnostics) -> tuple[pd.DataFrame, Calendar]:
    """A sorted canonical table with a row for each real gap, and its calendar."""
    times = Times.of(frame)
    calendar = _calendar(frame, times, options, diagnostics)
    if times.values.dtype.kind == "M" and calendar.frequency is None:
        return frame, calendar
    frame = without_closed_rows(frame, calendar, diagnostics)
    if options.fill:
        return with_absent_times(frame, calendar, options.fill, diagnostics), calendar
    absent = count_absent(frame, calendar)
    if not absent.any():
        return frame, calendar
    _refuse_stray_end(frame, absent)
    _refuse_sparse_counts(frame, absent, options)
    _skip_holidays(frame, calendar, absent, diagnostics)
    if absent.sum(dtype=float) > len(frame):
        absent = _with_breaks_shortened(frame, absent, calendar.frequency, diagnostics)
    return _with_rows(frame, calendar, absent, None, diagnostics), calendar


def with_absent_times(
    frame: pd.DataFrame, calendar: Calendar, fill: str | None, diagnostics: Diagnostics
) -> pd.DataFrame:
    """The sorted table with a row for each absent time. With `fill`, each series goes on to the last value of any."""
    absent = count_absent(frame, calendar, _last_time(frame) if fill else None)
    if fill is None:
        _skip_holidays(frame, calendar, absent, diagnostics)
    if (added := absent.sum(dtype=float)) > MAX_ADDED_ROWS:  # a sum of integers could overflow
        raise InputError(
            f"Filling the gaps would add {added:,.0f} rows, the most after line "
            f"{frame['line'].iloc[absent.argmax()]}. Check that row's time. {AGGREGATE_HINT}"
        )
    return _with_rows(frame, calendar, absent, fill, diagnostics)


def count_absent(frame: pd.DataFrame, calendar: Calendar, until: np.generic | None = None) -> np.ndarray:
    """How many times lack a row after each row: up to the next of its series, or for a last row up to `until`."""
    times = Times.of(frame)
    ends = times.starts + times.sizes - 1
    absent, is_last = np.zeros(len(frame), np.int64), np.isin(np.arange(len(frame)), ends)
    if times.values.dtype.kind == "M" and calendar.frequency is None:
        return absent
    for frequency, rows in calendar.groups(frame):
        values = np.append(times.values[rows], times.values[-1] if until is None else until)
        places = positions(values, frequency) if frequency else (values - values[0]) / _stride(times)
        to_end = 0 if until is None else np.floor(places[-1] - places[:-1] + 0.1)
        absent[rows] = np.maximum(np.where(is_last[rows], to_end, np.rint(np.diff(places)) - 1), 0)
    if times.values.dtype.kind != "M":
        absent[np.repeat(_keep_own_stride(times), times.sizes)] = 0
    return absent


def without_closed_rows(frame: pd.DataFrame, calendar: Calendar, diagnostics: Diagnostics) -> pd.DataFrame:
    """Drop the rows outside the opening times, with a warning, since they would shift the season."""
    closed = np.zeros(len(frame), dtype=bool)
    for frequency, rows in calendar.groups(frame):
        closed[rows] = closed_rows(frame["time"].to_numpy()[rows], frequency)
    if not closed.any():
        return frame
    lines = np.unique(frame["line"].to_numpy()[closed])
    last = format_times(frame["time"].to_numpy()[closed].max(keepdims=True))[0]
    diagnostics.warnings.append(
        f"Set aside {counted(len(lines), 'row')} outside the usual opening times at the end of the data, the last at "
        f"{last}: {at_lines(lines)}. Forecasts skip such times. "
        "To keep them, give the step with --frequency, and --fill."
    )
    return taken(frame, ~closed)


def _calendar(frame: pd.DataFrame, times: Times, options: ReadOptions, diagnostics: Diagnostics) -> Calendar:
    if times.values.dtype.kind != "M" or options.frequency == NO_FREQUENCY:
        return Calendar(None, {})
    frequency, places = find_frequencies(times, options)
    if frequency is None and len(frame) > len(times.starts):
        raise InputError(
            f"The times are unevenly spaced, so a forecast cannot be dated. {AGGREGATE_HINT} If they belong to "
            "different series, give --id. To take the rows as consecutive steps, give --frequency none."
        )
    if not places and frequency != options.frequency and closed_rows(times.values, frequency).mean() > 0.5:
        raise InputError(
            f"The last weeks have the frequency '{frequency}', and most earlier rows are at other times. Give "
            f"--frequency '{frequency}' to set those rows aside. To keep them, give only the step, and --fill."
        )
    own = {str(frame["id"].iloc[times.starts[series]]): other for series, other in places.items()}
    if frequency == TRADING_DAYS != options.frequency and not options.fill and _holidays_shift_a_pattern(frame, times):
        frequency = WORKING_DAYS
    if frequency == TRADING_DAYS and not options.fill:
        diagnostics.notes.append("The rows are trading or working days, so weekends and holidays are not gaps.")
    elif opening_times(frequency):
        diagnostics.notes.append(
            f"The frequency is '{frequency}', so other times are not gaps; --frequency changes that."
        )
    if own:
        diagnostics.warnings.append(
            f"The series {listed(own)} keep{'s' * (len(own) == 1)} another frequency than the rest ({frequency}): "
            f"{listed(dict.fromkeys(own.values()))}. Each is dated by its own, but models that learn across series "
            "would suit it better in a file of its own."
        )
    return Calendar(frequency, own)


def _holidays_shift_a_pattern(frame: pd.DataFrame, times: Times) -> bool:
    """Whether working days lack some rows, and have values that depend on the weekday, unlike prices."""
    steps = times.steps(TRADING_DAYS)
    if (steps == 1).all():
        return False
    ends = np.delete(np.arange(len(frame)), times.starts)
    changes = pd.DataFrame(
        {
            "series": np.searchsorted(times.starts, ends, side="right"),
            "weekday": weekdays_of(times.values[ends]),
            "change": times.gaps(frame["value"].to_numpy()),
        }
    )
    # The last third may become the test part, whose values decide nothing.
    is_early = 3 * (ends - times.starts[changes["series"] - 1]) < 2 * times.sizes[changes["series"] - 1]
    changes = changes[(steps == 1) & is_early].dropna()
    within = changes.groupby(["series", "weekday"])["change"].var().groupby("series").mean()
    each = changes.groupby("series")["change"].agg(["var", "size"])
    return bool(((1 - within / each["var"])[each["size"] >= 20]).median() > _WEEKLY_PATTERN)


def _stride(times: Times) -> int:
    """The usual distance between step numbers."""
    gaps = times.gaps(times.values)
    return (find_step(gaps) or 1) if len(gaps) else 1


def _keep_own_stride(times: Times) -> np.ndarray:
    """Which series of step numbers have no gaps to fill: those with another stride, or all if the steps are uneven."""
    gaps = pd.Series(times.gaps(times.values), dtype=float)
    if len(gaps) == 0 or is_uneven(gaps.to_numpy() / gaps.mode()[0]):
        return np.ones(len(times.starts), dtype=bool)
    each = gaps.groupby(np.repeat(np.arange(len(times.starts)), times.sizes - 1)).agg(["min", "size"])
    return np.isin(np.arange(len(times.starts)), each.index[(each["size"] >= 2) & (each["min"] > 1.5 * _stride(times))])


def _last_time(frame: pd.DataFrame) -> np.generic:
    times = frame["time"].to_numpy()
    last: np.generic = times[frame["value"].notna().to_numpy()].max(initial=times.min())
    return last


def _refuse_stray_end(frame: pd.DataFrame, absent: np.ndarray) -> None:
    """A mistyped year sorts last, and the forecast would start from there."""
    times, row = Times.of(frame), int(absent.argmax())
    series = np.searchsorted(times.starts, row, side="right") - 1
    is_long = absent[row] > max(times.sizes[series], _LONG_BREAK)
    if is_long and (times.values > times.values[row] + np.diff(times.values[row : row + 2]) // 2).sum() <= _STRAY_ROWS:
        before, stray = format_times(times.values[row : row + 2])
        raise InputError(
            f"The time {stray} on line {frame['line'].iloc[row + 1]} is {absent[row] + 1:,} steps after the one "
            f"before, {before}, and the forecast would start from it. Correct it, or if it is right, give --fill."
        )


def _refuse_sparse_counts(frame: pd.DataFrame, absent: np.ndarray, options: ReadOptions) -> None:
    """An export of sales often leaves out the days with none. Taken as missing, they would inflate the forecast."""
    values, times = frame["value"].to_numpy(), Times.of(frame)
    present = values[~np.isnan(values)]
    if options.aggregate or not present.all() or (present < 0).sum() > _RETURNS * len(present):
        return
    are_counts = bool((np.floor(present) == present).all())
    change = np.nansum(np.abs(times.gaps(values))) / max(len(present), 1)
    if not are_counts and change < _ERRATIC * present.mean():
        return  # measurements and prices move little from row to row, unlike the amounts of a few sales
    if present.min(initial=np.inf) > max(_STEADY * change, _LARGE_COUNT):
        return  # a population or an air pressure never drops to zero
    if options.frequency and not options.is_given("frequency") and opening_times(infer_frequency(times, options)):
        return  # the model takes these closed times as missing values
    gaps, lacking = np.add.reduceat(absent > 0, times.starts, dtype=np.int64), np.add.reduceat(absent, times.starts)
    is_sparse = lacking > (_MANY_ABSENT if are_counts else _MANY_ABSENT_AMOUNTS) * (lacking + times.sizes)
    if gaps[is_sparse].sum() >= _MANY_GAPS * max(is_sparse.sum() / 2, 1):
        worst = lacking.argmax()
        raise InputError(
            f"The values are {'counts' if are_counts else 'amounts'} with no zero, and many times have no row: "
            f"{lacking[worst]:,} of {lacking[worst] + times.sizes[worst]:,} in the series "
            f"{quoted(frame['id'].iloc[times.starts[worst]])}. "
            f"Say what that means with --fill zero or --fill missing. {AGGREGATE_HINT}"
        )


def _with_breaks_shortened(
    frame: pd.DataFrame, absent: np.ndarray, frequency: str | None, diagnostics: Diagnostics
) -> np.ndarray:
    """Whole seasons are left out of a break that is longer than its series, so that the phase is kept."""
    sizes = Times.of(frame).sizes
    breaks = absent > np.repeat(sizes, sizes)
    season = max((steps for steps in seasons_of(frequency) if steps <= len(frame)), default=1)
    shortened = np.where(breaks, absent % season, absent)
    are_few = breaks.sum() <= max(len(frame) / 10, 1) and absent[~breaks].sum() <= len(frame)
    if not are_few and frame["time"].dtype.kind == "M" and np.count_nonzero(absent) > 2:
        raise InputError(
            f"More times are absent than present at the frequency {frequency}: {absent.sum():,} against "
            f"{len(frame):,}. Say what a time with no row means with --fill zero or --fill missing. {AGGREGATE_HINT} "
            "To take the rows as consecutive steps, give --frequency none."
        )
    diagnostics.warnings.append(
        f"More times are absent than present, the most before line {frame['line'].iloc[absent.argmax() + 1]}, "
        "so the rows on both sides of such a break are joined."
    )
    return shortened if are_few else np.zeros_like(absent)


def _skip_holidays(frame: pd.DataFrame, calendar: Calendar, absent: np.ndarray, diagnostics: Diagnostics) -> None:
    """Clear `absent` for the series of trading days, in which a day with no row is no gap."""
    for rows in (rows for frequency, rows in calendar.groups(frame) if frequency == TRADING_DAYS):
        if breaks := int(np.count_nonzero((days := absent[rows]) > _LONGEST_HOLIDAY)):
            diagnostics.warnings.append(
                f"Found {counted(breaks, 'break')} of over two weeks, each taken as one step. The longest, of "
                f"{days.max()} working days, ends on line {frame['line'].to_numpy()[rows][days.argmax() + 1]}."
            )
        absent[rows] = 0


def _with_rows(
    frame: pd.DataFrame, calendar: Calendar, absent: np.ndarray, fill: str | None, diagnostics: Diagnostics
) -> pd.DataFrame:
    """`absent` counts the rows to add after each row."""
    if not absent.any():
        return frame
    times, source = Times.of(frame), np.repeat(np.arange(len(frame)), absent + 1)
    is_added = np.append(False, source[1:] == source[:-1])
    time = times.values[source]
    for frequency, rows in calendar.groups(frame):
        counts = np.zeros_like(absent)
        counts[rows] = absent[rows]
        own = np.flatnonzero(is_added & (counts > 0)[source])
        if frequency:
            time[own] = times_after(times.values, frequency, counts, times.starts)
        else:
            time[own] += _stride(times) * (own - np.searchsorted(source, source[own]))
    exists = ~pd.isna(time)
    filled, is_added, time = taken(frame, source[exists]), is_added[exists], time[exists]
    filled["time"] = time
    filled.loc[is_added, "line"] = 0
    for column in filled.columns.difference(["id", "time", "line"]):
        filled.loc[is_added, column] = np.nan
    if fill == "zero":
        filled.loc[is_added & (time <= _last_time(frame)), "value"] = 0.0
    times_with_no_row = f"{counted(is_added.sum(), 'time')} with no row"
    if fill:
        diagnostics.notes.append(f"Took {times_with_no_row} as {fill}.")
    elif is_added.any():
        first = frame.iloc[absent.astype(bool).argmax() + 1]
        diagnostics.warnings.append(
            f"Added a missing value for {times_with_no_row}: {listed(format_times(time[is_added]))}. "
            f"The first gap is in the series '{first['id']}', next to line {first['line']}."
        )
    return filled

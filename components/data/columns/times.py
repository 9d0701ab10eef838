"""A table's time column, whatever it holds: dates, date parts, serials, epoch times or step numbers."""

import re

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.base.unicode import normalized
from seqarena.components.data.calendars.calendar import FIRST_YEAR, LAST_YEAR, NANOSECONDS, format_times
from seqarena.components.data.calendars.opening_times import DAY, SECOND, to_local, to_utc
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.times.ambiguous_formats import normalize_dates
from seqarena.components.data.times.dates import ParsedTimes, read_dates
from seqarena.components.data.times.days import month_number

_NUMBER = re.compile(r"-?[0-9]{1,19}([.,][0-9]+)?([eE]\+?[0-9]{1,2})?")
_GROUPED = re.compile(r"0?|[1-9][0-9]{0,2}([,. '][0-9]{3})*")
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH_UNITS = {"s": 9e9, "ms": 9e12, "us": 9e15, "ns": 9e18}
_EXCEL_DAY_OF_1970 = 25_569
_EXCEL_DAYS = (10_000, 80_000)  # 1927 to 2119

AS_WRITTEN = "as written"
"""The `zone` under which times keep their own clocks, whatever their UTC offsets."""


def read_times(
    table: Table, columns: list[str], form: str | None, diagnostics: Diagnostics, zone: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, as datetime64[ns] or int64, and whether it could be read."""
    name = ",".join(columns)
    if len(columns) == 1 and table.cells[name].dtype.kind == "M" and form != "steps":
        times = _instants(_typed_moments(table.cells[name], name), name, zone, diagnostics)
        return times, ~np.isnat(times)
    codes, parts = table.combinations(columns)
    places, distinct = pd.factorize(_joined(parts, columns))
    times, readable = _read_distinct(distinct.to_numpy(), name, form, zone, diagnostics)
    return times[places][codes], readable[places][codes]


def shift_repeated_hour(frame: pd.DataFrame, zone: str) -> None:
    """Move the second of a series' two rows for one time, if the clocks went back then. Rows are in file order."""
    times = frame["time"].to_numpy(copy=True)
    newest_first = (times[1:] < times[:-1]).sum() > (times[1:] > times[:-1]).sum()
    again = frame.duplicated(["id", "time"], keep="last" if newest_first else "first").to_numpy()
    times[again] = to_utc(to_local(times[again], zone), zone, first=False)
    frame["time"] = times


def _joined(parts: list[pd.Series], columns: list[str]) -> pd.Series:
    """Several columns as one: a date and a clock, or a year and its finer parts."""
    first, *rest = parts
    if not rest:
        return first
    if not (headers.is_called(columns[0], headers.YEAR) or first.str.fullmatch(r"\d{4}").mean() > 0.5):
        return first.str.cat([_clock(part) for part in rest], sep=" ")
    month = rest[0].map({cell: str(month_number(cell) or cell) for cell in rest[0].unique()})
    dates = first.str.cat([month, *rest[1:2]], sep="-")
    return dates + " " + _clock(rest[2]) if len(rest) > 2 else dates


def _clock(cells: pd.Series) -> pd.Series:
    """Bare digits are an hour, or a clock with no colons: 930 or 093000."""
    bare = cells.str.isdecimal()
    if (width := cells[bare].str.len().max()) > 2:
        digits = cells.str.zfill(4 if width <= 4 else 6)
        return cells.where(~bare, digits.str.replace(r"(\d\d)(?=\d)", r"\1:", regex=True))
    return cells.where(~bare, cells + ":00")


def _read_distinct(
    cells: np.ndarray, column: str, form: str | None, zone: str | None, diagnostics: Diagnostics
) -> tuple[np.ndarray, np.ndarray]:
    cells = _in_plain_digits(cells)
    if form in (None, "dmy", "mdy", "ymd"):
        cells = normalize_dates(cells, column, diagnostics)
    numeric = np.array([_NUMBER.fullmatch(cell) is not None for cell in cells], dtype=bool)
    if form and "%" in form:
        times = _instants(_by_pattern(cells, form), column, zone, diagnostics)
    elif form in ("excel", "epoch") or (numeric.mean() >= 0.5 and not _are_dotted_months(cells[numeric], form)):
        read = (
            _from_numbers(cells[numeric], column, form, zone, diagnostics) if numeric.any() else np.empty(0, np.int64)
        )
        times = np.zeros(len(cells), dtype=read.dtype)
        times[numeric] = read
        return times, numeric & ~np.isnat(times) if times.dtype.kind == "M" else numeric
    elif form == "steps":
        return np.cumsum(cells != "", dtype=np.int64), cells != ""
    else:
        times = _instants(read_dates(cells, column, form, diagnostics), column, zone, diagnostics)
    return times, ~np.isnat(times)


def _in_plain_digits(cells: np.ndarray) -> np.ndarray:
    """A spreadsheet formats step numbers as it does any others: 998, 999, 1,000."""
    plain = [cell if cell.isascii() else normalized("NFKC", cell) for cell in cells]
    if all(map(_GROUPED.fullmatch, plain)):
        plain = [re.sub(r"\D", "", cell) for cell in plain]
    return np.array(plain, dtype=object)


def _are_dotted_months(cells: np.ndarray, form: str | None) -> bool:
    pattern = re.compile(r"(0?[1-9]|1[0-2])\.(19|20)\d\d|(19|20)\d\d\.(0[1-9]|1[0-2])")
    return form != "steps" and all(map(pattern.fullmatch, cells))


def _by_pattern(cells: np.ndarray, pattern: str) -> ParsedTimes:
    zoned = "%z" in pattern or "%Z" in pattern
    try:
        times = pd.to_datetime(cells, format=pattern, errors="coerce", utc=zoned).tz_localize(None)
    except (ValueError, re.error) as error:
        raise InputError(f"Cannot use --date-format {pattern}: {error}.") from None
    return ParsedTimes(times.to_numpy("datetime64[ns]"), np.full(len(cells), 0.0 if zoned else np.nan))


def _typed_moments(cells: pd.Series, column: str) -> ParsedTimes:
    try:
        times = pd.DatetimeIndex(cells).as_unit("ns")
    except pd.errors.OutOfBoundsDatetime:
        raise InputError(f"The column '{column}' has times outside the years {FIRST_YEAR} to {LAST_YEAR}.") from None
    if times.tz is None:
        return ParsedTimes(times.to_numpy(), np.full(len(times), np.nan))
    local = times.tz_localize(None)
    return ParsedTimes(local.to_numpy(), (local - times.tz_convert(None)).total_seconds().to_numpy())


def _instants(moments: ParsedTimes, column: str, zone: str | None, diagnostics: Diagnostics) -> np.ndarray:
    local, offsets = moments
    if zone == AS_WRITTEN:
        return local
    is_local = zone is not None and np.isnan(offsets).all()
    if zone and is_local and len(np.unique(local[~np.isnat(local)].view(np.int64) % DAY)) > 1:
        instants = to_utc(local, zone)
        local, offsets = np.where(np.isnat(instants), instants, local), (local - instants) / np.timedelta64(1, "s")
    readable = ~np.isnat(local)
    zoned = readable & ~np.isnan(offsets)
    if not zoned.any():
        return local
    if (bare := readable & ~zoned).any():
        raise InputError(
            f"In the column '{column}', some times have a UTC offset and {format_times(local[bare])[0]} has none. "
            "Give it for all or for none."
        )
    clocks = np.unique(local[readable].view(np.int64) % DAY)
    # One reading a day names the day: as instants those would drift at a clock change, or fall on the day before.
    if len(clocks) == 1 and (clocks[0] == 0 or len(np.unique(local[readable])) > 1):
        diagnostics.notes.append(f"The times in '{column}' are all at one time of day, so their local dates are kept.")
        return local
    cause = f"are those of {zone}" if is_local else "have UTC offsets"
    diagnostics.notes.append(f"The times in '{column}' {cause}, so they are read as instants and shown in UTC.")
    return np.asarray(local - (np.nan_to_num(offsets) * SECOND).astype("timedelta64[ns]"))


def _from_numbers(
    cells: np.ndarray, column: str, form: str | None, zone: str | None, diagnostics: Diagnostics
) -> np.ndarray:
    unzoned = np.full(len(cells), np.nan)
    numbers = np.array([float(cell.replace(",", ".")) for cell in cells])
    whole = bool((numbers % 1 == 0).all())
    if np.abs(numbers).max() >= _EPOCH_UNITS["ns"]:
        raise InputError(f"The numbers in '{column}' are too large to be times. Choose another column with --time.")
    # Floats cannot hold every nanosecond epoch time.
    integers = np.array([int(c) if c.isdecimal() else int(n) for c, n in zip(cells, numbers, strict=True)], np.int64)
    if form not in ("excel", "epoch", "steps"):
        if whole and (dates := _compact_dates(integers)) is not None:
            return _instants(ParsedTimes(dates, unzoned), column, zone, diagnostics)
        form = _meaning(numbers, column)
    if form == "steps":
        if whole:
            return integers
        return np.unique(numbers, return_inverse=True)[1].astype(np.int64) + 1
    times, meaning = _as_calendar(numbers, integers if whole else None, form, column)
    if form != "years" or not whole:
        reading = f"{quoted(cells[0])} in '{column}' as {format_times(times[:1])[0]}"
        diagnostics.notes.append(f"Read {reading} ({meaning}); --date-format steps keeps the numbers.")
    return _instants(ParsedTimes(times, unzoned), column, zone, diagnostics) if form == "excel" else times


def _compact_dates(integers: np.ndarray) -> np.ndarray | None:
    """Dates written without separators, as 20240131."""
    low, high = str(integers.min()), str(integers.max())
    if len(low) != len(high) or len(low) not in _COMPACT or not "1800" <= low[:4] <= high[:4] <= "2100":
        return None
    dates = pd.to_datetime(integers.astype(str), format=_COMPACT[len(low)], errors="coerce")
    return np.asarray(dates, "datetime64[ns]") if dates.isna().mean() <= 0.02 else None


def _meaning(numbers: np.ndarray, column: str) -> str:
    """What a column of numbers counts."""
    low, high = numbers.min(), numbers.max()
    whole = (numbers % 1 == 0).all()
    # A later part of a series of steps can look like years or serials, so those need a header that says so.
    dated = headers.is_called(column, [*headers.DATE, *headers.YEAR]) or "date" in headers.key(column)
    if low >= FIRST_YEAR and high < LAST_YEAR and (dated or not whole):
        return "years"
    if low >= _EXCEL_DAYS[0] and high <= _EXCEL_DAYS[1] and (dated or not whole):
        return "excel"
    if high >= 1e8:
        return "epoch"
    if whole:
        return "steps"
    raise InputError(
        f"The column '{column}' holds fractions, such as {numbers[numbers % 1 != 0][0]:g}, rather than times. "
        "Choose another with --time, or number its values in order with --date-format steps."
    )


def _as_calendar(numbers: np.ndarray, integers: np.ndarray | None, form: str, column: str) -> tuple[np.ndarray, str]:
    if form == "years":
        months = (numbers - 1970) * 12
        nearest = np.rint(months)
        # R writes a month as its start (1949.083), and observatories as its middle (1949.042).
        months = nearest if np.abs(months - nearest).max() < 0.1 else np.floor(months)
        return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[ns]"), "a fraction of a year"
    if form == "excel":
        seconds = np.rint((numbers - _EXCEL_DAY_OF_1970) * (DAY // SECOND))
        if np.abs(seconds).max() >= _EPOCH_UNITS["s"]:
            raise InputError(f"The numbers in '{column}' are too large for --date-format excel.")
        return (seconds.astype(np.int64) * SECOND).view("datetime64[ns]"), "a spreadsheet serial"
    unit = next(unit for unit, limit in _EPOCH_UNITS.items() if np.abs(numbers).max() < limit)
    if integers is None:
        ticks = np.rint(numbers * (NANOSECONDS[unit] / 1000)).astype(np.int64) * 1000
    else:
        ticks = integers * NANOSECONDS[unit]
    return ticks.view("datetime64[ns]"), f"epoch time in {unit}, UTC"

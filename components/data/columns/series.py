"""Which columns of a table hold the time, the series' names and the values."""

import re
from collections.abc import Callable, Iterable
from itertools import combinations, pairwise, takewhile

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.calendars.calendar import FIRST_YEAR, LAST_YEAR
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Table
from seqarena.components.data.times.dates import is_clock, is_date
from seqarena.components.data.times.days import month_number
from seqarena.components.data.times.period_labels import read_labels, read_part
from seqarena.components.data.values.numbers import is_number, shared_unit

_MOST_ID_CANDIDATES = 6
_MANY_REPEATS = 0.2
_FEWEST_STEPS = 12
_MOST_PERIODS = 13


def guess_time(profile: ColumnProfile, taken: list[str]) -> list[str]:
    """One column, several that make up a time, or none."""
    free = [name for name, column in profile.items() if name not in taken and column.kind not in ("empty", "list")]
    free = [name for name in free if not headers.is_called(name, headers.SERIES[:1])]
    hour = headers.called([name for name in free if profile[name].is_whole], headers.HOUR)
    fiscal_years = [name for name in free if profile[name].kind != "number" and are_years(profile[name].sample)]
    dates = [name for name in free if profile[name].kind == "date" and name not in fiscal_years]
    # One date in every row is that of the export, if another column has the times.
    if headers.called([name for name in free if name not in dates and profile[name].distinct > 1], headers.TIME):
        dates = [name for name in dates if profile[name].distinct > 1 or headers.is_called(name, headers.TIME)]
    if dates := profile.outermost(dates):
        date = headers.called(dates, headers.TIME) or max(dates, key=lambda name: profile[name].distinct)
        clock = next(
            (name for name in free if profile[name].kind == "clock" or _is_bare_clock(profile, name, date)), hour
        )
        has_clock = any(":" in cell and not cell.endswith("00:00:00") for cell in profile[date].sample)
        return [date, clock] if clock and not has_clock and profile[clock].distinct > 1 else [date]
    if year := headers.called(free, headers.YEAR) or next(iter(fiscal_years), None):
        parts = [headers.called(free, part) for part in (headers.MONTH, headers.DAY)]
        finer = [name for name in takewhile(bool, [*parts, hour]) if name]
        if finer and all(len(cell) == 6 and cell.isdecimal() for cell in profile[finer[0]].sample):
            return finer[:1]  # 202401 has its own year
        periods = [name for name in free if name != year and _divides_years(profile, name, year)]
        if finer or periods:
            return [year, *(finer or [max(periods, key=lambda name: profile[name].distinct)])]
        period = headers.called(free, headers.PERIOD)
        if year in fiscal_years or (period and profile[period].distinct == 1):
            return [year]
    recurring = [name for name in free if profile[name].distinct < len(profile[name].sample) / 2]
    years = [name for name in recurring if _mostly(profile[name].sample, _is_year)]
    if years and (months := [name for name in free if _mostly(profile[name].sample, month_number)]):
        return [years[0], months[0]]
    if named := headers.called(free, headers.TIME):
        return [named]
    numbers = [name for name in free if profile[name].kind == "number"]
    if len(numbers) + len(taken) > 1 and numbers and _looks_like_steps(profile, numbers[0]):
        return numbers[:1]
    return []


def guess_ids(
    table: Table,
    profile: ColumnProfile,
    times: np.ndarray | None,
    time: list[str],
    targets: list[str],
    static: list[str],
) -> list[str]:
    """The fewest columns that leave one row for each series and time. `static` covariates are the last choice."""
    free = [name for name, column in profile.items() if name not in time + targets and not column.counts_rows]
    names = [name for name in free if profile[name].kind in ("word", "prose")]
    numbers = [name for name in free if profile[name].kind == "number"]
    if not targets and (spare := [name for name in numbers if name not in static]):  # one must be left for the values
        unnamed = [name for name in spare if not headers.is_called(name, headers.SERIES)] or spare
        numbers.remove(headers.called(spare, headers.VALUE) or max(unnamed, key=lambda name: profile[name].distinct))
    candidates = names + [name for name in numbers if profile[name].is_whole]
    named = [name for name in candidates if headers.is_called(name, headers.SERIES) or name.lower().endswith("_id")]
    candidates = sorted(dict.fromkeys(named + candidates), key=static.__contains__)[:_MOST_ID_CANDIDATES]
    codes = pd.DataFrame({name: pd.factorize(table.cells[name])[0] for name in candidates}, index=table.cells.index)
    candidates = [name for name in candidates if 0 < codes[name].max() < len(table) - 1]
    if times is None or not (repeats := _repeats(times)):
        # Series that never overlap are told apart only by a header that says so.
        sure = headers.called(candidates, headers.SERIES if times is None else headers.SERIES[:1])
        return [sure] if sure and codes[sure].max() < len(table) / 2 else []
    if repeats < _MANY_REPEATS * len(table):
        # A few repeated times are likelier a mistake than a second series, unless a header says otherwise.
        candidates = [name for name in candidates if name in named]
    moments = pd.factorize(times)[0]
    crowd = np.bincount(moments).max()
    candidates = [name for name in candidates if name in named or codes[name].max() < 3 * crowd]
    best: list[str] = []
    for size in (1, 2, 3):
        for ids in map(list, combinations(candidates, size)):
            left = _repeats(codes.groupby(ids).ngroup().to_numpy() * len(table) + moments)
            if left == 0:
                return ids
            if left < repeats / 2:
                best, repeats = ids, left
        if repeats < _MANY_REPEATS * len(table) / 10:
            break  # more columns would hide a real repeat by accident
    return best


def guess_targets(profile: ColumnProfile, taken: list[str], *, long: bool) -> list[str]:
    """The column of values; or several, each a series of a wide table."""
    numbers = [name for name in profile.of_kind("number") if name not in taken]
    calendar = (*headers.YEAR, *headers.MONTH, *headers.QUARTER, *headers.PERIOD, *headers.DAY, *headers.HOUR)
    numbers = [n for n in numbers if not profile[n].is_bookkeeping and not headers.is_called(n, calendar)] or numbers
    numbers = profile.outermost([name for name in numbers if not _is_saved_index(profile, name)] or numbers)
    has_prices = any(headers.is_called(name, headers.OTHER_PRICES) for name in numbers)
    vocabulary = [*headers.CLOSE, *(headers.LAST_PRICE if has_prices else ()), *headers.VALUE]
    if named := headers.called(numbers, vocabulary):
        return [named]
    if closes := _closes_by_ticker(numbers) or _close_of_bars(profile, numbers):
        return closes
    if not numbers:
        if measured := [name for name in profile if name not in taken and shared_unit(profile[name].sample)]:
            return measured
        if named := headers.called([name for name in profile if name not in taken], vocabulary):
            return [named]  # reading it will say what is wrong with it
        raise InputError(
            f"Found no column of numbers to forecast among {listed(list(profile))}. "
            "Name it with --target; for text, give --task and --text-column."
        )
    if long and len(numbers) > 1:
        raise InputError(f"Any of {listed(numbers)} could be the values to forecast. Choose with --target.")
    return numbers


def time_headers(profile: ColumnProfile) -> list[str]:
    """The headers that are times or parts of times, if each row is a series, or one year or day of a series."""
    if year_column(profile) and (parts := whole_year(profile)):
        return parts
    if dates := [name for name in profile.of_kind("date") if name != start_column(profile)]:
        clocks = [name for name in profile if is_clock(name)]
        return clocks if len(dates) == 1 and len(clocks) >= _FEWEST_STEPS else []
    # All of them, and not only those over numbers: a year whose values all have footnotes is still a year.
    times = [name for name in profile if _is_year(time := header_time(name)) or (not is_number(time) and is_date(time))]
    numeric = {*profile.of_kind("number", "empty")}
    if len(numeric.intersection(times)) >= max(3, len(profile) / 2) and not profile.of_kind("date"):
        return times
    return _numbered_steps(profile)


def is_numbered_step(name: str) -> bool:
    return re.fullmatch(r"(V|d_)[0-9]{1,6}", name) is not None


def start_column(profile: ColumnProfile) -> str | None:
    """The time of each row's first value, where a row is a series."""
    return headers.called(profile.of_kind("date", "number", "word"), headers.START)


def year_column(profile: ColumnProfile) -> str | None:
    labelled = (name for name in profile.of_kind("date") if are_years(profile[name].sample))
    return headers.called(profile, headers.YEAR) or next(labelled, None)


def are_years(cells: list[str]) -> bool:
    """Whether the cells are years such as 2021, FY21 or 2020/21."""
    labels = read_labels(list(dict.fromkeys(cells))[:_FEWEST_STEPS])
    return bool(labels) and all(label and label.unit == "year" for label in labels)


def whole_year(cells: Iterable[str]) -> list[str]:
    """The cells that name all the months, quarters or periods of a year, if there are such."""
    parts = {cell: part for cell in cells if (part := read_part(cell))}
    for unit, counts in (("month", (12,)), ("period", (12, 13)), ("quarter", (4,))):
        found = [cell for cell, part in parts.items() if part.unit == unit]
        if any({parts[cell].number for cell in found} == {*range(1, count + 1)} for count in counts):
            return found
    return []


def _repeats(keys: np.ndarray) -> int:
    """How many keys equal an earlier one. Sorting takes a fraction of the memory that a hash table does."""
    keys = np.sort(keys)
    return int(np.count_nonzero(keys[1:] == keys[:-1]))


def _divides_years(profile: ColumnProfile, name: str, year: str) -> bool:
    """Whether the column holds quarters, weeks or periods that start again each year."""
    if headers.is_called(name, [*headers.QUARTER, *headers.WEEK]):
        return True
    cells, years = profile[name].sample, profile[year].sample
    if {cell.upper() for cell in cells} == {"Q1", "Q2", "Q3", "Q4"} and not headers.is_called(name, headers.SERIES):
        return True
    pairs = len({*zip(years, cells, strict=False)})
    # A running count has one year for each number, and yearly rows one number for each year.
    restarts = (pairs > len({*years}) or not profile[name].is_whole) and (
        pairs > len({*cells}) or pairs <= _MOST_PERIODS
    )
    is_period = headers.is_called(name, headers.PERIOD) and profile[name].distinct > 1
    return is_period and _mostly(cells, read_part) and restarts


def header_time(name: str) -> str:
    """Strip the year code that the World Bank adds to a header, as in 1990 [YR1990]."""
    return re.sub(r" ?\[YR\w+\]$", "", name)


def _numbered_steps(profile: ColumnProfile) -> list[str]:
    """Headers such as V2, V3 or d_1, d_2 beside a name for each row, as forecasting competitions have them."""
    if (first := next(iter(profile), None)) is None:
        return []
    steps = [name for name in profile.of_kind("number", "empty") if is_numbered_step(name)]
    is_named = profile[first].kind == "word" and profile[first].distinct == len(profile[first].sample)
    start = start_column(profile)
    is_so = len(steps) >= _FEWEST_STEPS and is_named and not guess_time(profile, [start] if start else [])
    return steps if is_so else []


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and str(FIRST_YEAR) <= cell <= str(LAST_YEAR) and cell.isdecimal()


def _mostly(cells: list[str], test: Callable[[str], object]) -> bool:
    return sum(bool(test(cell)) for cell in cells[:100]) > 0.8 * len(cells[:100])


def _is_bare_clock(profile: ColumnProfile, name: str, date: str) -> bool:
    """Whether the column holds clocks such as 9, 930 or 093000, for dates that repeat, beside other numbers."""
    if not headers.is_called(name, headers.CLOCK) or profile[date].distinct == len(profile[date].sample):
        return False
    cells = profile[name].sample
    width = max(map(len, cells))
    are_clocks = all(re.fullmatch(r"([01][0-9]|2[0-4])([0-5][0-9]){0,2}", c.zfill(width + width % 2)) for c in cells)
    is_round = profile[name].distinct == 24 if width <= 2 else any(cell.endswith("00") for cell in cells)
    return are_clocks and is_round and len(profile.of_kind("number")) > 1


def _is_saved_index(profile: ColumnProfile, name: str) -> bool:
    """The one column with no header, which pandas saves however the rows were sorted or filtered."""
    return name == "column 1" and profile[name].is_whole and sum(column.is_unnamed for column in profile.values()) == 1


def _close_of_bars(profile: ColumnProfile, numbers: list[str]) -> list[str]:
    """With no header, the fourth of open, high, low and close, as trading platforms export them."""
    bars = [profile[name] for name in numbers[:4]]
    if len(bars) < 4 or not all(bar.is_unnamed and bar.filled == 1 for bar in bars):
        return []
    opening, high, low, close = (pd.to_numeric(bar.sample, errors="coerce") for bar in bars)
    bounded = (low <= np.minimum(opening, close)) & (np.maximum(opening, close) <= high) & (high < 2 * low)
    return numbers[3:4] if bounded.all() and (close > opening).any() and (close < opening).any() else []


def _looks_like_steps(profile: ColumnProfile, name: str) -> bool:
    column = profile[name]
    if column.counts_rows:
        return True
    if not (column.is_whole and name == next(iter(profile)) and all(map(str.isdecimal, column.sample))):
        return False
    rising = all(int(a) < int(b) for a, b in pairwise(column.sample))
    is_epoch = all(re.fullmatch(r"1\d{9}(\d{3})?", cell) for cell in column.sample)
    return rising and (is_epoch or column.is_unnamed or headers.is_called(name, headers.ROW_NUMBER))


def _closes_by_ticker(numbers: list[str]) -> list[str]:
    """Columns such as "Close AAPL", "AAPL.Close" or "AAPL Adj Close"."""
    numbers = [name for name in numbers if not re.search(r"(?i)(^|[\W_])(pre|prev|previous|prior)[\W_]", name)]
    for words in ("adj close", "adjusted", "close"):
        if found := [name for name in numbers if f" {words} " in f" {re.sub('[._]', ' ', name.lower())} "]:
            return found
    return []

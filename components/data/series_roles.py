"""Which columns of a table hold the time, the series' names and the values."""

import re
from itertools import combinations, pairwise, takewhile

import numpy as np
import pandas as pd

from seqarena.components.data import headers
from seqarena.components.data.dates import is_date, month_number
from seqarena.components.data.numbers import is_number
from seqarena.components.data.survey import Survey
from seqarena.components.data.table import Table, listed
from seqarena.components.errors import InputError

_MOST_ID_CANDIDATES = 6
_MANY_REPEATS = 0.2


def guess_time(survey: Survey, taken: list[str]) -> list[str]:
    """One column, several that make up a time, or none."""
    free = [name for name, column in survey.items() if name not in taken and column.kind not in ("empty", "list")]
    free = [name for name in free if not headers.is_called(name, headers.SERIES[:1])]
    hour = headers.called([name for name in free if survey[name].is_whole], headers.HOUR)
    if dates := [name for name in free if survey[name].kind == "date"]:
        date = headers.called(dates, headers.TIME) or max(dates, key=lambda name: survey[name].distinct)
        clock = next((name for name in free if survey[name].kind == "clock"), hour)
        has_clock = any(":" in cell and not cell.endswith("00:00:00") for cell in survey[date].sample)
        return [date, clock] if clock and not has_clock and survey[clock].distinct > 1 else [date]
    if year := headers.called(free, headers.YEAR):
        parts = [headers.called(free, part) for part in (headers.MONTH, headers.DAY)]
        finer = [name for name in takewhile(bool, [*parts, hour]) if name]
        if not finer and (quarter := headers.called(free, headers.QUARTER)):
            finer = [quarter]
        if finer:
            return [year, *finer]
    if named := headers.called(free, headers.TIME):
        return [named]
    numbers = [name for name in free if survey[name].kind == "number"]
    if len(numbers) + len(taken) > 1 and numbers and _looks_like_steps(survey, numbers[0]):
        return numbers[:1]
    return []


def guess_ids(
    table: Table, survey: Survey, times: np.ndarray | None, time: list[str], targets: list[str], static: list[str]
) -> list[str]:
    """The fewest columns that leave one row for each series and time. `static` covariates are the last choice."""
    free = [name for name, column in survey.items() if name not in time + targets and not column.counts_rows]
    names = [name for name in free if survey[name].kind in ("word", "prose")]
    numbers = [name for name in free if survey[name].kind == "number"]
    if not targets and (spare := [name for name in numbers if name not in static]):  # one must be left for the values
        unnamed = [name for name in spare if not headers.is_called(name, headers.SERIES)] or spare
        numbers.remove(headers.called(spare, headers.VALUE) or max(unnamed, key=lambda name: survey[name].distinct))
    candidates = names + [name for name in numbers if survey[name].is_whole]
    named = [name for name in candidates if headers.is_called(name, headers.SERIES) or name.lower().endswith("_id")]
    candidates = sorted(dict.fromkeys(named + candidates), key=static.__contains__)[:_MOST_ID_CANDIDATES]
    codes = pd.DataFrame({name: pd.factorize(table.cells[name])[0] for name in candidates}, index=table.cells.index)
    candidates = [name for name in candidates if 0 < codes[name].max() < len(table) - 1]
    if times is None or not (repeats := pd.Series(times).duplicated().sum()):
        # Series that never overlap are told apart only by a header that says so.
        sure = headers.called(candidates, headers.SERIES if times is None else headers.SERIES[:1])
        return [sure] if sure and codes[sure].max() < len(table) / 2 else []
    if repeats < _MANY_REPEATS * len(table):
        # A few repeated times are likelier a mistake than a second series, unless a header says otherwise.
        candidates = [name for name in candidates if name in named]
    crowd = pd.Series(times).value_counts().max()
    candidates = [name for name in candidates if name in named or codes[name].max() < 3 * crowd]
    best: list[str] = []
    for size in (1, 2, 3):
        for ids in map(list, combinations(candidates, size)):
            left = codes[ids].assign(**{"": times}).duplicated().sum()
            if left == 0:
                return ids
            if left < repeats / 2:
                best, repeats = ids, left
        if repeats < _MANY_REPEATS * len(table) / 10:
            break  # more columns would hide a real repeat by accident
    return best


def guess_targets(survey: Survey, taken: list[str], *, long: bool) -> list[str]:
    """The column of values; or several, each a series of a wide table."""
    numbers = [name for name in survey.of_kind("number") if name not in taken]
    calendar = (*headers.YEAR, *headers.MONTH, *headers.QUARTER, *headers.DAY, *headers.HOUR)
    numbers = [n for n in numbers if not survey[n].is_bookkeeping and not headers.is_called(n, calendar)] or numbers
    has_prices = any(headers.is_called(name, headers.OTHER_PRICES) for name in numbers)
    vocabulary = [*headers.CLOSE, *(headers.LAST_PRICE if has_prices else ()), *headers.VALUE]
    if named := headers.called(numbers, vocabulary):
        return [named]
    if closes := _closes_by_ticker(numbers):
        return closes
    if not numbers:
        if named := headers.called([name for name in survey if name not in taken], vocabulary):
            return [named]  # reading it will say what is wrong with it
        raise InputError(
            f"Found no column of numbers to forecast among {listed(list(survey))}. "
            "Name it with --target; for text, give --task and --text-column."
        )
    if long and len(numbers) > 1:
        raise InputError(f"Any of {listed(numbers)} could be the values to forecast. Choose with --target.")
    return numbers


def time_headers(survey: Survey) -> list[str]:
    """The headers that are times, if each row is a series, or one year of a series."""
    months = [name for name in survey if month_number(name)]
    if len(months) == 12 and headers.called(survey, headers.YEAR):
        return months
    from_headers = [name for name in survey.of_kind("number", "empty") if _is_time_header(name)]
    return from_headers if len(from_headers) >= max(3, len(survey) / 2) and not survey.of_kind("date") else []


def _is_time_header(name: str) -> bool:
    return (len(name) == 4 and "1678" <= name <= "2261" and name.isdecimal()) or (not is_number(name) and is_date(name))


def _looks_like_steps(survey: Survey, name: str) -> bool:
    column = survey[name]
    if column.counts_rows:
        return True
    if not (column.is_whole and name == next(iter(survey)) and all(map(str.isdecimal, column.sample))):
        return False
    rising = all(int(a) < int(b) for a, b in pairwise(column.sample))
    is_epoch = all(re.fullmatch(r"1\d{9}(\d{3})?", cell) for cell in column.sample)
    return rising and (is_epoch or column.is_unnamed or headers.is_called(name, headers.ROW_NUMBER))


def _closes_by_ticker(numbers: list[str]) -> list[str]:
    """Columns such as "Close AAPL", "AAPL.Close" or "AAPL Adj Close"."""
    for words in ("adj close", "adjusted", "close"):
        if found := [name for name in numbers if f" {words} " in f" {re.sub('[._]', ' ', name.lower())} "]:
            return found
    return []

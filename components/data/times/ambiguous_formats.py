"""Times that only a whole column can explain: 2010.4 is a quarter beside 2011.1, and 202052 a week beside 202101.

Each rule rewrites the distinct cells of a column as `dates` or `period_labels` reads them, or gives None.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from seqarena.components.base.phrases import quoted
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.data.times.dates import is_date

_YEAR = r"((?:1[6-9]|2[01])\d\d)"
_FEWEST = 3
_MOST = 0.9  # the rest may be footnotes

Matches = Sequence[re.Match[str] | None]
Rule = tuple[Callable[[np.ndarray], list[str] | None], str]


def normalize_periods(cells: np.ndarray, diagnostics: Diagnostics) -> np.ndarray:
    rules: list[Rule] = [
        (_quarters, "a year and its quarter"),
        (_months, "a year and its month"),
        (_weeks, "a year and its week"),
    ]
    return _by_first_rule(cells, rules, diagnostics)


def normalize_dates(cells: np.ndarray, column: str, diagnostics: Diagnostics) -> np.ndarray:
    rules: list[Rule] = [(_intervals, "the start of its interval"), (_central_time, "North American time")]
    if headers.is_called(column, headers.DATE):
        rules.append((_unseparated, "a date with no separators"))
    return _by_first_rule(cells, rules, diagnostics)


def _by_first_rule(cells: np.ndarray, rules: list[Rule], diagnostics: Diagnostics) -> np.ndarray:
    for rule, meaning in rules:
        if (plain := rule(cells)) is not None:
            old, new = next((old, new) for old, new in zip(cells, plain, strict=True) if old != new)
            diagnostics.notes.append(f"Read {quoted(old)} as {quoted(new)} ({meaning}); --date-format changes that.")
            return np.array(plain, dtype=object)
    return cells


def _quarters(cells: np.ndarray) -> list[str] | None:
    found = _matches(rf"{_YEAR}([.,/-])([1-4])", cells)
    years, marks, quarters = ({match[group] for match in found if match} for group in (1, 2, 3))
    # 2020-1 to 2020-4 are months, unless 2021-1 follows.
    is_so = len(quarters) == 4 and (len(years) > 1 or marks <= {".", ","})
    return _expanded(found, r"\1Q\3", cells) if is_so else None


def _months(cells: np.ndarray) -> list[str] | None:
    """A spreadsheet takes 1871.10 for a number, and shows October as 1871.1."""
    found = _matches(rf"{_YEAR}[.,](0[1-9]|1[0-2]?)", cells)
    if not {"01", "1"} <= {match[2] for match in found if match}:
        return None
    return [f"{match[1]}-{match[2]:0<2}" if match else cell for match, cell in zip(found, cells, strict=True)]


def _weeks(cells: np.ndarray) -> list[str] | None:
    found = _matches(rf"{_YEAR}[-/]?(0[1-9]|[1-4]\d|5[0-3])", cells)
    years, weeks = ({int(match[group]) for match in found if match} for group in (1, 2))
    # Step numbers would not leap from 202052 to 202101.
    return _expanded(found, r"\1-W\2", cells) if len(years) > 1 and {1, 51, 52} <= weeks else None


def _intervals(cells: np.ndarray) -> list[str] | None:
    """In 09:00-10:00 the second clock could be a UTC offset, if it did not keep step with the first."""
    found = _matches(r"((?:.*[ T])?(\d\d?):(\d\d))[-–](\d\d?):(\d\d)", cells)
    minutes = {(60 * int(m[2]) + int(m[3]), 60 * int(m[4]) + int(m[5])) for m in found if m}
    is_so = len(minutes) >= _FEWEST and len({(end - start) % 1440 for start, end in minutes}) == 1
    return _expanded(found, r"\1", cells) if is_so else None


def _central_time(cells: np.ndarray) -> list[str] | None:
    """CST is China's time too, which has no summer."""
    ends = {match[1] for match in _matches(r".* (C[SD]T)", cells) if match}
    return [cell.replace("CST", "-06:00") for cell in cells] if len(ends) == 2 else None


def _unseparated(cells: np.ndarray) -> list[str] | None:
    """As 31012024, 240131 or 012024. A spreadsheet drops the zero of 01022024."""
    found = _matches(r"\d{5,8}", cells)
    numbers = [int(match[0]) for match in found if match]
    if not numbers or max(numbers) < 100_000 or max(numbers) - min(numbers) < len(numbers):  # serials, or steps
        return None
    width = 8 if max(numbers) >= 1_000_000 else 6
    digits = [f"{number:0{width}}" for number in numbers]
    if sum(is_date(text if width == 8 else f"{text[:4]}-{text[4:]}") for text in digits) >= _MOST * len(digits):
        return None  # 20240131 or 202401
    is_month_first = all(re.fullmatch(r"(0[1-9]|1[0-2])(19|20)\d\d", text) for text in digits)
    fields = r"\1/\2\3" if is_month_first else r"\1/\2/\3"
    plain = [re.sub(r"^(\d\d)(\d\d)(\d+)$", fields, cell.zfill(width) if cell else cell) for cell in cells]
    return plain if sum(map(is_date, plain)) == len(numbers) else None


def _matches(pattern: str, cells: np.ndarray) -> Matches:
    """Each cell's match, or nothing unless most have one."""
    fullmatch = re.compile(pattern, re.ASCII).fullmatch
    if not any(map(fullmatch, cells[:10])):
        return []
    found = list(map(fullmatch, cells))
    return found if sum(map(bool, found)) >= max(_FEWEST, _MOST * len(cells)) else []


def _expanded(found: Matches, template: str, cells: np.ndarray) -> list[str]:
    return [match.expand(template) if match else cell for match, cell in zip(found, cells, strict=True)]

"""Dates and times as people write them.

A cell is cut into its day and its clock, and only the distinct ones of each are parsed: the clocks here, and the days
by `days` and `day_order`.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from seqarena.components.base.unicode import normalized
from seqarena.components.data.calendars.opening_times import DAY, SECOND
from seqarena.components.data.tables.table import INVISIBLE, Diagnostics
from seqarena.components.data.times.days import day_readings, read_days
from seqarena.components.data.times.period_labels import is_period

_ZONES = {
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
    **{"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8},
}
_WEEKDAYS = (
    "montag dienstag mittwoch donnerstag freitag samstag sonntag mo di mi do fr sa so "
    "lundi mardi mercredi jeudi vendredi samedi dimanche lunes martes miércoles jueves viernes sábado domingo"
)
_USUAL = re.compile(r"[\d/.-]+([ T][\d:.+Z-]+)?", re.ASCII)
# What other locales and programs write around a date and a clock, and the same in the usual way.
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), plain)
    for pattern, plain in (
        (r"^(\S*\d\S{5,}(?: [\d:]{4,})?) (?:-|–|to|bis) \d\S{3,}(?: [\d:]{4,})?$", r"\1"),  # a period, by its start
        (rf"^({_WEEKDAYS.replace(' ', '|')})\.?,? (?=\d)", ""),
        (r"[ ,]*(星期|周|(?<=,))[一二三四五六日天]|\([月火水木金土日]\)", ""),
        (r"\s*上午\s*([\d:]+)", r" \1 am"),
        (r"\s*下午\s*([\d:]+)", r" \1 pm"),
        (r"(?<=\d) ?(uhr|\[[a-z_/]+\]|\([a-z ]+ time\)| [a-z]+/[a-z_]+)$", ""),
        (r"(?<= )(\d\d?)h(\d\d)$", r"\1:\2"),
        (r"^(.+ \d\d?) (\d\d:\d\d:\d\d(?: [a-z]+)?) (\d{4})$", r"\1 \3 \2"),  # as Unix's date prints
    )
]
_CLOCK_START = re.compile(r"(?:^|[\sT_,]+)(?=\d{1,2}(?::\d\d|\s?[AaPp][Mm]))|(?<=\d)T(?=\d\d)")
_CLOCK = re.compile(
    r"(\d{1,2})(?::?(\d\d)(?::?(\d\d)(?:[.,](\d{1,9}))?)?)?\s*(?:([ap])\.?m\.?)?"
    rf"\s*({'|'.join(_ZONES)})?\s*(?:([-+])(\d\d?)(?::?(\d\d))?)?",
    re.ASCII,
)
_LONGEST = 80


class ParsedTimes(NamedTuple):
    """Times as a wall clock showed them (NaT where unreadable), and their UTC offsets in seconds (NaN where none)."""

    local: np.ndarray
    offsets: np.ndarray


def is_date(cell: str) -> bool:
    """Whether `cell` is a date in some order of its parts, or a period. Numbers may be too: ask that first."""
    if len(cell) > _LONGEST:
        return False
    day, clock = _cut(cell)
    return (bool(day_readings(day)) and _clock(clock) is not None) or is_period(cell)


def is_clock(cell: str) -> bool:
    """Whether `cell` is a time of day with no date."""
    day, clock = _cut(cell)
    return not day and bool(clock) and _clock(clock) is not None


def read_dates(cells: np.ndarray, column: str, order: str | None, diagnostics: Diagnostics) -> ParsedTimes:
    """Read distinct strings. `order` is "dmy", "mdy" or "ymd", or None to decide it."""
    parts = np.array([_cut(cell) for cell in cells], dtype=object).reshape(-1, 2)
    day_codes, days = pd.factorize(parts[:, 0])
    clock_codes, clocks = pd.factorize(parts[:, 1])
    dates = read_days(list(days), column, order, diagnostics)[day_codes].astype("datetime64[ns]")
    read = [_clock(clock) for clock in clocks]
    since_midnight = np.array([clock[0] if clock else "NaT" for clock in read], dtype="timedelta64[ns]")
    offsets = np.array([clock[1] if clock else np.nan for clock in read], dtype=np.float64)
    return ParsedTimes(dates + since_midnight[clock_codes], offsets[clock_codes])


def _cut(cell: str) -> tuple[str, str]:
    cell = cell[:_LONGEST]
    if not _USUAL.fullmatch(cell):
        cell = normalized("NFKC", cell).translate(INVISIBLE)
        for pattern, plain in _REWRITES:
            cell = pattern.sub(plain, cell)
    match = _CLOCK_START.search(cell)
    return (cell[: match.start()], cell[match.end() :]) if match else (cell, "")


def _clock(text: str) -> tuple[int, float] | None:
    """Nanoseconds since midnight, and the UTC offset in seconds."""
    if not text:
        return 0, np.nan
    if not (match := _CLOCK.fullmatch(text.lower())):
        return None
    hours, minutes, seconds = (int(match[group] or 0) for group in (1, 2, 3))
    fraction, half, zone, sign, offset_hours, offset_minutes = match.groups()[3:]
    if half and hours <= 12:
        hours = hours % 12 + 12 * (half == "p")
    elapsed = (hours * 3600 + minutes * 60 + seconds) * SECOND + int((fraction or "").ljust(9, "0"))
    if elapsed > DAY or max(minutes, seconds) > 59:
        return None
    if sign:
        return elapsed, int(f"{sign}1") * (int(offset_hours) * 3600 + int(offset_minutes or 0) * 60)
    return elapsed, _ZONES[zone] * 3600 if zone else np.nan

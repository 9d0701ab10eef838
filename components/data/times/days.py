"""Parse days. The order of day, month and year, and the century of short years, are decided from a whole column.

pandas and dateutil decide them cell by cell, or from the first cell, and so misread 01/02/2015 without a word.
"""

import re
from datetime import date
from typing import NamedTuple

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import quoted
from seqarena.components.data.calendars.calendar import FIRST_YEAR, LAST_YEAR
from seqarena.components.data.tables.table import Diagnostics

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

_MONTH_NAMES = (
    "january jan januar jänner janvier janv enero ene janeiro gennaio gen januari",
    "february feb februar février févr febrero fevereiro fev febbraio februari",
    "march mar märz mär mrz mars marzo março maart mrt",
    "april apr avril avr abril abr aprile",
    "may mai mayo maio maggio mag mei",
    "june jun juni juin junio junho giugno giu",
    "july jul juli juillet juil julio julho luglio lug",
    "august aug août agosto ago augustus",
    "september sep sept septembre septiembre setembro set settembre",
    "october oct oktober okt octobre octubre outubro out ottobre ott",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre déc diciembre dic dezembro dicembre",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_FILLER = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?|st|nd|rd|th|er|of|de|at|m|月份|[年月日号년월일]"
)
_LATEST_SHORT_YEAR = 2039
_NOT_A_TIME = np.datetime64("NaT", "D")


class Day(NamedTuple):
    year: int
    month: int
    day: int


def month_number(cell: str) -> int | None:
    return _MONTHS.get(cell.casefold().rstrip("."))


def day_readings(text: str) -> dict[str, Day]:
    """The day that `text` names under each order that makes it one. A short year is left below 100."""
    text = text.casefold().strip("' ")
    if re.fullmatch(r"\d{4}-?w\d\d(-?\d)?|\d{8}", text):
        try:
            return dict.fromkeys(ORDERS, Day(*date.fromisoformat(text.upper()).timetuple()[:3]))
        except ValueError:
            return {}
    if re.search(r"[^\w\s./,'’-]|^-", text):
        return {}
    fields = [field for field in re.findall(r"\d+|[^\W\d_]+", text) if not _FILLER.fullmatch(field)]
    if len(fields) == 1 and text.endswith("年"):
        fields.append("1")
    if len(fields) not in (2, 3):
        return {}
    readings = {order: day for order in ORDERS if (day := _reading(fields, order))}
    # These spellings hold whatever the order of the rest of the column.
    if len(readings) == 1 and (len(fields[0]) == 4 or not all(map(str.isdecimal, fields))):
        (day,) = readings.values()
        return dict.fromkeys(ORDERS, day) if day.year > 31 else readings
    return readings


def _reading(fields: list[str], order: str) -> Day | None:
    parts = dict(zip(order if len(fields) == 3 else order.replace("d", ""), fields, strict=True))
    year, month, day = parts["y"], parts["m"], parts.get("d", "1")
    if not (year.isdecimal() and len(year) in (2, 4) and day.isdecimal() and len(day) <= 2):
        return None
    reading = Day(int(year), int(month) if month.isdecimal() and len(month) <= 2 else _MONTHS.get(month, 0), int(day))
    try:
        date(reading.year + 2000 * (len(year) == 2), reading.month, reading.day)
    except ValueError:
        return None
    return reading if len(year) == 2 or reading.year >= 1000 else None


def read_days(texts: list[str], column: str, order: str | None, diagnostics: Diagnostics) -> np.ndarray:
    """Each text as a datetime64[D], or NaT. With no `order`, the one that was decided is noted."""
    readings = [day_readings(text) for text in texts]
    _check_not_half_converted(texts, readings, column)
    candidates = {name: _as_dates([reading.get(name) for reading in readings]) for name in ORDERS}
    chosen = order or _decide_order(candidates, texts, column)
    dates = candidates[chosen]
    years = dates.astype("datetime64[Y]").astype(np.int64) + 1970
    if (outside := ~np.isnat(dates) & ((years < FIRST_YEAR) | (years > LAST_YEAR))).any():
        raise InputError(
            f"The time {quoted(texts[outside.argmax()])} in '{column}' is outside the years {FIRST_YEAR} to "
            f"{LAST_YEAR}. Mend it, or number the rows with --date-format steps."
        )
    for text, reading, day in zip(texts, readings, dates, strict=True):
        if order is None and chosen in reading and (len(set(reading.values())) > 1 or reading[chosen].year < 100):
            _check_year_is_there(texts, dates, column)
            diagnostics.notes.append(f"Read {quoted(text)} as {day} ({ORDERS[chosen]}); --date-format changes that.")
            break
    return dates


def full_years(years: np.ndarray) -> np.ndarray:
    """Expand two-digit years, taking the series to end where the longest gap between them, modulo 100, begins."""
    if len(short := np.unique(years[years < 100])) == 0:
        return years
    last = short[np.diff(short, append=short[0] + 100).argmax()]
    end = _LATEST_SHORT_YEAR - (_LATEST_SHORT_YEAR - last) % 100
    return np.where(years < 100, end - (last - years) % 100, years)


def _as_dates(days: list[Day | None]) -> np.ndarray:
    year, month, day = np.array([day for day in days if day], dtype=np.int64).reshape(-1, 3).T
    months = ((full_years(year) - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = np.full(len(days), _NOT_A_TIME)
    dates[np.array([day is not None for day in days], dtype=bool)] = months.astype("datetime64[D]") + (day - 1)
    return dates


def _decide_order(candidates: dict[str, np.ndarray], texts: list[str], column: str) -> str:
    valid = {order: ~np.isnat(dates) for order, dates in candidates.items()}
    day_first, month_first = valid["dmy"] & ~valid["mdy"], valid["mdy"] & ~valid["dmy"]
    most = max(mask.sum() for mask in valid.values())
    if day_first.any() and month_first.any() and valid["ymd"].sum() < most:
        raise InputError(
            f"The column '{column}' mixes day-first dates, such as {quoted(texts[day_first.argmax()])}, with "
            f"month-first ones, such as {quoted(texts[month_first.argmax()])}. Write them all one way."
        )
    # Of the orders that read nearly every date, one that alone gives a regular calendar is the right one.
    density = {order: _density(candidates[order][mask]) for order, mask in valid.items() if mask.sum() >= 0.9 * most}
    best = max(density.values())
    orders = [order for order in density if best < 0.6 or density[order] > best / 1.5]
    most = max(valid[order].sum() for order in orders)
    first, *others = (order for order in orders if valid[order].sum() == most)
    if first != "dmy" or "mdy" not in others:
        return first  # a short year comes last unless the calendar says otherwise
    differing = np.flatnonzero(valid["dmy"] & (candidates["dmy"] != candidates["mdy"]))
    if len(differing) == 0 or re.match(r"\d+\.\d+\.\d", texts[differing[0]]):
        return "dmy"  # nobody writes month first with points
    place = differing[0]
    raise InputError(
        f"In the column '{column}', {quoted(texts[place])} may be {candidates['dmy'][place]} or "
        f"{candidates['mdy'][place]}, and no other date settles it. Give --date-format dmy or --date-format mdy."
    )


def _density(dates: np.ndarray) -> float:
    """The share of a regular calendar, in days or months, that the dates fill."""
    days = np.unique(dates)
    if len(days) < 3:
        return 0.0
    months = np.unique(days.astype("datetime64[M]"))
    gaps = np.diff(months if len(months) == len(days) else days).astype(np.int64)
    return float(len(gaps) * np.gcd.reduce(gaps) / gaps.sum())


def _check_not_half_converted(texts: list[str], readings: list[dict[str, Day]], column: str) -> None:
    """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
    converted: list[str] = []
    left: list[str] = []
    for text, reading in zip(texts, readings, strict=True):
        if reading:
            is_iso = re.match(r"\d{4}-", text) is not None
            if is_iso != (next(iter(reading.values())).day <= 12):
                return
            (converted if is_iso else left).append(text)
    if min(len(converted), len(left)) >= 3:
        raise InputError(
            f"In the column '{column}', days up to the 12th are written like {quoted(converted[0])} and later ones "
            f"like {quoted(left[0])}. A spreadsheet has probably swapped day and month in the former. "
            "Use the file from before it was opened there, or write all the dates one way."
        )


def _check_year_is_there(texts: list[str], dates: np.ndarray, column: str) -> None:
    """30-Jan, 31-Jan, 01-Feb can be read as months of the years '30, '31 and '01, but are not."""
    months = dates[~np.isnat(dates)].astype("datetime64[M]").astype(np.int64)
    two_fields = all(len(re.findall(r"\d+|[^\W\d_]+", text)) == 2 for text in texts[:5])
    if two_fields and len(np.unique(months % 12)) > 1 and np.median(np.abs(np.diff(months))) == 12:
        raise InputError(
            f"The dates in '{column}', such as {quoted(texts[0])}, seem to have no year. "
            "Add it, or number the rows with --date-format steps."
        )

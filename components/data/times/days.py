"""The days that one piece of text could name, in each order of its parts."""

import re
from datetime import date
from typing import NamedTuple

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

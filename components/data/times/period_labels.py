"""Labels that name a year or a part of one, such as 2018 Q1, Apr FY21, 2020/21, 2014-W53 and 001.2020."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, NamedTuple

from seqarena.components.base.unicode import normalized
from seqarena.components.data.times.days import month_number

Unit = Literal["year", "half", "quarter", "month", "period", "week"]
"""From the coarsest to the finest. How long a numbered period is, only the whole column can tell."""

_UNIT_WORDS: dict[Unit, str] = {
    "year": "a annual total year yearly avg average mean",
    "half": "h s half",
    "quarter": "q fq t qtr quarter quartal trimestre 季度",
    "month": "m month 月 月份",
    "period": "p fp per period",
    "week": "w fw wk week kw semaine semana 周",
}
_UNITS = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}
_HIGHEST: dict[Unit, int] = {"year": 1, "half": 2, "quarter": 4, "month": 12, "period": 99, "week": 54}
_HIGHEST_BARE = 16  # twelve periods, and four for closing the books

_YEAR = r"(?P<fiscal>(?:fy|fiscal(?: year)?) ?)?'?(?P<year>(?:1[6-9]|2[0-2])\d\d|\d\d)"
_SPAN = r"(?: ?[-/–] ?(?P<next>\d{4}|\d\d))?"
_PART = re.compile(r"第?([a-z]*?)\W*(\d{1,3}|[一二三四])(?:st|nd|rd|th|er|e|ème|o)?\W*([^\W\d_]*)")
_LAYOUTS = {
    spans: (
        re.compile(rf"{year}(?:年|[\W_]*)(?P<part>.*)"),
        re.compile(rf"(?P<part>.+?)(?:[\W_]+|(?<=[a-z])|(?<=q\d)(?=\d{{4}})|(?=fy)){year}"),
    )
    for spans, year in ((True, _YEAR + _SPAN), (False, _YEAR + "(?P<next>)"))
}
_LONGEST = 40


class Part(NamedTuple):
    unit: Unit | None
    """None for a bare number."""
    number: int
    is_named: bool = False
    """Whether it is a month's name, which stands for the same month whenever the year starts."""


class Label(NamedTuple):
    year: int
    """The first, where two are named. A short year is left below 100."""
    unit: Unit
    number: int
    is_named: bool
    is_fiscal: bool
    spans: bool
    """Whether it names both calendar years, as 2020/21 does."""


def read_part(text: str) -> Part | None:
    """A part of a year with no year: Apr, Q1, M13, 7. The figure for the whole year has the unit `year`."""
    text = text.casefold()
    if month := month_number(text):
        return Part("month", month, is_named=True)
    if not text or all(_UNITS.get(word) == "year" for word in text.split()):
        return Part("year", 1)
    if not (match := _PART.fullmatch(text)) or (match[1] and match[3]):
        return None
    word, number = match[1] or match[3], int(match[2] if match[2].isdecimal() else unicodedata.numeric(match[2]))
    if not word:
        return Part(None, number)
    if (unit := _UNITS.get(word)) is None:
        return None
    if unit in ("half", "quarter", "month") and number == _HIGHEST[unit] + 1:
        return Part("year", 1)  # statistical offices number the annual figure so: M13, Q05, S03
    return Part(unit, number) if (unit not in ("period", "week")) <= number <= _HIGHEST[unit] else None


def read_labels(cells: Sequence[str], bare: Unit = "month") -> list[Label | None]:
    """Each distinct cell's label. `bare` is the unit of a number that has no letter.

    2003-04 is a year that spans two only if every such cell of the column is.
    """
    labels = [_label(cell, bare, spans=True) for cell in cells]
    plain = [_label(cell, bare, spans=False) for cell in cells]
    spanning = sum(bool(label and label.spans) for label in labels)
    lost = any(other and not label for label, other in zip(labels, plain, strict=True))
    is_doubtful = spanning < 3 and all(map(bool, plain))
    return plain if lost or is_doubtful else labels


def is_period(cell: str) -> bool:
    """Whether `cell` is plainly a period. A bare year is not, since it may be any number."""
    label = _label(cell, "month", spans=True) or _label(cell, "month", spans=False)
    return label is not None and (label.unit != "year" or label.is_fiscal)


def _label(cell: str, bare: Unit, *, spans: bool) -> Label | None:
    if len(cell) > _LONGEST:
        return None
    text = normalized("NFKC", cell).casefold().strip("' ").removesuffix(" 00:00:00").removesuffix(" 00:00")
    for layout in _LAYOUTS[spans]:
        if not (match := layout.fullmatch(text)) or (part := read_part(match["part"])) is None:
            continue
        year, following, is_fiscal = int(match["year"]), match["next"], bool(match["fiscal"])
        if following and int(following) % 100 != (year + 1) % 100:
            continue
        if year < 100 and not is_fiscal and not (part.unit == "quarter" and "q" in text):
            continue  # P1-20 is likelier a product, and Jan-20 may be a day
        if part.unit is None and not _is_numbered(text, match, part.number, bare):
            continue
        unit = part.unit or ("period" if is_fiscal and bare == "month" else bare)
        if unit == "month" and part.number > _HIGHEST[unit]:
            unit, part = "year", Part("year", 1)
        return Label(year, unit, part.number, part.is_named, is_fiscal or bool(following), bool(following))
    return None


def _is_numbered(text: str, match: re.Match[str], number: int, bare: Unit) -> bool:
    """Whether a bare number counts a part of the year, unlike those of the day 2003-04-05 or the amount 2020.5."""
    highest = {"week": _HIGHEST["week"], "period": _HIGHEST_BARE}.get(bare, _HIGHEST["month"] + 1)
    is_one_number = re.fullmatch(r"\d{4}[.,]?\d", text) is not None
    return (
        match["part"].isdecimal() and not match["next"] and not is_one_number and (bare == "month") <= number <= highest
    )

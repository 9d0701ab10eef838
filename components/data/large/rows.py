"""The rows of a large delimited file. Its quoting is decided by a pass over all of it."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.delimited.parsing import (
    Row,
    parse_lines,
    split_rows,
    without_escapes,
    without_marks,
    without_trailing_spaces,
)
from seqarena.components.data.large.text import LargeText
from seqarena.components.data.tables.limits import MAX_FIELD_CHARACTERS
from seqarena.components.data.tables.table import Diagnostics

_Quoting = Literal["strict", "escaped", "lenient", "none"]


def find_delimiter(sample: str, given: str | None, diagnostics: Diagnostics) -> str:
    try:
        grid = split_rows(sample, given, said := Diagnostics())
    except InputError:  # the sample may end inside a field; a real fault is met again, and reported, in the file
        grid = split_rows(re.sub(r'"[^"]*"|"', "x", sample), given, said := Diagnostics())
    diagnostics.notes += [note for note in said.notes if "--delimiter" in note]
    return str(grid.delimiter)


def read_rows(text: LargeText, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Yield the number of each row's first line, and the row."""
    for line, row in _parsed(text, delimiter, _quoting(text, delimiter)):
        is_hint = line == 1 and re.fullmatch(r"(?i)sep=.\W*", delimiter.join(row))  # a line for Excel
        yield line, () if is_hint else row


def _quoting(text: LargeText, delimiter: str) -> _Quoting:
    """The first kind of quoting that parses the whole file, in the order that `split_rows` tries them."""
    widths, lines, escapes = set(), 0, False
    for line in text.each_line():
        lines, escapes = lines + 1, escapes or '\\"' in line
        widths.add(line.count(delimiter) if line.strip() else None)
    is_even, tabs = len(widths - {None}) == 1, delimiter == "\t"
    try:
        rows = sum(1 for _ in _parsed(text, delimiter, "strict"))
        if rows == lines or not (tabs and is_even):
            return "strict"
    except InputError:
        if escapes and not tabs:
            return "escaped"
        if not tabs and sum(1 for _ in _parsed(text, delimiter, "lenient")) == lines + 1:
            return "lenient"
        if not is_even:
            raise
    return "none"


def _parsed(text: LargeText, delimiter: str, quoting: _Quoting) -> Iterator[tuple[int, Row]]:
    lines: Iterator[str] = map(without_marks, text.each_line())
    if quoting == "lenient":
        lines = chain(lines, ["\n"])  # an unclosed quote swallows this line, which the row count reveals
    if quoting == "escaped":
        lines = map(without_escapes, lines)
    if delimiter == " ":
        lines = map(without_trailing_spaces, lines)
    rows = parse_lines(
        lines,
        delimiter,
        strict=quoting in ("strict", "escaped"),
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
    )
    line = 1
    try:
        for row, last in rows:
            yield line, row
            line = last + 1
    except csv.Error:
        raise InputError(
            f"A quote on line {line} is not closed where its field ends, or the field is over the limit of "
            f'{MAX_FIELD_CHARACTERS:,} characters. Close it, and write a quote in a field as "".'
        ) from None

"""Split delimited text into rows of fields, detecting the delimiter and the kind of quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, tee
from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.lines import each_line
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import MAX_COLUMNS, MAX_FIELD_CHARACTERS, check_shape
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.data.times.dates import is_date
from seqarena.components.data.values.numbers import is_missing, is_number

Row = tuple[str, ...]

# A comma is last because it is the likeliest to be part of the data.
_DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ONE_COLUMN = "\x1f"
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**20


class RowWithRawText(tuple[str, ...]):
    """A row in which a space follows a delimiter, as it does a comma in prose. It keeps its `text` as written."""

    text: str


@dataclass(frozen=True)
class Grid:
    """Rows as they stand in a file or a sheet, titles and blank ones too, and the line on which each starts."""

    rows: list[Row]
    lines: list[int]
    delimiter: str | None = None


def split_rows(text: str, delimiter: str | None, diagnostics: Diagnostics) -> Grid:
    """Parse `text`, whose line ends must be "\\n". The delimiter is guessed if it is None."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    check_shape(text.count("\n"), 1)
    text = without_marks(text)
    if hint := re.match(r'"?sep=(.)"?[^\w\n]*(?=\n)', text, re.IGNORECASE):  # a line for Excel
        delimiter, text = delimiter or hint[1], text[hint.end() :]
    if delimiter is None:
        delimiter = _guess_delimiter(text[:_SAMPLE_CHARACTERS])
        if delimiter not in (",", _ONE_COLUMN):
            name = _DELIMITERS.get(delimiter, "spaces")
            diagnostics.notes.append(f"Split the fields at {name}; --delimiter changes that.")
    if delimiter == " ":
        text = without_trailing_spaces(text)
    if text.count(delimiter) > MAX_COLUMNS:
        for line in each_line(text):
            if len(line) > MAX_COLUMNS and '"' not in line:
                check_shape(1, line.count(delimiter))
    return _parse_any_quoting(text, delimiter, diagnostics)


def without_marks(text: str) -> str:
    """Remove the byte order marks of concatenated files, and the = in ="007" that stops a spreadsheet's conversion."""
    text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
    return re.sub(r'(?m)(?<![^,;\t\n])=("[^"\n]*")(?=[,;\t]|$)', r"\1", text) if '="' in text else text


def without_trailing_spaces(text: str) -> str:
    """Strip trailing spaces, which would add an empty field when the delimiter is a space."""
    return re.sub("(?m)(?<! ) +$", "", text)


def without_escapes(text: str) -> str:
    """Rewrite backslash-escaped quotes as the doubled quotes that `csv` reads."""
    return re.sub(r'\\([\\"])', lambda match: match[1].replace('"', '""'), text)


def parse_lines(lines: Iterable[str], delimiter: str, **dialect: Any) -> Iterator[tuple[Row, int]]:
    """Each row's fields without outer spaces, and the number of its last line. Raises `csv.Error`."""
    (lines, written), spaced, done = tee(lines), f"{delimiter} ", 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)
    for fields in reader:
        row, text, done = tuple(map(str.strip, fields)), next(written), done + 1
        if done < reader.line_num:
            text, done = text + "".join(islice(written, reader.line_num - done)), reader.line_num
        if len(row) > 2 and spaced in text and text.count(spaced) > "\n".join(fields).count(spaced):
            row = RowWithRawText(row)
            row.text = text
        yield row, done


class _QuotingError(InputError):
    pass


def _parse(text: str, delimiter: str, **dialect: Any) -> Grid:
    rows, lines, line = [], [], 1
    try:
        for row, last in parse_lines(each_line(text), delimiter, **dialect):
            rows.append(row)
            lines.append(line)
            line = last + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"A field on line {line} is over the limit of {MAX_FIELD_CHARACTERS:,} characters, "
                "or a quote that opens there never closes."
            ) from None
        raise _QuotingError(
            f'A quote on line {line} is not closed where its field ends. Close it, and write a quote in a field as "".'
        ) from None
    return Grid(rows, lines, delimiter)


def _parse_any_quoting(text: str, delimiter: str, diagnostics: Diagnostics) -> Grid:
    line_count = text.count("\n") + (not text.endswith("\n"))
    try:
        grid = _parse(text, delimiter, strict=True)
        # Tab-separated files are often unquoted, and two stray quotes would swallow the lines between them.
        if len(grid.rows) == line_count or delimiter != "\t" or not _is_even(text, delimiter):
            return grid
    except _QuotingError as refusal:
        if '\\"' in text and delimiter != "\t":
            diagnostics.notes.append('Read \\" inside quotes as a quote.')
            return _parse(without_escapes(text), delimiter, strict=True)
        # Text after a closing quote is harmless as long as no field runs on into the next line.
        if delimiter != "\t" and len((grid := _parse(f"{text}\n\n", delimiter)).rows) == text.count("\n") + 2:
            return grid
        if not _is_even(text, delimiter):
            raise InputError(str(refusal)) from None
    diagnostics.notes.append("The quotes do not pair up, so they are read as ordinary characters.")
    return _parse(text, delimiter, quoting=csv.QUOTE_NONE)


def _is_even(text: str, delimiter: str) -> bool:
    """Whether every line has the same number of fields when quotes mean nothing."""
    return len({line.count(delimiter) for line in each_line(text) if line.strip()}) == 1


def _guess_delimiter(text: str) -> str:
    lines = [line.strip() for line in islice(each_line(text), _SAMPLE_ROWS) if line.strip()]
    # One column of 12,5 or of "Jan 3, 2023", under its header; or of text under a header that says so.
    if len(lines) > 1 and not any(mark in lines[0] for mark in _DELIMITERS):
        unquoted = [line.strip('"') for line in lines[1:]]
        if headers.is_called(lines[0], headers.TEXT) and not headers.is_known(re.split("[,;\t|]", lines[1])[0]):
            return _ONE_COLUMN
        if all(is_number(line) or is_missing(line) for line in unquoted) and not re.search(r"\d \d{3}", lines[-1]):
            return _ONE_COLUMN
    shares = {delimiter: _evenness(text, delimiter) for delimiter in _DELIMITERS}
    best = max(shares, key=shares.__getitem__)
    if shares[best] > 0.5 or (shares[best] > 0 and best in lines[0]):
        return best
    body = lines[1:]
    if body and all(" " in line and not is_date(line) and not is_number(line) for line in body):
        fields = [field for line in body for field in line.split()]
        if sum(is_number(field) or is_date(field) for field in fields) > 0.6 * len(fields):
            return " "
    return best if shares[best] > 0.3 and len(lines) < 20 and not any(map(_has_spaced_comma, lines)) else _ONE_COLUMN


def _has_spaced_comma(line: str) -> bool:
    return re.search(r"[^\W\d], [^\W\d]", line) is not None


def _evenness(text: str, delimiter: str) -> float:
    """The share of rows that have the usual number of fields, if that is more than one."""
    if delimiter == "\t" and _is_even(text, delimiter):
        text = text.replace('"', "")
    rows = islice(csv.reader(each_line(text), delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS)
    widths = [len(row) for row in rows if any(field.strip() for field in row)]
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0.0
    # Ragged rows still count as evidence for the delimiter, with less weight.
    return (3 * max(split.values()) + split.total()) / (4 * len(widths))

"""Split delimited text into rows of fields, detecting the delimiter and the kind of quoting."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import Any, Literal

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.streams.text import Lines, TextFile, each_line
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
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[^\w\n]*(?=\n)', re.IGNORECASE)


class RowWithRawText(tuple[str, ...]):
    """A row in which a space follows a delimiter, as it does a comma in prose. It keeps its `text` as written."""

    text: str


@dataclass(frozen=True)
class Grid:
    """Rows as they stand in a file or a sheet, titles and blank ones too, and the line on which each starts."""

    rows: list[Row]
    lines: list[int]
    delimiter: str | None = None
    continues: bool = False
    """Whether the file goes on below, so that the last rows are no footer."""


@dataclass(frozen=True)
class Dialect:
    """How a file's fields are separated and quoted. It is decided once, for all of the file."""

    delimiter: str
    quoting: Literal["plain", "strict", "escaped", "lenient", "none"] = "strict"
    """`strict` is RFC 4180, and `plain` is too, with no line end in a field. `escaped` has \\" for a quote, and
    `lenient` has text after a closing quote. With `none`, a quote is an ordinary character."""

    def cleaned(self, lines: Lines) -> str:
        """The text as a CSV parser should see it, with every line in its place."""
        text = lines.text.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # the marks of concatenated files
        if '="' in text:  # ="007" stops a spreadsheet's conversion
            text = re.sub(r'(?m)(?<![^,;\t\n])=("[^"\n]*")(?=[,;\t]|$)', r"\1", text)
        if lines.first == 1 and (hint := _EXCEL_HINT.match(text)):
            text = text[hint.end() :]
        if self.delimiter == " ":  # a trailing space would add an empty field
            text = re.sub("(?m)(?<! ) +$", "", text)
        if self.quoting == "escaped":
            text = re.sub(r'\\([\\"])', lambda match: match[1].replace('"', '""'), text)
        return text

    def each_line(self, chunks: Iterable[Lines]) -> Iterator[str]:
        return chain.from_iterable(each_line(self.cleaned(chunk)) for chunk in chunks)

    def rows(self, lines: Iterable[str], first: int = 1) -> Iterator[tuple[int, Row]]:
        """Yield the number of each row's first line, and its fields without outer spaces."""
        (lines, written), spaced, done = tee(lines), f"{self.delimiter} ", 0
        for fields, last in self.fields(lines, first):
            row, text = tuple(map(str.strip, fields)), next(written)
            if last > done + 1:
                text += "".join(islice(written, last - done - 1))
            if len(row) > 2 and spaced in text and text.count(spaced) > "\n".join(fields).count(spaced):
                row = RowWithRawText(row)
                row.text = text
            yield first + done, row
            done = last

    def fields(self, lines: Iterable[str], first: int = 1) -> Iterator[tuple[list[str], int]]:
        """Yield each row's fields as written, and how many of `lines` have been read by then."""
        quoting: Any = csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL
        is_strict, done = self.quoting != "lenient", 0
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, quoting=quoting, strict=is_strict)
        try:
            for fields in reader:
                yield fields, (done := reader.line_num)
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"A field on line {first + done} is over the limit of {MAX_FIELD_CHARACTERS:,} characters, "
                    "or a quote that opens there never closes."
                ) from None
            raise _QuotingError(
                f"A quote on line {first + done} is not closed where its field ends. "
                'Close it, and write a quote in a field as "".'
            ) from None

    def last_row_end(self, text: str) -> int:
        """The offset after the last whole row of `text`, or 0 if it has only blank rows."""
        if not text.strip(f"{self.delimiter} \n"):
            return 0
        if self.quoting not in ("strict", "escaped"):
            return len(text)
        lines = 0
        with suppress(_QuotingError):  # the text ends inside a field
            for _, last in self.fields(self.each_line([Lines(text)])):
                lines = last
        return sum(map(len, islice(each_line(text), lines)))


class _QuotingError(InputError):
    pass


def detect_dialect(text: TextFile, delimiter: str | None, diagnostics: Diagnostics) -> Dialect:
    """Guess the delimiter from the file's start, unless it is given, and the quoting from a pass over all of it."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    start = next(text.blocks()).text[:_SAMPLE_CHARACTERS]
    if hint := _EXCEL_HINT.match(start):
        delimiter = delimiter or hint[1]
    if delimiter is None:
        delimiter = _guess_delimiter(Dialect(",").cleaned(Lines(start)))
        if delimiter not in (",", _ONE_COLUMN):
            name = _DELIMITERS.get(delimiter, "spaces")
            diagnostics.notes.append(f"Split the fields at {name}; --delimiter changes that.")
    mark, is_plain = re.escape(delimiter), True
    quoted_field = re.compile(rf'"(?<![^{mark}\n]")[^"\n]*(?:""[^"\n]*)*"(?![^{mark}\n])')
    for block in text.blocks():
        content = Dialect(delimiter).cleaned(block)
        check_shape(0 if text.is_divided else block.first + content.count("\n") - 1, 1)
        for line in _long_lines(content):
            check_shape(1, 0 if '"' in line else line.count(delimiter))
        is_plain = is_plain and ('"' not in content or '"' not in quoted_field.sub("", content))
    return Dialect(delimiter, "plain") if is_plain else _first_quoting_that_fits(text, delimiter, diagnostics)


def _first_quoting_that_fits(text: TextFile, delimiter: str, diagnostics: Diagnostics) -> Dialect:
    def has_a_row_on_each_line(dialect: Dialect) -> bool:
        lines = chain(dialect.each_line(text.blocks()), ["\n"])  # a quote that never closes swallows this last one
        return {last - place for place, (_, last) in enumerate(dialect.fields(lines))} == {1}

    strict, has_tabs = Dialect(delimiter), delimiter == "\t"
    try:
        # Tab-separated files are often unquoted, and two stray quotes would swallow the lines between them.
        if has_a_row_on_each_line(strict) or not (has_tabs and _is_even(strict.each_line(text.blocks()), delimiter)):
            return strict
    except _QuotingError:
        if not has_tabs and any('\\"' in block.text for block in text.blocks()):
            diagnostics.notes.append('Read \\" inside quotes as a quote.')
            has_a_row_on_each_line(escaped := Dialect(delimiter, "escaped"))  # raises if this does not fit either
            return escaped
        # Text after a closing quote is harmless as long as no field runs on into the next line.
        if not has_tabs and has_a_row_on_each_line(lenient := Dialect(delimiter, "lenient")):
            return lenient
        if not _is_even(strict.each_line(text.blocks()), delimiter):
            raise
    diagnostics.notes.append("The quotes do not pair up, so they are read as ordinary characters.")
    return Dialect(delimiter, "none")


def _long_lines(text: str) -> Iterator[str]:
    """The lines that could hold too many columns. They are found by probing, as visiting every line is slow."""
    end = 0
    while (probe := end + MAX_COLUMNS) < len(text):
        start, end = text.rfind("\n", 0, probe) + 1, text.find("\n", probe) + 1 or len(text)
        yield text[start:end]


def _is_even(lines: Iterable[str], delimiter: str) -> bool:
    """Whether every line has the same number of fields when quotes mean nothing."""
    return len({line.count(delimiter) for line in lines if line.strip()}) == 1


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
    has_spaced_comma = any(re.search(r"[^\W\d], [^\W\d]", line) for line in lines)
    return best if shares[best] > 0.3 and len(lines) < 20 and not has_spaced_comma else _ONE_COLUMN


def _evenness(text: str, delimiter: str) -> float:
    """The share of rows that have the usual number of fields, if that is more than one."""
    if delimiter == "\t" and _is_even(each_line(text), delimiter):
        text = text.replace('"', "")
    rows = islice(csv.reader(each_line(text), delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS)
    widths = [len(row) for row in rows if any(field.strip() for field in row)]
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0.0
    # Ragged rows still count as evidence for the delimiter, with less weight.
    return (3 * max(split.values()) + split.total()) / (4 * len(widths))

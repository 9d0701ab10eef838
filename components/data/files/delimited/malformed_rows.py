"""Detect and repair rows that a stray quote or an unquoted delimiter has merged or split."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.files.delimited.parsing import Grid, Row, RowWithRawText
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Diagnostics, Table, is_prose, too_many

_SAMPLE = 1000
_ROWS_BY_CHANCE = 3
_SPLIT_NUMBER = re.compile(r"\W{0,2}\d{1,3},\d{3}(\.\d+)?\W?")


def split_single_cells(grid: Grid, diagnostics: Diagnostics) -> Grid:
    """Split the rows that a spreadsheet saved as a single cell, because it expected another delimiter."""
    header = next((row for row in grid.rows if any(row)), ())
    is_lone = bool(header) and not any(header[1:])
    delimiter = max(",;\t", key=header[0].count) if is_lone else grid.delimiter
    if delimiter is None:
        return grid
    names = _fields(header[0], delimiter) if is_lone else header
    if len(names) < 2 or not any(map(headers.is_known, names)) or any(map(is_prose, names)):
        return grid
    lone = [place for place, row in enumerate(grid.rows) if row and delimiter in row[0] and not any(row[1:])]
    if not is_lone:  # only the rows with quotes are then wrapped; any other may be a text that has lost its label
        lone = [place for place in lone if len(grid.rows[place]) == 1 and '"' in grid.rows[place][0]]
    elif any(any(row[1:]) for row in grid.rows[:_SAMPLE]):
        return grid  # a title with a comma in it
    rows = list(grid.rows)
    for place in lone:
        if len(fields := _fields(rows[place][0], delimiter)) == len(names) or is_lone:
            rows[place] = fields
    if split := [grid.lines[place] for place in lone if rows[place] is not grid.rows[place]]:
        diagnostics.warnings.append(
            f"Split {counted(len(split), 'row')} whose fields were all in one: {at_lines(split)}."
        )
    return replace(grid, rows=rows, delimiter=delimiter) if split else grid


def shifted_rows(rows: Sequence[Row], width: int) -> list[int]:
    """The indices of rows that a stray delimiter may have shifted, although their extra fields are empty.

    Where the last column is often empty, such a row has nothing beyond the header's width.
    """
    if not (longer := [place for place, row in enumerate(rows) if len(row) > width]):
        return []
    usual = Counter(map(len, rows[:_SAMPLE])).most_common(1)[0][0]
    reaches = Counter(_reach(row) for row in rows[:_SAMPLE] if len(row) == usual)
    common = {reach for reach, count in reaches.items() if count >= reaches.total() / 10}
    return [
        place for place in longer if (extra := len(rows[place]) - usual) > 0 and _reach(rows[place]) - extra in common
    ]


def check_swallowed_rows(grid: Grid, body: list[int], diagnostics: Diagnostics) -> None:
    """Raise or warn if two stray quotes have merged all the lines between them into one field."""
    if grid.delimiter is None or grid.lines[-1] == len(grid.lines):
        return
    ends = Counter(cell for place in body[:_SAMPLE] for cell in grid.rows[place][:1] + grid.rows[place][-1:])
    labels = {cell for cell, count in ends.items() if cell and count > 1}

    def is_a_row(line: str) -> bool:
        first, *rest = line.split(grid.delimiter)
        return bool(rest) and not labels.isdisjoint((first, rest[-1]))

    def holds_rows(cell: str) -> bool:
        return "\n" in cell and sum(map(is_a_row, cell.split("\n"))) >= cell.count("\n")

    swallowed = {grid.lines[place]: cell.count("\n") for place in body for cell in grid.rows[place] if holds_rows(cell)}
    problem = f"A quoted field seems to have swallowed the rows below it, on {at_lines(swallowed)}."
    # A text of a few lines can look like rows by chance, and a long run of them cannot.
    if (most := max(swallowed.values(), default=0)) > _ROWS_BY_CHANCE:
        raise InputError(f"{problem} It holds {most:,} lines that read as rows. Close or remove the quote.")
    if swallowed:
        diagnostics.warnings.append(f"{problem} Close its quote if so.")


def _fields(cell: str, delimiter: str) -> Row:
    try:
        return tuple(map(str.strip, next(csv.reader([cell], delimiter=delimiter))))
    except csv.Error:  # a line end outside quotes
        return (cell,)


def _reach(row: Row) -> int:
    """How many fields there are up to the last that is filled."""
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def joined_rows(grid: Grid, body: list[int], long: list[int], columns: list[str]) -> dict[int, Row]:
    """Rejoin the `long` rows whose extra fields certainly belong to a text in the last column."""
    if not grid.delimiter or len(columns) < 2:
        return {}
    last, delimiter = len(columns) - 1, grid.delimiter
    joined = {place: (*grid.rows[place][:last], _rest(grid.rows[place], last, delimiter)) for place in long}
    profile = _profile([joined.get(place, grid.rows[place]) for place in body], columns)
    *others, text = profile.values()
    is_text = text.kind == "prose" or headers.is_called(text.name, headers.TEXT)
    if not is_text or headers.is_called(text.name, headers.LABEL[:2]):
        return {}
    has_other_text_column = any(one.kind == "prose" and not one.could_be_label for one in others) or any(
        headers.is_called(one.name, headers.TEXT) for one in others
    )

    def is_certain(row: Row) -> bool:
        # In prose a space follows a comma, which tells it from the commas between fields.
        spaced = _spaced(row, delimiter)
        if has_other_text_column:
            return not any(spaced[:last]) and any(spaced[last:])
        return not any(spaced[:last]) or all(spaced)

    return {place: row for place, row in joined.items() if is_certain(grid.rows[place])}


def without_punctuation(rows: list[Row], delimiter: str | None) -> list[Row]:
    """The first rows of a file, with the last field rejoined if it was split only at its punctuation.

    The header is then found, or the columns are counted, however many of the rows hold a comma.
    """
    split = [row for row in rows if len(row) > 1]
    if not delimiter or delimiter == " " or not split:
        return rows
    may_be_header = any(map(headers.is_known, split[0])) or not is_prose(" ".join(split[0][1:]))
    if may_be_header and len(set(map(len, split))) < 2:
        return rows  # a header may set off some of its names with a space, and its rows their cells
    widths = [[*_spaced(row, delimiter), True].index(True) + 1 for row in split]
    if (width := widths[0]) < 2 or widths.count(width) < 0.9 * len(widths):
        return rows
    even = [(*row[: width - 1], _rest(row, width - 1, delimiter)) if any(row[width:]) else row for row in rows]
    return even if any(is_prose(row[-1]) for row in even) else rows


def continues(row: Row, width: int, delimiter: str | None) -> bool:
    """Whether a sentence continues past field number `width`: the first delimiter followed by a space ends it."""
    return delimiter not in (None, " ") and [*_spaced(row, str(delimiter)), True].index(True) == width - 1


def bias_without(grid: Grid, kept: list[int], long: list[int], columns: list[str]) -> str | None:
    """Describe how dropping the `long` rows would bias the data, or return None if they are few and typical."""
    rows, width = [grid.rows[place] for place in long], len(columns)
    meant = [_split_at_unspaced(row, grid.delimiter or ",", width) for row in rows]
    profile = _profile([grid.rows[place] for place in kept], columns)
    has_text = bool(profile.of_kind("prose"))
    if not has_text and any(_SPLIT_NUMBER.fullmatch(f"{a},{b}") for row in rows for a, b in pairwise(row)):
        return "drop the largest numbers, whose thousands are set off by commas"
    for place, column in enumerate(profile.values()):
        if not column.could_be_label or column.is_bookkeeping or (column.kind == "number" and not has_text):
            continue
        counts = Counter(grid.rows[row][place].casefold() for row in kept if len(grid.rows[row]) > place)
        lost: Counter[str] = Counter()
        for row in meant:
            # The stray delimiter lies after this column or before it, and the cell that others share is the right one.
            cells = [row[place].casefold(), row[place - width].casefold()]
            lost[max(cells, key=lambda cell: (cell in counts, not is_prose(cell), -len(cell)))] += 1
        for cell, count in lost.most_common():
            if too_many(count, count + counts[cell]) and (has_text or count > 1):
                return f"cost {quoted(cell)} in '{column.name}' {count:,} of its {count + counts[cell]:,} rows"
    # A few such rows are accidents. More suggest that every text with a comma is lost, and those are the longer ones.
    return "leave only the texts that have no delimiter" if has_text and len(long) > max(3, len(kept) / 100) else None


def _split_at_unspaced(row: Row, delimiter: str, width: int) -> Row:
    """Rejoin the fields at each delimiter that a space follows, if that leaves `width` fields."""
    fields = [[row[0]]]
    for cell, is_spaced in zip(row[1:], _spaced(row, delimiter), strict=False):
        if not is_spaced:
            fields.append([])
        fields[-1].append(cell)
    return tuple(map(f"{delimiter} ".join, fields)) if len(fields) == width else row


def _profile(rows: list[Row], columns: list[str]) -> ColumnProfile:
    padding = ("",) * len(columns)
    cells = pd.DataFrame([(row + padding)[: len(columns)] for row in rows], columns=columns, dtype=object)
    return ColumnProfile(Table(cells, np.arange(len(rows))))


def _field(delimiter: str) -> str:
    """A pattern for a field as it is written, with the delimiter after it."""
    mark = re.escape(delimiter)
    return rf'(?: *"(?:[^"]|"")*+")?+[^{mark}]*+{mark}'


def _spaced(row: Row, delimiter: str) -> list[bool]:
    """Whether a space follows each delimiter, up to the last field that is filled."""
    count = max(_reach(row) - 1, 0)
    if not isinstance(row, RowWithRawText):
        return [False] * count
    pattern, position, spaced = re.compile(_field(delimiter)), 0, list[bool]()
    while len(spaced) < count and (field := pattern.match(row.text, position)):
        spaced.append(row.text.startswith(" ", position := field.end()))
    return spaced


def _rest(row: Row, start: int, delimiter: str) -> str:
    """All of a row from the field `start` on, as it was written. A spreadsheet pads it with empty fields."""
    before = isinstance(row, RowWithRawText) and re.match(f"(?:{_field(delimiter)}){{{start}}}", row.text)
    rest = before.string[before.end() :].strip() if before else ""
    # A field that opens with a quote is rebuilt from the parsed fields, in which its quoting is already undone.
    if not rest or rest.startswith('"'):
        gaps = [*_spaced(row, delimiter), *[False] * len(row)][start:]
        rest = row[start] + "".join(
            delimiter + " " * gap + cell for gap, cell in zip(gaps, row[start + 1 :], strict=False)
        )
    return rest.rstrip(delimiter)

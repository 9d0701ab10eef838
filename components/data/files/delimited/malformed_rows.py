"""Detect rows that a stray quote or delimiter has merged or split."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.data.files.delimited.parsing import Grid, Row
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import Diagnostics, is_prose

_SAMPLE = 1000
_ROWS_BY_CHANCE = 3


def repaired(grid: Grid, diagnostics: Diagnostics) -> Grid:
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


def shifted(rows: Sequence[Row], width: int) -> list[int]:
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

"""A fast path for long, regular delimited files: Arrow reads the middle rows, with no Python object for each.

The first and last rows go through the ordinary reader, which decides the delimiter, the header and the columns. If
anything needs a repair or a warning, the whole file falls back to that reader, so both paths give the same table.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.delimited.grids import find_table
from seqarena.components.data.files.delimited.parsing import Grid, split_rows
from seqarena.components.data.tables.limits import check_shape
from seqarena.components.data.tables.table import ARROW_TEXT, Diagnostics, Table

MIN_LINES = 20_000

_HEAD, _TAIL = 1000, 50  # lines; more than the ordinary reader looks at
_BLOCK = 2**22  # bytes; a longer line is an error, which keeps fields within their limit
# All that str.strip removes.
_SPACES = "".join(character for character in map(chr, range(0x3001)) if character.isspace())


def read_with_arrow(text: str, delimiter: str | None, diagnostics: Diagnostics, names: Sequence[str]) -> Table | None:
    """Read `text` with Arrow, or return None if the file is short or irregular."""
    count = text.count("\n")
    if count < MIN_LINES or any(mark in text for mark in ('\\"', "```", "\ufeff")):
        return None
    check_shape(count, 1)
    start, end = 0, len(text)
    for _ in range(_HEAD):
        start = text.index("\n", start) + 1
    for _ in range(_TAIL):
        end = text.rindex("\n", 0, end - 1) + 1
    rows, said = text.count("\n", start, end), Diagnostics()
    try:
        grid = split_rows(text[:start] + text[end:], delimiter, said)
        is_plain = not any("quote" in note for note in said.notes)
        lines = [line + rows * (line > _HEAD) for line in grid.lines]
        ends = find_table(Grid(grid.rows, lines, grid.delimiter), said, names=names)
    except InputError:
        return None
    seam = int(np.searchsorted(ends.lines, _HEAD, side="right"))
    joins = ends.lines[seam - 1 : seam + 1].tolist() == [_HEAD, _HEAD + rows + 1]
    width = len(ends.columns)
    if (
        said.warnings
        or not (is_plain and joins)
        or width < 2
        or ends.delimiter == " "
        or len(grid.rows[-_TAIL]) != width
    ):
        return None
    check_shape(count, width)
    middle = _middle(text[start:end].encode(), str(ends.delimiter), width)
    headings = [row for row, line in zip(grid.rows, lines, strict=True) if line < ends.lines[0] and len(row) == width]
    if middle is None or len(middle[0]) != rows or any(_has_row(middle, row) for row in [*headings, ("",) * width]):
        return None
    diagnostics.notes += said.notes
    cells = {}
    for (name, column), between in zip(ends.cells.items(), middle, strict=True):
        outer = pa.array(column, pa.large_string())
        cells[name] = pd.array(pa.chunked_array([outer[:seam], *between.chunks, outer[seam:]]), ARROW_TEXT)
    numbered = np.concatenate([ends.lines[:seam], np.arange(_HEAD + 1, _HEAD + rows + 1), ends.lines[seam:]])
    return Table(pd.DataFrame(cells, copy=False), numbered, ends.delimiter)


def _middle(data: bytes, delimiter: str, width: int) -> list[pa.ChunkedArray] | None:
    names, quoted = [str(place) for place in range(width)], b'"' in data
    if not delimiter.isascii() or (quoted and delimiter == "\t"):
        return None
    chunks: list[list[pa.Array]] = [[] for _ in names]
    try:
        for batch in csv.open_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            for pieces, cells in zip(chunks, batch.columns, strict=True):
                pieces.append(pc.utf8_trim(cells, _SPACES))
                # A quote or a line end inside a field is where the two parsers might differ.
                if quoted and pc.any(pc.match_substring_regex(cells, '["\n]')).as_py():
                    return None
    except pa.ArrowInvalid:
        return None
    return [pa.chunked_array(pieces, pa.large_string()) for pieces in chunks]


def _has_row(columns: list[pa.ChunkedArray], row: Sequence[str]) -> bool:
    alike = pc.equal(columns[0], row[0])
    for column, cell in zip(columns[1:], row[1:], strict=True):
        if not pc.any(alike).as_py():
            return False
        alike = pc.and_(alike, pc.equal(column, cell))
    return bool(pc.any(alike).as_py())

"""Read delimited text as tables, one for each chunk.

Every chunk is parsed below the file's first rows, which hold the header, so that all get the same columns. Arrow
parses the middle of a long and regular chunk, with no Python object for each row. If anything there needs a repair or
a warning, the chunk is parsed row by row instead, so both ways give the same table.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.delimited.header_detection import TOP_ROWS
from seqarena.components.data.files.delimited.parsing import Dialect, Grid, Row, detect_dialect
from seqarena.components.data.files.streams.text import Lines, TextFile
from seqarena.components.data.tables.limits import CHUNK_BYTES, check_shape
from seqarena.components.data.tables.table import ARROW_TEXT, Diagnostics, Table

ARROW_LINES = 20_000
"""The fewest lines in a chunk that Arrow is given."""

_TOP, _BOTTOM = 1000, 50  # lines around Arrow's; more than the search for a header or a footer looks at
_BLOCK = 2**22  # bytes; a longer line is an error to Arrow, which keeps fields within their limit
# All that str.strip removes.
_SPACES = "".join(character for character in map(chr, range(0x3001)) if character.isspace())

FindTable = Callable[[Grid, Diagnostics], Table]


def read_delimited(text: TextFile, delimiter: str | None, find: FindTable, diagnostics: Diagnostics) -> Iterator[Table]:
    """Yield a table for each chunk of `text`.

    Args:
        text: The file.
        delimiter: The user's, or None to guess it.
        find: Extracts the table from rows that may have titles, a header and a footer.
        diagnostics: Receives the guesses and the warnings.
    """
    dialect = detect_dialect(text, delimiter, diagnostics)
    head, filled = list[tuple[int, Row]](), 0
    for line, row in dialect.rows(dialect.each_line(text.blocks())):
        head.append((line, row))
        if (filled := filled + any(row)) == TOP_ROWS:
            break
    parser = _ChunkParser(dialect, head, find)
    for chunk in text.lines(dialect.last_row_end):
        if (table := parser.with_arrow(chunk, messages := Diagnostics())) is None:
            table = find(parser.grid(chunk), messages := Diagnostics())
        diagnostics.include(messages)
        end = np.inf if chunk.is_last else chunk.first + chunk.text.count("\n")
        yield table.where((chunk.first <= table.lines) & (table.lines < end)) if text.is_divided else table


@dataclass(frozen=True)
class _ChunkParser:
    dialect: Dialect
    head: list[tuple[int, Row]]
    """The file's first rows, after their line numbers."""
    find: FindTable

    def grid(self, *parts: Lines) -> Grid:
        """The file's first rows, and those of `parts` that come after them."""
        lines, rows = [line for line, _ in self.head], [row for _, row in self.head]
        for part in parts:
            for line, row in self.dialect.rows(self.dialect.each_line([part]), part.first):
                if line > lines[-1]:
                    lines.append(line)
                    rows.append(row)
        return Grid(rows, lines, self.dialect.delimiter, continues=not parts[-1].is_last)

    def with_arrow(self, chunk: Lines, diagnostics: Diagnostics) -> Table | None:
        """The chunk's table, or None if the chunk is short or irregular."""
        text, delimiter = chunk.text, self.dialect.delimiter
        is_plain = self.dialect.quoting == "plain" and delimiter.isascii() and delimiter != " "
        if not is_plain or (count := text.count("\n")) < ARROW_LINES or "```" in text:
            return None
        start, end = 0, len(text)
        for _ in range(_TOP):
            start = text.index("\n", start) + 1
        for _ in range(_BOTTOM):
            end = text.rindex("\n", 0, end - 1) + 1
        first, after = chunk.first + _TOP, chunk.first + count - text.count("\n", end)
        grid = self.grid(Lines(text[:start], chunk.first), Lines(text[end:], after, chunk.is_last))
        try:
            outer = self.find(grid, diagnostics)
        except InputError:
            return None
        seam, width = int(np.searchsorted(outer.lines, first)), len(outer.columns)
        joins = outer.lines[seam - 1 : seam + 1].tolist() == [first - 1, after]
        if diagnostics.warnings or not joins or width < 2 or len(grid.rows[-_BOTTOM]) != width:
            return None
        check_shape(count, width)
        middle = _parse(self._blocks(text, start, end), delimiter, width)
        above = [row for row in grid.rows[: bisect_right(grid.lines, outer.lines[0] - 1)] if len(row) == width]
        if not middle or len(middle[0]) != after - first or any(_has_row(middle, r) for r in [*above, ("",) * width]):
            return None
        cells = {}
        for (name, column), between in zip(outer.cells.items(), middle, strict=True):
            around = pa.array(column, pa.large_string())
            cells[name] = pd.array(pa.chunked_array([around[:seam], *between.chunks, around[seam:]]), ARROW_TEXT)
        lines = np.concatenate([outer.lines[:seam], np.arange(first, after), outer.lines[seam:]])
        return Table(pd.DataFrame(cells, copy=False), lines, delimiter)

    def _blocks(self, text: str, start: int, end: int) -> Iterator[bytes]:
        """The lines of `text[start:end]` a few at a time, so that the file is not held three times over."""
        while start < end:
            stop = text.index("\n", min(start + CHUNK_BYTES, end - 1)) + 1
            yield self.dialect.cleaned(Lines(text[start:stop], first=_TOP)).encode()
            start = stop


def _parse(blocks: Iterable[bytes], delimiter: str, width: int) -> list[pa.ChunkedArray] | None:
    """The columns without outer spaces, or None if some row does not have `width` fields."""
    names = [str(place) for place in range(width)]
    try:
        batches = [
            [pc.utf8_trim(cells, _SPACES) for cells in batch.columns]
            for block in blocks
            for batch in csv.open_csv(
                pa.BufferReader(block),
                csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=False),
                csv.ParseOptions(delimiter=delimiter),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        ]
    except pa.ArrowInvalid:
        return None
    return [pa.chunked_array(pieces) for pieces in zip(*batches, strict=True)]


def _has_row(columns: list[pa.ChunkedArray], row: Sequence[str]) -> bool:
    alike = pc.equal(columns[0], row[0])
    for column, cell in zip(columns[1:], row[1:], strict=True):
        if not pc.any(alike).as_py():
            return False
        alike = pc.and_(alike, pc.equal(column, cell))
    return bool(pc.any(alike).as_py())

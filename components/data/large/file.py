"""A large file as a sequence of small tables.

What the ordinary reader decides for a file is decided here once: the encoding and the quoting by a pass over all of
it, and the format, header and columns by its beginning. Every row keeps the number of its line in the file.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.data.files import binary, charsets, compression, conll, formats, records
from seqarena.components.data.files.delimited.grids import find_pairs, find_table
from seqarena.components.data.files.delimited.header_detection import TOP_ROWS
from seqarena.components.data.files.delimited.parsing import Grid
from seqarena.components.data.files.fasttext import read_fasttext
from seqarena.components.data.files.formats import Format
from seqarena.components.data.files.lines import corpus_table
from seqarena.components.data.large import parquet, parts
from seqarena.components.data.large.rows import find_delimiter, read_rows
from seqarena.components.data.large.text import LargeText
from seqarena.components.data.tables.dataset import PAIR_TASKS, ReadOptions
from seqarena.components.data.tables.limits import max_bytes
from seqarena.components.data.tables.table import Diagnostics, Table

_CELL_BYTES = 4  # what an empty cell counts for


@dataclass(frozen=True)
class LargeFile:
    """A text or Parquet file that is read in chunks."""

    path: Path
    options: ReadOptions
    head: formats.Content
    """The beginning of the file, from which its format is detected."""
    decoded: LargeText | None = None
    """The decoded text, or None for Parquet."""

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> Self | None:
        """Open `path`, or return None if it is to be read whole: a small file, folder, workbook or JSON document."""
        if not path.is_file():
            return None
        most = min(parts.LARGE_BYTES, max_bytes())
        with compression.opened(path) as (stream, name):
            start = stream.read(max(parts.CHUNK_BYTES, formats.SAMPLE_BYTES))
            if start.startswith(binary.PARQUET) and parquet.unpacked_size(path) > most:
                return cls(path, options, formats.Content(binary.PARQUET, ".parquet"))
            if start.startswith((binary.PARQUET, binary.OLD_EXCEL, compression.ZIP)):
                return None
            if len(start) + len(stream.read(max(most + 1 - len(start), 0))) <= most:
                return None
        head = formats.head_of(start, name, options.encoding)
        sample = start.decode(charsets.evident_encoding(start, options.encoding) or "utf-8", errors="replace")
        if head.is_json and not _starts_with_a_record(sample):
            return None
        text = LargeText.open(path, options.encoding)
        return cls(path, options, replace(head, data=next(text.lines()).text), text)

    @property
    def text(self) -> LargeText:
        assert self.decoded, "Parquet has no lines"
        return self.decoded

    def records(self) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Yield the values of JSON Lines in chunks, with their line numbers."""
        for text, first in self.text.lines():
            try:
                values, lines = records.read_records(f"0 {text}")  # a lone value would be taken for a whole document
            except InputError:
                records.read_records("\n" * (first - 1) + text)  # the same error, with the true line number
                raise
            if len(values) > 1:
                yield values[1:], lines[1:] + first - 1

    def tables(self, task: str, diagnostics: Diagnostics, expected: Sequence[str] | None = None) -> Iterator[Table]:
        """As `formats.as_table`. Every table has rows, and the columns of the first."""
        head, options, columns = self.head, self.options, None
        format = formats.format_of(head, options, task, predicting=expected is not None)
        if self.decoded and self.decoded.is_guess:
            charsets.note_guess(self.decoded.encoding, str(head.data)[: formats.SAMPLE_BYTES], said := Diagnostics())
            _pass_on(said, diagnostics)
        tables: Iterator[Table]
        if format is Format.PARQUET:
            tables = parquet.read_tables(self.path)
        elif format is Format.JSON:
            tables = self._record_tables()
        elif format is Format.FASTTEXT:
            every_row = expected is not None
            tables = (_moved(read_fasttext(text, every_row=every_row), first - 1) for text, first in self.text.lines())
        elif format is Format.TEXT:
            tables = (_moved(corpus_table(text), first - 1) for text, first in self.text.lines())
        elif format is Format.CONLL:
            tables = self._sentences(diagnostics)
        else:
            tables = self._delimited(task, diagnostics, expected)
        for table in filter(len, tables):
            columns = columns or table.columns
            yield replace(table, cells=table.cells.reindex(columns=columns, fill_value=""))

    def _record_tables(self) -> Iterator[Table]:
        header: list[Any] = []
        for place, (values, lines) in enumerate(self.records()):
            yield records.records_table([*header, *values], np.append(lines[: len(header)], lines))
            if place == 0 and records.is_header(values[0]):
                header = values[:1]

    def _sentences(self, diagnostics: Diagnostics) -> Iterator[Table]:
        """Read CoNLL in chunks, prefixing each with the file's first sentences, which decide the columns."""
        head = ""
        for part in parts.in_chunks(enumerate(self.text.each_line(), 1), len, lambda line: not line.strip(" \t\n")):
            first, text = part[0][0], "".join(line for _, line in part)
            said, shift = Diagnostics(), first - 1 - head.count("\n")
            try:
                table = _moved(conll.read_conll(head + text, self.options, said), shift)
            except InputError:
                table = None
            if table is None or said.warnings:  # read again with padding, so that messages have true line numbers
                table = conll.read_conll(head + "\n" * shift + text, self.options, said := Diagnostics())
            _pass_on(said, diagnostics)
            yield table.where(table.lines >= first)
            head = head or "".join(re.split(r"(\n[ \t]*\n)", text)[: 2 * conll.TOP_SENTENCES])

    def _delimited(self, task: str, diagnostics: Diagnostics, expected: Sequence[str] | None) -> Iterator[Table]:
        """Read delimited text in chunks, prefixing each with the file's first rows, which hold the header."""
        options, find = self.options, find_pairs if task in PAIR_TASKS else find_table
        names = [*formats.named_columns(options), *(expected or ())]
        delimiter = find_delimiter(str(self.head.data), options.delimiter, diagnostics)
        rows, head, filled = read_rows(self.text, delimiter), [], 0
        for numbered in rows:
            head.append(numbered)
            if (filled := filled + any(numbered[1])) == TOP_ROWS:
                break
        rest = parts.in_chunks(rows, lambda row: sum(map(len, row)) + _CELL_BYTES * len(row), any)
        for place, (part, following) in enumerate(pairwise(chain([next(rest, [])], rest, [[]]))):
            # A row of data after the part keeps its last rows from being taken for the file's footer.
            lines, cells = zip(*head, *part, *([(0, head[-1][1])] if following else []), strict=True)
            grid, said = Grid(list(cells), list(lines), delimiter), Diagnostics()
            table = find(grid, said, every_row=expected is not None, names=names)
            _pass_on(said, diagnostics)
            yield table.where(table.lines > (head[-1][0] if place else 0))


def _starts_with_a_record(text: str) -> bool:
    first, _, rest = text.lstrip("\ufeff \t\r\n").partition("\n")
    try:
        json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return False
    return bool(rest.strip())


def _moved(table: Table, lines: int) -> Table:
    return replace(table, lines=table.lines + lines)


def _pass_on(said: Diagnostics, diagnostics: Diagnostics) -> None:
    """Add the messages that are new. Those about the file's first rows recur with every chunk."""
    diagnostics.notes += [note for note in said.notes if note not in diagnostics.notes]
    diagnostics.warnings += [warning for warning in said.warnings if warning not in diagnostics.warnings]

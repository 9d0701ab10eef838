"""From one file to tables. Its content decides its format, and its extension helps where content cannot.

Reading a file whole and reading it in chunks are the same thing, with one chunk or with many. The encoding and the
quoting are decided by a pass over all of the file, and the format, header and columns by its beginning.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.data.files import conll, parquet, records, workbooks
from seqarena.components.data.files.delimited.grids import find_pairs, find_table
from seqarena.components.data.files.delimited.reading import read_delimited
from seqarena.components.data.files.lines import corpus_table, first_cells, is_fasttext, read_fasttext
from seqarena.components.data.files.streams import compression
from seqarena.components.data.files.streams.text import HEAD_CHARACTERS, Lines, TextFile
from seqarena.components.data.tables import headers, limits
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Format, Table, Wanted

DELIMITED_EXTENSIONS = (".csv", ".tsv", ".tab", ".psv")

_UNSUPPORTED_FORMATS = {
    r"\W*<(!doctype html|html|head|body|meta|table)[\s>]": (
        "a web page. If it was downloaded, use the address of the raw file. If a spreadsheet opens it, save it as CSV"
    ),
    r"\W*<\?xml\b": "XML. Save it as CSV, Excel, Parquet or JSON",
    r"(?s).{257}ustar[ \x00]": "a tar archive. Unpack it, and give the file or folder to read",
    r"ARROW1\x00": "an Arrow or Feather file. Save it as Parquet",
    r"\x80[\x04\x05]\x95": "a pickle, which could run code. Save it as Parquet or CSV",
    r"SQLite format 3\x00": "a database. Export the table as CSV or Parquet",
    r"%PDF-": "a PDF. Save the table as CSV or Excel",
    r"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data",
}


@dataclass(frozen=True)
class DataFile:
    """An opened file of any format and size. Each method reads it anew."""

    path: Path
    options: ReadOptions
    extension: str
    is_divided: bool
    """Whether it comes in several chunks."""
    text: TextFile | None = None
    """None for Parquet and workbooks."""
    head: str = ""
    """The beginning of its text."""
    is_parquet: bool = False

    @classmethod
    def open(cls, path: Path, options: ReadOptions, diagnostics: Diagnostics, *, chunked: bool = False) -> Self:
        """Open a file, and refuse it if it is empty, too large, or of a kind that is not read.

        Args:
            path: The file.
            options: The user's options.
            diagnostics: Receives the guess of the encoding.
            chunked: Whether to divide a large file, which lifts the limit on its size. A workbook or a JSON document
                cannot be divided.
        """
        with compression.opened(path) as (stream, extension):
            start = stream.read(1024)
        if start.startswith((workbooks.OLD_EXCEL, compression.ZIP)):
            checked_size(path)
            return cls(path, options, extension, is_divided=False)
        most = min(limits.LARGE_BYTES, limits.max_bytes()) if chunked else limits.max_bytes()
        if start.startswith(parquet.SIGNATURE):
            if not chunked or path.stat().st_size <= most:  # a compressed file is unpacked into memory
                checked_size(path)
            size = parquet.expanded_size(path, most)
            limits.check_size(0 if chunked else size, "The Parquet file, once decompressed,")
            return cls(path, options, extension, size > most, is_parquet=True)
        for pattern, what in _UNSUPPORTED_FORMATS.items():
            if re.match(pattern.encode(), start, re.IGNORECASE):
                raise InputError(f"{path.name} is {what}.")
        size = compression.unpacked_size(path, most) if chunked else checked_size(path)
        text = TextFile.open(path, options.encoding, diagnostics)
        if not (first := next((block.text for block in text.blocks() if block.text.strip()), "")):
            raise InputError(f"{path.name} is empty.")
        file = cls(path, options, extension, False, text, first[:HEAD_CHARACTERS])
        if size <= most:
            return file
        if file.is_json and not records.is_json_lines(first):
            checked_size(path)
            return file
        return replace(file, is_divided=True, text=replace(text, is_divided=True))

    @property
    def is_text(self) -> bool:
        return self.text is not None

    @property
    def is_json(self) -> bool:
        return self.is_text and (self.extension in records.EXTENSIONS or records.is_json(self.head))

    def has_columns(self, names: Sequence[str | None]) -> bool:
        """Whether the file is a table. In a text file, commas are punctuation unless a header has one of `names`."""
        if not self.is_text or self.extension in DELIMITED_EXTENSIONS or self.options.delimiter:
            return True
        first = first_cells(self.head)
        is_headed = len(first) > 1 and any(name and headers.lookup(name, first) for name in names)
        return is_headed or is_fasttext(self.head)

    def format(self, wanted: Wanted, *, predicting: bool = False) -> Format:
        """The format in which `tables` reads the file."""
        if not self.is_text:
            return Format.PARQUET if self.is_parquet else Format.WORKBOOK
        if self.is_json:
            return Format.SQUAD if Format.SQUAD in (wanted or ()) and '"qas"' in self.head else Format.JSON
        if not self.options.delimiter and is_fasttext(self.head):
            return Format.FASTTEXT
        if Format.TEXT in (wanted or ()) and not predicting and not self.has_columns([self.options.text_column]):
            return Format.TEXT
        if (wanted is None or Format.CONLL in wanted) and (
            self.extension in conll.EXTENSIONS or conll.is_conll(self.head, expected=wanted is not None)
        ):
            return Format.CONLL
        return Format.DELIMITED

    def lines(self) -> Iterator[Lines]:
        """Yield the text in chunks of whole lines."""
        assert self.text, "a binary file has no lines"
        return self.text.lines()

    def records(self) -> Iterator[tuple[list[Any], np.ndarray]]:
        """Yield the records of JSON or JSON Lines in chunks, with their line numbers."""
        return map(records.read_records, self.lines())

    def tables(
        self, wanted: Wanted, diagnostics: Diagnostics, expected: Sequence[str] | None = None
    ) -> Iterator[Table]:
        """Yield a table for each chunk, all with the columns of the first. Each row has its line in the file.

        Args:
            wanted: The formats that the caller reads besides tables.
            diagnostics: Receives the guesses and the warnings, as the tables are consumed.
            expected: For inputs to predict, the model's columns. No row is then dropped.
        """
        tables = self._parsed(wanted, diagnostics, expected)
        if not self.is_divided:
            yield from tables
            return
        columns: list[str] = []
        for table in filter(len, tables):
            columns = columns or table.columns
            yield replace(table, cells=table.cells.reindex(columns=columns, fill_value=""))

    def _parsed(self, wanted: Wanted, diagnostics: Diagnostics, expected: Sequence[str] | None) -> Iterator[Table]:
        options, every_row = self.options, expected is not None
        # The names that the user has given help to tell a header from a title.
        named = [options.target, options.time, options.id, options.text_column, *dict(options.covariates)]
        named += [options.group, *(options.text_column or "").split(",")]
        names = [*dict.fromkeys(filter(None, named)), *(expected or ())]
        find = partial(
            find_pairs if Format.PARALLEL in (wanted or ()) else find_table, every_row=every_row, names=names
        )
        if self.is_parquet:
            return parquet.read_parquet(self.path, self.is_divided)
        if self.text is None:
            with compression.opened(self.path) as (stream, _):
                content = stream.read()
            return iter([find(workbooks.read_sheet(content, options.sheet, diagnostics), diagnostics)])
        match self.format(wanted, predicting=every_row):
            case Format.JSON | Format.SQUAD:
                return records.records_tables(self.records())
            case Format.FASTTEXT:
                return (read_fasttext(lines, every_row=every_row) for lines in self.lines())
            case Format.TEXT:
                return map(corpus_table, self.lines())
            case Format.CONLL:
                return conll.read_conll(self.text, options, diagnostics)
        return read_delimited(self.text, options.delimiter, find, diagnostics)


def checked_size(path: Path) -> int:
    """The size of a file that is to be read whole, once decompressed. It is refused if that is over the limit."""
    limits.check_size(path.stat().st_size, path.name)
    limits.check_size(size := compression.unpacked_size(path, limits.max_bytes()), f"{path.name}, once decompressed,")
    return size

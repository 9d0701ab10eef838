"""`Table`, which every format is read into before columns have roles, and the reader's `Diagnostics`."""

import logging
import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, printable
from seqarena.components.base.unicode import normalized
from seqarena.components.data.tables.limits import MAX_FIELD_CHARACTERS

ARROW_TEXT = pd.StringDtype("pyarrow")
"""The dtype of a long file's cells, already stripped. Python strings would take several times the memory."""

INVISIBLE = dict.fromkeys([0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), 0x2060, 0xFEFF])
"""A `str.translate` table that removes zero-width characters, which come along with text copied from a page."""

_CJK = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


class Format(StrEnum):
    """A data format. Each value is worded for use in error messages."""

    DELIMITED = "delimited text"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    JSON = "JSON"
    FRAME = "a DataFrame"
    INSTANCES = "instances as a request has them"
    SQUAD = "in SQuAD's format"
    CONLL = "CoNLL, whose columns go by their numbers"
    FASTTEXT = "in fastText's format"
    TEXT = "plain text"
    PARALLEL = "parallel text"
    LABEL_FOLDERS = "a folder for each label"


Wanted = frozenset[Format] | None
"""The formats that a caller reads besides tables, which settles what an ambiguous file is. None if it is not known."""


class TypedNumberText(str):
    """The text of a typed number in a column of text. Its point is a decimal mark in any locale."""

    __slots__ = ()


@dataclass
class Diagnostics:
    """Notes are guesses that the reader made. Warnings are data that it could not take as written."""

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def include(self, other: "Diagnostics", prefix: str = "") -> None:
        """Add the messages of `other` that are new, each after `prefix`. A file's chunks repeat some."""
        for own, others in ((self.notes, other.notes), (self.warnings, other.warnings)):
            own += [prefix + text for text in others if prefix + text not in own]

    def set_aside(self, lines: Collection[int], reason: str, cells: Iterable[object] | None = None) -> None:
        """Warn that the rows on `lines`, if there are any, were left out. Their `cells` are shown if given."""
        if len(lines):
            self.warnings.append(f"Set aside {counted(len(lines), 'row')} {reason}: {at_lines(lines, cells)}.")

    def emit(self) -> None:
        """Log the notes and raise the warnings, where the caller has no report to put them in."""
        for text in self.notes:
            logging.getLogger("seqarena.reader").info(printable(text))
        for text in self.warnings:
            warnings.warn(printable(text), stacklevel=4)


@dataclass(frozen=True)
class Table:
    """Named columns of strings ("" where empty), numbers, datetimes or lists, and each row's line in the file."""

    cells: pd.DataFrame
    lines: np.ndarray
    delimiter: str | None = None
    format: Format | None = None
    """Set by a format that has no columns to choose from, such as CoNLL, SQuAD or a folder for each label."""
    nested: frozenset[str] = frozenset()
    """The columns that were keys of an inner object, such as `meta.source`."""

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, keep: np.ndarray) -> "Table":
        return replace(self, cells=self.cells[keep].reset_index(drop=True), lines=self.lines[keep])

    def in_python(self) -> "Table":
        """The table with Python strings in place of Arrow's, for text tasks, which work one cell at a time."""
        kinds = {name: object for name, kind in self.cells.dtypes.items() if kind == ARROW_TEXT}
        return replace(self, cells=self.cells.astype(kinds)) if kinds else self

    def text(self, column: str) -> pd.Series:
        """The column as strings without outer spaces, whatever its type."""
        cells = self.cells[column]
        if cells.dtype == ARROW_TEXT:
            return cells.astype(object)
        is_text = cells.dtype == object and not self.holds_lists(column)
        return pd.Series(list(map(str.strip if is_text else cell_text, cells.tolist())), dtype=object)

    def phrases(self, column: str) -> list[str]:
        """As `text`, with a list of words or sentences joined by spaces."""
        if self.holds_lists(column):
            return [" ".join(map(cell_text, words)) for words in self.cells[column]]
        return list(self.text(column))

    def strings(self, column: str) -> pd.Series:
        """As `text`, but in Arrow's memory."""
        cells = self.cells[column]
        return cells if cells.dtype == ARROW_TEXT else self.text(column).astype(ARROW_TEXT)

    def coded(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Factorize `text(column)` into a code for each row and the distinct strings, in order of first appearance."""
        cells = self.text(column) if self.holds_lists(column) else self.cells[column]
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        places, texts = pd.factorize(np.array([cell_text(cell) for cell in distinct.tolist()], dtype=object))
        return (codes if len(texts) == len(distinct) else places[codes]), texts

    def combinations(self, columns: Sequence[str]) -> tuple[np.ndarray, list[pd.Series]]:
        """Each row's code, and each column's text for every combination that occurs."""
        codes, texts = self.coded(columns[0])
        parts = [texts]
        for column in columns[1:]:
            more, texts = self.coded(column)
            codes, pairs = pd.factorize(codes * len(texts) + more)
            parts = [*(part[pairs // len(texts)] for part in parts), texts[pairs % len(texts)]]
        return codes, [pd.Series(part, dtype=object) for part in parts]

    def joined(self, columns: Sequence[str], separator: str) -> pd.Categorical:
        codes, (first, *rest) = self.combinations(columns)
        places, names = pd.factorize(first.str.cat(rest, sep=separator) if rest else first)
        return pd.Categorical.from_codes(places.astype(np.int32)[codes], names)

    def holds_lists(self, column: str) -> bool:
        return len(self) > 0 and isinstance(self.cells[column].iloc[0], list)


def cell_text(cell: object) -> str:
    """A cell as a spreadsheet would show it: nothing for a missing value, and 3 for 3.0."""
    if isinstance(cell, str):
        return checked_text(cell).strip()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return str(cell)


def unique_names(headers: Iterable[str]) -> list[str]:
    """Headers with blanks named by their place and repeats numbered."""
    names: dict[str, None] = {}
    for place, header in enumerate(headers, 1):
        name = normalized("NFC", " ".join(header.split())) or f"column {place}"
        while name in names:
            name = f"{name} ({place})"
        names[name] = None
    return list(names)


def is_prose(cell: str) -> bool:
    """Whether a cell reads as a phrase, rather than as a name or a code."""
    start = cell[:200]
    return sum(any(map(str.isalpha, word)) for word in start.split()) >= 3 or len(_CJK.findall(start)) >= 7


def too_many(bad: int, total: int) -> bool:
    """Whether so many rows are bad that the file must have been misread."""
    return bad > total / 2 or bad > max(3, total / 10)


def checked_text(text: str) -> str:
    if len(text) > MAX_FIELD_CHARACTERS:
        raise InputError(f"A field is over the limit of {MAX_FIELD_CHARACTERS:,} characters.")
    # JSON can hold half of a surrogate pair, which nothing downstream can encode.
    return text if text.isascii() else text.encode(errors="replace").decode()

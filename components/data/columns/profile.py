"""What each column of a table holds, judged from a sample: the evidence on which roles and the task are guessed."""

import copy
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import ARROW_TEXT, Table, cell_text, is_prose
from seqarena.components.data.times.dates import is_clock, is_date
from seqarena.components.data.values.numbers import is_missing, is_number

Kind = Literal["empty", "date", "clock", "number", "list", "prose", "word"]

_SAMPLE_CELLS = 50_000
_SAMPLE_ROWS = (30, 1_000)
_MOST_NUMERIC_LABELS = 20
_NUMBER_LIST = re.compile(r"""\[\s*([-\d]|['"]?(nan|null|none))""", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    sample: list[str]
    """Non-empty cells sampled from the whole table."""
    distinct: int
    """The number of distinct values in `sample`, ignoring case."""
    counts_rows: bool
    """Whether it goes up by one from row to row, as a saved index or a run of years does."""
    filled: float
    is_nested: bool = False

    @property
    def is_whole(self) -> bool:
        numbers = (cell.lstrip("-'").removesuffix(".0") for cell in self.sample if is_number(cell))
        return self.kind == "number" and all(map(str.isdecimal, numbers))

    @property
    def is_bookkeeping(self) -> bool:
        """Whether it numbers or groups the rows, and so is nothing to predict."""
        if headers.is_called(self.name, headers.BOOKKEEPING):
            return True
        return (
            self.counts_rows if self.is_unnamed else self.is_whole and headers.is_called(self.name, headers.ROW_NUMBER)
        )

    @property
    def is_unnamed(self) -> bool:
        return self.name.startswith("column ")

    @property
    def holds_number_lists(self) -> bool:
        """Whether its cells are lists of numbers that were written as text."""
        return bool(self.sample) and all(_NUMBER_LIST.match(cell) and cell.endswith("]") for cell in self.sample)

    @property
    def could_be_text(self) -> bool:
        varied = self.distinct > len(self.sample) / 2 and not headers.is_called(self.name, headers.SERIES)
        return (
            self.filled >= 0.5
            and not self.is_bookkeeping
            and (self.kind == "prose" or (self.kind == "word" and varied))
        )

    @property
    def could_be_label(self) -> bool:
        if self.kind == "number":
            few = self.distinct <= _MOST_NUMERIC_LABELS and (self.is_whole or self.distinct <= len(self.sample) / 5)
        else:
            few = self.kind in ("word", "prose")
        return few and self.filled >= 0.5 and self.distinct <= max(2, 0.6 * len(self.sample))


class ColumnProfile(dict[str, Column]):
    """Maps the name of each column to its `Column` statistics, in the file's order."""

    def __init__(self, table: Table) -> None:
        size = int(np.clip(_SAMPLE_CELLS // max(1, len(table.columns)), *_SAMPLE_ROWS))
        # At random, since a fixed stride can fall in step with the series of a long table.
        rows = np.sort(np.random.default_rng(0).choice(len(table), min(size, len(table)), replace=False))
        super().__init__({name: _column(table, name, rows) for name in table.columns})

    def without(self, names: Collection[str]) -> "ColumnProfile":
        rest = copy.copy(self)
        for name in names:
            del rest[name]
        return rest

    def outermost(self, names: list[str]) -> list[str]:
        """The `names` that are not keys of an inner object, which tend to be metadata. If all are, return them all."""
        return [name for name in names if not self[name].is_nested] or names

    def measures(self) -> list[str]:
        """The columns of numbers, apart from those that only number or group the rows."""
        return [name for name in self.of_kind("number") if not self[name].is_bookkeeping]

    def of_kind(self, *kinds: Kind) -> list[str]:
        return [name for name, column in self.items() if column.kind in kinds]


def _column(table: Table, name: str, rows: np.ndarray) -> Column:
    if table.holds_lists(name):
        return Column(name, "list", [], 0, False, 1.0)
    column = table.cells[name]
    cells = [cell_text(cell) for cell in column.iloc[rows]]
    sample = [cell for cell in cells if cell]
    filled = len(sample) / len(cells)
    if not sample and column.dtype in (object, ARROW_TEXT):  # a series that starts late may have escaped the sample
        sample = column[column != ""].head(len(rows)).tolist()
    counts_rows = (
        len(cells) > 1
        and all(cell.isdecimal() and len(cell) < 10 for cell in cells)
        and len({int(cell) - row for cell, row in zip(cells, rows, strict=True)}) == 1
    )
    distinct = len({cell.casefold() for cell in sample})
    return Column(name, _kind(sample), sample, distinct, counts_rows, filled, name in table.nested)


def _kind(sample: list[str]) -> Kind:
    present = [cell for cell in sample if not is_missing(cell)]
    present = present[:: max(1, len(present) // 60)]
    if not present:
        return "empty"
    # Amounts that all happen to be valid as 20240131 are too unlikely, once there are a few.
    if len(present) >= 5 and all(re.fullmatch(r"(19|20)[0-9]{6}", cell) and is_date(cell) for cell in present):
        return "date"
    numbers = [is_number(cell) for cell in present]
    others = [cell for cell, number in zip(present, numbers, strict=True) if not number]
    most = 0.6 * len(present)
    if sum(numbers) >= most:
        return "number"
    if sum(map(is_date, others)) >= most:
        return "date"
    if sum(map(is_clock, others)) >= most:
        return "clock"
    return "prose" if sum(map(is_prose, others)) >= 0.3 * len(present) else "word"

"""Distinguish a file's header from the titles above it and the data below it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from seqarena.components.data.files.delimited.parsing import Row
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.table import is_prose, unique_names
from seqarena.components.data.times.dates import is_date
from seqarena.components.data.values.numbers import is_missing, is_number

TOP_ROWS = 300
"""How many non-blank rows are searched for the header."""
MOST_BELOW = 10
"""The most rows that a footer may have."""

_MOST_ABOVE = 100  # rows before the data
_MOST_TITLES = 10  # rows before a header that is recognised by its names alone
_FEWEST_STEPS = 5  # numbered columns
_MOST_HEADINGS = 300  # cells of a row that are looked up as column names


class HeaderDetector:
    """Finds the header among a file's first non-blank rows, by comparing them with what its data looks like."""

    def __init__(self, rows: list[Row], positions: list[int], names: Sequence[str]) -> None:
        self.rows, self.positions = rows, positions
        self.expected = {headers.key(name) for name in names}
        # The notes under a short, wide table can outnumber its rows.
        last = max((place for place, row in enumerate(rows) if sum(map(bool, row)) > 1), default=0)
        end = last + 1 if sum(map(bool, rows[last])) > MOST_BELOW > len(rows) - last else len(rows)
        body = rows[min(end // 2, _MOST_ABOVE) : end]
        self.width = Counter(map(len, body)).most_common(1)[0][0]
        columns = [[row[place] for row in body if place < len(row) and row[place]] for place in range(self.width)]
        self.used = [place for place, cells in enumerate(columns) if len(cells) > len(body) / 2]
        self.has_prose = any(_mostly(cells, is_prose) and not _mostly(cells, _is_dated) for cells in columns)
        self.tests = self._data_tests(columns)

    @property
    def has_ragged_numbers(self) -> bool:
        """Whether the rows are runs of numbers of many lengths, as sequences are, and not a table with faults."""
        others = sum(len(row) != self.width for row in self.rows)
        is_long = self.width > _FEWEST_STEPS and others > len(self.rows) / 2
        return is_long and all(is_number(cell) for row in self.rows for cell in row[1:_FEWEST_STEPS])

    def _data_tests(self, columns: list[list[str]]) -> dict[int, Callable[[str], bool]]:
        """A test for each column that best tells data from headings: dates, else numbers, else recurring labels."""
        for test in (_is_dated, is_number):
            if found := {place: test for place in self.used if _mostly(columns[place], test)}:
                return dict(found)
        tests: dict[int, Callable[[str], bool]] = {}
        for place in self.used:
            counts = Counter(row[place].casefold() for row in self.rows if place < len(row))
            recurring = frozenset(cell for cell, count in counts.items() if count > 1 and not is_prose(cell))
            if sum(counts[cell] for cell in recurring) > len(self.rows) / 2:
                tests[place] = partial(_is_among, recurring)
        return tests

    def is_data(self, row: Row) -> bool:
        passed = sum(place < len(row) and test(row[place]) for place, test in self.tests.items())
        return passed > 0 and passed >= len(self.tests) / 2 and not self._counts_columns(row) and self._known(row) < 2

    def header_and_start(self) -> tuple[int | None, int]:
        """The indices in `rows` of the header (None if there is none) and of the first data row."""
        if not self.tests:
            return self._by_names_alone()
        data = [self.is_data(row) for row in self.rows[: _MOST_ABOVE + 3]]
        # Export details above the table can look like data too, but hardly three times running.
        run = next((place for place in range(len(data)) if data[place : place + 3] == [True] * 3), None)
        if run is None:
            run = max((place for place, found in enumerate(data) if found), default=len(data))
        candidates = [place for place in range(run) if not data[place] and self._may_be_header(place, data)]
        if not candidates:
            return None, next((place for place, row in enumerate(self.rows) if self._is_full(row) or data[place]), 0)
        header = max(candidates, key=lambda place: self._header_score(place, run))
        start = header + 1
        while not self.has_prose and start < run and self._is_subheading(self.rows[start]):
            start += 1
        return header, start

    def column_names(self, header: int | None, start: int) -> list[str]:
        if header is None:
            return unique_names([""] * self.width)
        names = list(self.rows[header])
        if len(names) == self.width - 1 and self._has_row_names(start):
            names.insert(0, "")  # R leaves out the header of its row names
        block = [row for row in self.rows[max(0, header - 1) : start] if len(row) == len(names) > 1]
        named = [name for name in names if name]
        if len(set(named)) < len(named) and len(levels := [row for row in block if any(row[1:])]) > 1:
            names[1:] = [" ".join(parts).strip() for parts in zip(*map(_fill_merged, levels), strict=True)][1:]
        for row in block:
            names = [
                name or (cell if row is not self.rows[header] else "") for name, cell in zip(names, row, strict=True)
            ]
        # pandas writes the name of its index on a row of its own, below the levels of the columns.
        if start - header > 1 and len(names) > 1 and not any(self.rows[start - 1][1:]):
            names[0] = self.rows[start - 1][0]
        return unique_names(names)

    def _by_names_alone(self) -> tuple[int | None, int]:
        full = [place for place, row in enumerate(self.rows[:_MOST_TITLES]) if self._is_full(row)] or [0]
        first = full[0]
        best = max(full, key=lambda place: self._known(self.rows[place]))
        if self._known(self.rows[best]) > (best != first):
            return best, best + 1
        row, rest = self.rows[first], self.rows[first + 1 :]
        # A single column of short texts shows no sign of a header, and its first input must not be mistaken for one.
        if any(map(is_prose, row)) or (len(row) == 1 and not (rest and self.has_prose and len(row[0].split()) == 1)):
            return None, first
        return first, first + 1

    def _known(self, row: Row) -> int:
        cells = {*row[:_MOST_HEADINGS]} - {""}
        return sum(headers.is_known(cell) or headers.key(cell) in self.expected for cell in cells)

    def _is_full(self, row: Row) -> bool:
        """Whether the row spans the table, as a title does not. An index column may have no header."""
        return sum(map(bool, row)) >= max(min(2, len(self.used)), 0.6 * (len(self.used) - 1)) or (
            len(row) == self.width == 2 and not row[0]
        )

    def _may_be_header(self, place: int, data: list[bool]) -> bool:
        row = self.rows[place]
        if not self._is_full(row):
            # The only row above the data, with a field for each column, is its header however few are named.
            return place == 0 and len(row) > 1 and data[1:2] == [True] and self._known(row) > 0
        if self._known(row) or self._counts_columns(row) or self._follows_details(place, data):
            return True
        if all(column < len(row) and is_missing(row[column]) for column in self.tests if column or row[0]):
            return not row[0] and not any(data[:place])
        # A phrase beside a rare label is data. A phrase in the label's place is a header, as in a questionnaire.
        in_words = any(is_prose(row[column]) for column in self.tests if column < len(row))
        return not any(data[:place]) and (in_words or not self.has_prose or not any(map(is_prose, row)))

    def _follows_details(self, place: int, data: list[bool]) -> bool:
        """Whether a blank line separates the row from narrower ones above, such as a statement's dates and balance."""
        return (
            place > 0
            and self.positions[place] - self.positions[place - 1] > 1
            and data[place + 1 : place + 2] == [True]
            and all(sum(map(bool, row)) < len(self.used) for row in self.rows[:place])
        )

    def _header_score(self, place: int, run: int) -> tuple[int, ...]:
        row = self.rows[place]
        in_units = any(re.fullmatch(r"[(\[].*[)\]]|[%$€£]|[A-Z]{3}|[-=: ]+", cell) for cell in row)
        blanks_below = self.positions[run - 1] - self.positions[place] - (run - 1 - place)
        # Above numbers, the nearest row names the columns. Among texts, a later one is data with a rare label.
        nearness = -place if self.has_prose else place
        return self._known(row) > 1, -blanks_below, self._known(row), len(set(row) - {""}), not in_units, nearness

    def _is_subheading(self, row: Row) -> bool:
        return not self.is_data(row) and not any(is_number(cell) or is_date(cell) for cell in row)

    def _counts_columns(self, row: Row) -> bool:
        """Whether the row is 0, 1, 2, as pandas heads unnamed columns, or a run of years."""
        cells = [cell for cell in row if cell]
        if row is self.rows[0] and (not row[0] or self.has_prose) and cells == list(map(str, range(len(cells)))):
            return True
        steps = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 6]
        is_run = len(steps) >= _FEWEST_STEPS and steps in (list(range(len(steps))), list(range(1, len(steps) + 1)))
        if row is self.rows[0] and is_run and any(map(headers.is_known, cells[:3] + cells[-3:])):
            return True  # the steps of sequences, beside `label` or `id`
        years = [int(cell) for cell in row if re.fullmatch(r"(1[89]|20)\d\d", cell)]
        return len(years) >= max(3, len(self.tests) - 1) and {b - a for a, b in pairwise(years)} in ({1}, {-1}, {5})

    def _has_row_names(self, start: int) -> bool:
        rows = self.rows[start:]
        counts = [row[0] for row in rows] == [str(place) for place in range(1, len(rows) + 1)]
        return counts and all(len(row) == self.width and row[-1] for row in rows)


def _is_dated(cell: str) -> bool:
    return not is_number(cell) and is_date(cell)


def _is_among(labels: frozenset[str], cell: str) -> bool:
    return cell.casefold() in labels


def _mostly(cells: list[str], test: Callable[[str], bool]) -> bool:
    present = [cell for cell in cells[:40] if not is_missing(cell)]
    return bool(present) and sum(map(test, present)) >= len(present) / 2


def _fill_merged(row: Row) -> list[str]:
    """A row of headings, each repeated over the blanks that its merged cell covered."""
    filled = [row[0]]
    for place, cell in enumerate(row[1:]):
        filled.append(cell or (filled[-1] if place else ""))
    return filled

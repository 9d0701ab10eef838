"""Reading a table's column of the numbers to predict."""

from dataclasses import replace

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.numbers import is_missing, is_number, read_numbers, shared_unit
from seqarena.components.data.values.sentinels import matches
from seqarena.components.data.values.spellings import is_same_name
from seqarena.components.evaluation.counts import Floats

_LARGEST = 1e100  # sums of squared errors must stay finite


def read_targets(table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics) -> Floats:
    """The numbers of `column`, with NaN where a cell is empty or marked as missing. A word is refused."""
    missing = options.missing or ()
    if table.cells[column].dtype.kind not in "iuf":
        cells = table.text(column)
        marks = [cell for cell in cells.unique() if any(is_same_name(cell, mark) for mark in missing)]
        is_marked = cells.isin(marks).to_numpy()
        written = [cell for cell in cells[~is_marked].unique() if not is_missing(cell)]
        if (words := [cell for cell in written if not is_number(cell)]) and not shared_unit(written):
            raise _not_numbers(table, column, cells.isin(words).to_numpy())
        kept = cells if table.holds_lists(column) else table.cells[column].astype(object)
        table = replace(table, cells=table.cells.assign(**{column: kept.mask(is_marked, "")}))
    values = np.array(read_numbers(table, column, options.decimal, diagnostics), dtype=np.float64)
    for mark in filter(is_number, missing):
        values[matches(values, _code(mark))] = np.nan
    if (is_endless := np.abs(values) > _LARGEST).any():
        raise _not_numbers(table, column, is_endless)
    return values


def _code(mark: str) -> float:
    try:
        return float(mark.replace(",", "."))
    except ValueError:  # such as $0, which matches as text alone
        return np.nan


def _not_numbers(table: Table, column: str, rows: np.ndarray) -> InputError:
    return InputError(
        f"The column '{column}' must hold a number to predict in each row: see "
        f"{at_lines(table.lines[rows], table.text(column)[rows])}. Correct such cells, give --missing the words that "
        "stand for no value, or choose another column with --target."
    )

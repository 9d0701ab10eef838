"""Find the table in a grid of rows: titles above it, its header rows if it has any, and footers below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.data.files.delimited import malformed_rows
from seqarena.components.data.files.delimited.header_detection import MOST_BELOW, TOP_ROWS, HeaderDetector
from seqarena.components.data.files.delimited.parsing import Grid, Row
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_shape
from seqarena.components.data.tables.table import Diagnostics, Table, is_prose, too_many, unique_names
from seqarena.components.data.values.numbers import is_number

_NO_HEADER = "Found no header, so the columns are called 'column 1', 'column 2' and so on."
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|合计|总计)\W*", re.IGNORECASE)


def find_table(grid: Grid, diagnostics: Diagnostics, *, every_row: bool = False, names: Sequence[str] = ()) -> Table:
    """Extract the table. With `every_row`, a bad row raises instead of being dropped. `names` are expected headers."""
    grid = malformed_rows.split_single_cells(grid, diagnostics)
    filled = [place for place, row in enumerate(grid.rows) if any(row) and not row[0].startswith("```")]
    if not filled:
        raise InputError("The file is empty.")
    check_shape(1, max(map(len, grid.rows)))
    first_rows = malformed_rows.without_punctuation([grid.rows[place] for place in filled[:TOP_ROWS]], grid.delimiter)
    top = HeaderDetector(first_rows, filled[:TOP_ROWS], names)
    header, start = top.header_and_start()
    if start == len(filled):
        raise InputError("The file has a header but no data rows.")
    columns = top.column_names(header, start)
    if skipped := [place for position, place in enumerate(filled[:start]) if position != header]:
        messages = diagnostics.warnings if every_row else diagnostics.notes  # each might have been an input
        messages.append(f"Skipped {counted(len(skipped), 'row')} above the data: {_show(grid, skipped)}.")
    if header is None:
        diagnostics.notes.append(_NO_HEADER)
        if top.has_ragged_numbers:
            columns = unique_names([""] * max(map(len, grid.rows)))
            grid = replace(grid, rows=[row and row + ("",) * (len(columns) - len(row)) for row in grid.rows])
    body = filled[start:]
    if not every_row:
        body = body if grid.continues else _without_footer(grid, body, top, diagnostics)
        body = _without_repeated_headers(grid, body, None if header is None else top.rows[header], diagnostics)
    if len(columns) == 1:  # a blank line is then an empty cell
        first = body[0] if header is None else filled[start - 1] + 1
        last = max(place for place, row in enumerate(grid.rows) if row) if body[-1] == filled[-1] else body[-1]
        last = len(grid.rows) - 1 if grid.continues else last
        body = sorted({*body, *(place for place in range(first, last + 1) if not any(grid.rows[place]))})
    elif every_row:
        end = len(grid.rows) if grid.continues else body[-1] + 1
        body = [place for place in range(body[0], end) if len(grid.rows[place]) > 1 or any(grid.rows[place])]
    return _as_table(grid, body, columns, diagnostics, every_row=every_row)


def find_pairs(grid: Grid, diagnostics: Diagnostics, *, every_row: bool, names: Sequence[str]) -> Table:
    """As `find_table`, for sentence pairs, where a short sentence must not be mistaken for a title or a header."""
    grid = malformed_rows.split_single_cells(grid, diagnostics)
    filled = [place for place, row in enumerate(grid.rows) if any(row)]
    widths = Counter(len(grid.rows[place]) for place in filled[:TOP_ROWS]).most_common(1)
    first = grid.rows[filled[0]] if len(filled) > 1 else ()
    if sum(map(bool, first)) < 2 or len(first) != widths[0][0]:
        return find_table(grid, diagnostics, every_row=every_row, names=names)
    is_header = any(cell in names for cell in first) or all(map(_could_head_sentences, first))
    if not is_header:
        diagnostics.notes.append(_NO_HEADER)
    rest = range(filled[0] + is_header, len(grid.rows) if grid.continues else filled[-1] + 1)
    body = [place for place in rest if any(grid.rows[place]) or (every_row and len(grid.rows[place]) > 1)]
    if is_header and not every_row:
        body = _without_repeated_headers(grid, body, first, diagnostics)
    columns = unique_names(first if is_header else [""] * len(first))
    return _as_table(grid, body, columns, diagnostics, every_row=every_row)


def _could_head_sentences(cell: str) -> bool:
    if is_prose(cell) or is_number(cell) or cell.endswith(tuple(".!?。！？")):
        return False
    return " " not in cell or headers.names_a_language(cell) or any(map(headers.is_known, cell.split()))


def _show(grid: Grid, chosen: list[int]) -> str:
    separator = grid.delimiter or ","
    return at_lines([grid.lines[place] for place in chosen], (separator.join(grid.rows[place]) for place in chosen))


def _without_footer(grid: Grid, body: list[int], top: HeaderDetector, diagnostics: Diagnostics) -> list[int]:
    end = len(body)
    for position in range(len(body) - 1, max(0, len(body) - MOST_BELOW - 1), -1):
        row = grid.rows[body[position]]
        total = None if top.has_prose else next(filter(_TOTAL.fullmatch, row), None)
        # If other rows say Total too, it is the name of a series.
        if total and (not top.is_data(row) or sum(total in grid.rows[place] for place in body) == 1):
            end = position
        elif top.is_data(row) or (top.has_prose and sum(map(bool, row)) > 1) or (top.width == 1 and not top.tests):
            break
        elif (body[position] - body[position - 1] > 1 and (top.tests or len(row) == 1)) or (
            len(row) == 1 < top.width - 1 and top.tests and not top.has_prose
        ):
            end = position
    if footer := body[end:]:
        diagnostics.warnings.append(f"Set aside {counted(len(footer), 'row')} below the data: {_show(grid, footer)}.")
    return body[:end]


def _without_repeated_headers(grid: Grid, body: list[int], header: Row | None, diagnostics: Diagnostics) -> list[int]:
    if header is None or not (repeats := [place for place in body if grid.rows[place] == header]):
        return body
    if len(repeats) == len(body):
        raise InputError("The file has a header but no data rows.")
    diagnostics.warnings.append(f"Set aside {counted(len(repeats), 'repeat')} of the header: {_show(grid, repeats)}.")
    return [place for place in body if grid.rows[place] != header]


def _as_table(grid: Grid, body: list[int], columns: list[str], diagnostics: Diagnostics, *, every_row: bool) -> Table:
    width = len(columns)
    check_shape(len(body), width)
    # Fields under the blank end of a header are overflow too, when few rows have them or they continue a sentence.
    named = max((place + 1 for place, name in enumerate(columns) if name != f"column {place + 1}"), default=width)
    beyond = (grid.rows[place] for place in body if any(grid.rows[place][named:]))
    own_fields = (not malformed_rows.continues(row, named, grid.delimiter) for row in beyond)
    if named < width and sum(own_fields) < len(body) / 10:
        width = named
    malformed_rows.check_swallowed_rows(grid, body, diagnostics)
    hidden = {body[position] for position in malformed_rows.shifted_rows([grid.rows[place] for place in body], width)}
    long = sorted(hidden.union(p for p in body if len(grid.rows[p]) > width and any(grid.rows[p][width:])))
    if long and (joined := malformed_rows.joined_rows(grid, body, long, columns[:width])):
        diagnostics.notes.append(
            f"Read the delimiters that have no quotes around them as part of the text in '{columns[width - 1]}'."
        )
        grid = replace(grid, rows=[joined.get(place, row) for place, row in enumerate(grid.rows)])
        long = [place for place in long if place not in joined]
    if long:
        problem = f"{counted(len(long), 'row')} with more fields than the {width} of the header: {_show(grid, long)}"
        cure = "Quote the fields that hold the delimiter, or name it with --delimiter."
        if every_row or too_many(len(long), len(body)):
            raise InputError(f"Found {problem}. {cure}")
        body = sorted(set(body) - set(long))
        if loss := malformed_rows.bias_without(grid, body, long, columns[:width]):
            raise InputError(f"Found {problem}. To leave them out would {loss}. {cure}")
        diagnostics.warnings.append(f"Set aside {problem}.")
    if width > 1 and (short := [place for place in body if len(grid.rows[place]) < min(width, named)]):
        diagnostics.warnings.append(
            f"Took the last fields of {counted(len(short), 'short row')} as empty: {_show(grid, short)}."
        )
    padding = ("",) * width
    rows = [row if len(row := grid.rows[place]) == width else (row + padding)[:width] for place in body]
    cells = pd.DataFrame(rows, columns=columns[:width], dtype=object)
    empty = [name for place, name in enumerate(cells, 1) if name == f"column {place}" and not cells[name].any()]
    return Table(cells.drop(columns=empty), np.array(grid.lines, dtype=np.int64)[body], grid.delimiter)

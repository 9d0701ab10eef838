"""Workbooks and Parquet. Their libraries are imported only when such a file turns up."""

import io
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import listed
from seqarena.components.data.files.delimited.parsing import Grid
from seqarena.components.data.files.sheet_limits import check_extent
from seqarena.components.data.files.typed import typed_table, typed_text
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import check_shape, check_size
from seqarena.components.data.tables.table import Diagnostics, Table

PARQUET = b"PAR1"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"

_UNPACKED = "The Parquet file, once decompressed,"


def read_parquet(data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        facts = file.metadata
        check_shape(facts.num_rows, facts.num_columns)
        size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
        check_size(size, _UNPACKED)
        _check_repeats(data, facts)
        frame = file.read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        raise damaged_parquet(error) from None
    return typed_table(frame)


def damaged_parquet(error: Exception) -> InputError:
    return InputError(f"The Parquet file is damaged or cut short: {_first_line(error)}")


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def _check_repeats(data: bytes, facts: Any) -> None:
    """Check the expanded size. Parquet stores a repeated value once, so a small file can hold any amount of data."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    groups, leaves = range(facts.num_row_groups), range(facts.num_columns)
    check_shape(1, 1, sum(facts.row_group(group).column(leaf).num_values for group in groups for leaf in leaves))
    texts = [
        facts.schema.column(leaf).path for leaf in leaves if facts.schema.column(leaf).physical_type == "BYTE_ARRAY"
    ]
    file, size = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts), 0
    for group in groups if texts else ():
        for cells in (
            cells for column in file.read_row_group(group, texts).columns for cells in _leaves(column.chunks)
        ):
            size += pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
            check_size(size, _UNPACKED)


def _leaves(arrays: list[Any]) -> Iterator[Any]:
    """The dictionary-encoded arrays within lists and objects."""
    for array in arrays:
        if hasattr(array, "dictionary"):
            yield array
        elif hasattr(array, "values"):
            yield from _leaves([array.values])
        elif hasattr(array, "field"):
            yield from _leaves(array.flatten())


def read_sheet(data: bytes, sheet: str | None, diagnostics: Diagnostics) -> Grid:
    """Read the requested sheet, or else the visible one with the most rows, since a cover page is short."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        if not data.startswith(OLD_EXCEL):
            check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        shown = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible] or names
        sheets = (book.get_sheet_by_name(name) for name in (shown if sheet is None else [_sheet_name(sheet, names)]))
        chosen = max(sheets, key=lambda found: found.height, default=None)
        cells = chosen.to_python() if chosen else []
    except (InputError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in the library's Rust is no Exception, and has no class to import
        raise InputError(f"The workbook is damaged or protected by a password: {_first_line(error)}.") from None
    if chosen is None or chosen.height == 0:
        raise InputError("The sheet is empty.")
    if sheet is None and len(names) > 1:
        diagnostics.notes.append(
            f"Read the sheet '{chosen.name}', the longest of {listed(shown)}; --sheet changes that."
        )
    top, left = chosen.start or (0, 0)
    for (first, column), (last, _) in chosen.merged_cell_ranges or ():
        _fill_down(cells, first - top, last - top, column - left)
    return Grid([tuple(map(_cell, row)) for row in cells], list(range(top + 1, top + 1 + len(cells))))


def _fill_down(cells: list[list[Any]], first: int, last: int, column: int) -> None:
    """Copy a cell that is merged over several rows of data, such as their year or label, into each row."""
    if 0 <= first < len(cells) and 0 <= column < len(cells[first]):
        for row in cells[first + 1 : last + 1]:
            if any(cell != "" for cell in row):
                row[column] = cells[first][column]


def _sheet_name(sheet: str, names: list[str]) -> str:
    if name := headers.lookup(sheet, names):
        return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"There is no sheet '{sheet}' for --sheet. {suggest(sheet, names)}")


def _cell(cell: object) -> str:
    return cell.date().isoformat() if isinstance(cell, datetime) and cell.time() == time.min else typed_text(cell)

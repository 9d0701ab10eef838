"""Workbooks and Parquet. Their libraries are imported only when such a file turns up."""

import io
import re
import zipfile
from datetime import datetime, time

from seqarena.components.data import headers
from seqarena.components.data.delimited import Grid
from seqarena.components.data.limits import check_shape, check_size
from seqarena.components.data.table import Remarks, Table, cell_text, listed, typed_table
from seqarena.components.errors import InputError, suggest

PARQUET = b"PAR1"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_parquet(data: bytes) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        facts = file.metadata
        check_shape(facts.num_rows, facts.num_columns)
        size = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
        check_size(size, "The Parquet file, once decompressed,")
        frame = file.read().to_pandas()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"The Parquet file is damaged or cut short: {str(error).splitlines()[0]}") from None
    return typed_table(frame)


def read_sheet(data: bytes, sheet: str | None, remarks: Remarks) -> Grid:
    """The sheet that was asked for, else the one with the most rows: a cover page is short."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        _check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        sheets = [book.get_sheet_by_name(name) for name in (names if sheet is None else [_sheet_name(sheet, names)])]
        chosen = max(sheets, key=lambda found: found.height, default=None)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"The workbook is damaged or protected by a password: {error}.") from None
    if chosen is None or chosen.height == 0:
        raise InputError("The sheet is empty.")
    if sheet is None and len(names) > 1:
        remarks.notes.append(f"Read the sheet '{chosen.name}', the longest of {listed(names)}; --sheet changes that.")
    rows = [tuple(map(_cell, row)) for row in chosen.to_python()]
    first = 1 + (chosen.start[0] if chosen.start else 0)
    return Grid(rows, list(range(first, first + len(rows))))


def _sheet_name(sheet: str, names: list[str]) -> str:
    if name := headers.lookup(sheet, names):
        return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InputError(f"There is no sheet '{sheet}' for --sheet. {suggest(sheet, names)}")


def _check_extent(data: bytes) -> None:
    """A sheet is held as a full rectangle, so one stray cell far from the table can take all memory."""
    if data.startswith(OLD_EXCEL):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as file:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', file.read(4096))
                if corner:
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                    check_shape(int(corner[2]), columns)


def _cell(cell: object) -> str:
    return cell.date().isoformat() if isinstance(cell, datetime) and cell.time() == time.min else cell_text(cell)

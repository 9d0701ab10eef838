"""Read a sheet of a workbook. The library is imported only when such a file turns up."""

import io
import re
import zipfile
from datetime import datetime, time
from typing import IO, Any
from xml.parsers import expat

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import listed
from seqarena.components.data.files.delimited.parsing import Grid
from seqarena.components.data.files.typed import typed_text
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import MAX_SHEET_CELLS
from seqarena.components.data.tables.table import Diagnostics

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_BLOCK = 2**22
# Cells with content. Those that only have a style, however far they go, take no room.
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')


def read_sheet(data: bytes, sheet: str | None, diagnostics: Diagnostics) -> Grid:
    """Read the requested sheet, or else the visible one with the most rows, since a cover page is short."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    try:
        if not data.startswith(OLD_EXCEL):
            _check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        shown = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible] or names
        sheets = (book.get_sheet_by_name(name) for name in (shown if sheet is None else [_sheet_name(sheet, names)]))
        chosen = max(sheets, key=lambda found: found.height, default=None)
        cells = chosen.to_python() if chosen else []
    except (InputError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in the library's Rust is no Exception, and has no class to import
        cause = str(error).partition("\n")[0]
        raise InputError(f"The workbook is damaged or protected by a password: {cause}.") from None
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


def _check_extent(data: bytes) -> None:
    """Refuse a sheet that is too large. Each is loaded as a full rectangle, so one stray cell can take all memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name == "content.xml" or (name.startswith("xl/worksheets/") and name.endswith(".xml")):
                with archive.open(name) as file:
                    (_check_open_document if name == "content.xml" else _check_excel)(file)


def _check(rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet reaches row {rows:,} and column {columns:,}, over the limit of {MAX_SHEET_CELLS:,} cells. "
            "Delete any stray cells, or save it as CSV or Parquet."
        )


def _check_excel(file: IO[bytes]) -> None:
    """Scan the cell addresses, since a sheet's declared size may be absent or count cells that were emptied."""
    rows, columns, tail = 0, 0, b""
    while block := file.read(_BLOCK):
        cells, tail = _FILLED.findall(tail + block), block[-200:]  # blocks overlap, so that no tag is cut in two
        if not cells:
            continue
        rows = max(rows, *map(int, {row for _, row in cells}))
        letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
        columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))))
        _check(rows, columns)


def _check_open_document(file: IO[bytes]) -> None:
    """Count the rows and columns. OpenDocument cells have no addresses, only repeat counts."""
    row = column = widest = 0

    def opened(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, widest
        if tag == "table:table":
            row = widest = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                _check(row, widest := max(widest, column))

    parser = expat.ParserCreate()
    parser.StartElementHandler = opened
    parser.ParseFile(file)

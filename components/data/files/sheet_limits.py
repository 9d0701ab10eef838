"""Limit the size of a workbook's sheets. Each is loaded as a full rectangle, so one stray cell can take all memory."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.parsers import expat

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.limits import MAX_SHEET_CELLS

_BLOCK = 2**22
# Cells with content. Those that only have a style, however far they go, take no room.
_FILLED = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')


def check_extent(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name == "content.xml":
                _check_open_document(archive, name)
            elif name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_excel(archive, name)


def _check(rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"A sheet reaches row {rows:,} and column {columns:,}, over the limit of {MAX_SHEET_CELLS:,} cells. "
            "Delete any stray cells, or save it as CSV or Parquet."
        )


def _check_excel(archive: zipfile.ZipFile, name: str) -> None:
    """Scan the cell addresses, since a sheet's declared size may be absent or count cells that were emptied."""
    rows, columns = 0, 0
    for cells in filter(None, map(_FILLED.findall, _blocks(archive, name))):
        rows = max(rows, *map(int, {row for _, row in cells}))
        letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
        columns = max(columns, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))))
        _check(rows, columns)


def _check_open_document(archive: zipfile.ZipFile, name: str) -> None:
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
    with archive.open(name) as file:
        parser.ParseFile(file)


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yield an archive member in overlapping blocks, so that no XML tag is lost at a boundary."""
    with archive.open(name) as file:
        tail = b""
        while block := file.read(_BLOCK):
            yield tail + block
            tail = block[-200:]

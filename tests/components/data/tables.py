"""Small tables to save in many ways, and short views of what was read."""

import io
import json
import zipfile

import openpyxl

from seqarena.components.data.calendars.calendar import format_times

TEXTS = [f"the parcel number {number} came late" for number in range(8)]
LABELS = ["good", "bad"] * 4


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def json_lines(*records):
    return lines(*map(json.dumps, records))


def workbook(rows, merged=(), hidden=()):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    if hidden:
        sheet = book.create_sheet()
        sheet.sheet_state = "hidden"
        for row in hidden:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def with_sheet(content, change):
    """A workbook whose archive is whole, with the XML of its sheet changed."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith("sheet1.xml") else old.read(name))
    return buffer.getvalue()


def dated(times, header="date,sales"):
    return lines(header, *(f'"{time}",{10 + place}' for place, time in enumerate(times)))


def labelled(pattern="{},{}"):
    return lines(*map(pattern.format, TEXTS, LABELS))


def times_of(dataset):
    return format_times(dataset.frame["time"].to_numpy())


def values_of(dataset):
    return [None if value != value else value for value in dataset.frame["value"]]


def ids_of(dataset):
    return list(dataset.frame["id"].unique())


def warned(dataset):
    return " ".join(dataset.warnings)

"""The period labels of a table, from one column or from a year's column and a part's."""

import re

import numpy as np
import pandas as pd

from seqarena.components.data.calendars.calendar import FIRST_YEAR, LAST_YEAR
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.times.dates import is_date
from seqarena.components.data.times.day_order import full_years
from seqarena.components.data.times.period_labels import Label, Unit, read_labels
from seqarena.components.data.times.respelling import respelled_periods

_LETTERS = (
    (headers.QUARTER, "Q"),
    (headers.WEEK, "W"),
    (headers.PERIOD, "P"),
    (headers.MONTH, "M"),
    (headers.DAY, "D"),
)
_MOST = 0.9  # the rest may be footnotes
_SAMPLE = 20


def numbering_of(options: ReadOptions) -> str:
    """The `date_format`, if it says how the parts of a year are numbered."""
    form = options.date_format or ""
    return form if form.endswith(("-weeks", "-periods", "-months")) else ""


def column_labels(
    table: Table, time: list[str], options: ReadOptions, diagnostics: Diagnostics
) -> tuple[pd.DataFrame, np.ndarray] | None:
    """The distinct labels that can be read and each row's place among them, or -1. None if the times are no labels."""
    form, said = options.date_format, Diagnostics()
    if table.cells[time[0]].dtype.kind == "M" or (form and ("%" in form or form in ("excel", "epoch"))):
        return None
    codes, parts = table.combinations(time[:2])
    texts = parts[0].str.cat(parts[1:], sep=" ").tolist() if len(parts) > 1 else parts[0].tolist()
    if len(parts) > 1:
        parts = [part.str.removesuffix(".0") for part in parts]
        letter = next((letter for words, letter in _LETTERS if headers.is_called(time[1], words)), "P")
        letter = "P" if numbering_of(options).endswith("-periods") else letter
        fiscal = "FY" * headers.is_fiscal(time[0])
        cells = parts[0].str.replace(r"^(?=\d)", fiscal, regex=True) + " "
        cells = (cells + parts[1].str.replace(r"^(?=\d+$)", letter, regex=True)).tolist()
    else:
        cells = respelled_periods(parts[0].to_numpy(), said).tolist()
    bare = _bare_unit(time[-1], cells, numbering_of(options))
    if not any(read_labels(cells[:: max(1, len(cells) // _SAMPLE)], bare)):
        return None
    read = read_labels(cells, bare)
    others = [cell for cell, label in zip(cells, read, strict=True) if cell and not label]
    are_footnotes = len(others) < len(cells) / 2 and not any(
        is_date(cell) or not re.search(r"[^\W\d]", cell) for cell in others
    )
    if len(others) > (1 - _MOST) * len(cells) and not are_footnotes:
        return None
    is_read = np.array([label is not None for label in read])
    labels = pd.DataFrame([label for label in read if label], columns=Label._fields).assign(
        text=np.array(texts, object)[is_read]
    )
    labels["year"] = full_years(labels["year"].to_numpy())
    if any(map(headers.is_fiscal, time[:2])):
        labels["is_fiscal"] |= ~labels["is_named"]  # Apr 2020 is a calendar month under any header
    units = set(labels["unit"])
    if units == {"year"} and not (labels["is_fiscal"].any() or options.fiscal_start):
        return None  # they may be step numbers
    if (form == "steps" and units != {"week"}) or not labels["year"].between(FIRST_YEAR + 1, LAST_YEAR - 1).all():
        return None
    diagnostics.notes += said.notes
    return labels, np.where(is_read, np.cumsum(is_read) - 1, -1)[codes]


def _bare_unit(header: str, cells: list[str], numbering: str) -> Unit:
    """What the 07 of 2020-07 counts."""
    is_weekly = headers.is_called(header, headers.WEEK) or numbering.endswith("-weeks")
    if is_weekly and (len(cells) <= 12 or not all(read_labels(cells))):  # several years of weeks go beyond 12
        return "week"
    if numbering.endswith("-periods"):
        return "period"
    if headers.is_called(header, headers.MONTH) or "yyyymm" in headers.key(header):
        return "period" if headers.is_fiscal(header) else "month"
    is_numbered = re.compile(r"0\d\d\D\d{4}|\d{4}\D?13|13\D\d{4}").fullmatch
    return "period" if headers.is_fiscal(header) or any(map(is_numbered, cells)) else "month"

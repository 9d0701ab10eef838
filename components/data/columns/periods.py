"""Read a table's times as periods, such as 2018 Q1, from one column or from a year's column and a part's.

A column may mix periods of several lengths, and a period 13 may be four weeks, the annual figure, or closing entries.
"""

import re
from typing import get_args

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, quoted
from seqarena.components.data.calendars.calendar import FIRST_YEAR, LAST_YEAR
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_targets
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.times.ambiguous_formats import normalize_periods
from seqarena.components.data.times.dates import is_date
from seqarena.components.data.times.days import full_years
from seqarena.components.data.times.period_labels import Label, Unit, read_labels
from seqarena.components.data.times.periods import MONTHS_IN
from seqarena.components.data.values.numbers import read_numbers

_LETTERS = (
    (headers.QUARTER, "Q"),
    (headers.WEEK, "W"),
    (headers.PERIOD, "P"),
    (headers.MONTH, "M"),
    (headers.DAY, "D"),
)
_MOST = 0.9  # the rest may be footnotes
_SAMPLE = 20
_UNITS: tuple[Unit, ...] = get_args(Unit)
_LAST_CLOSING_PERIOD = 16
_ALIKE = 3.0  # the ratio within which a period is of the others' size
_ROUNDING = 0.005


def numbering_of(options: ReadOptions) -> str:
    """The `date_format`, if it says how the parts of a year are numbered."""
    form = options.date_format or ""
    return form if form.endswith(("-weeks", "-periods", "-months")) else ""


def column_labels(
    table: Table, time: list[str], options: ReadOptions, diagnostics: Diagnostics
) -> tuple[pd.DataFrame, np.ndarray] | None:
    """The distinct labels that can be read and each row's place among them, or -1. None if the times are no labels."""
    form, messages = options.date_format, Diagnostics()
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
        cells = normalize_periods(parts[0].to_numpy(), messages).tolist()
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
    labels = pd.DataFrame([label for label in read if label], columns=Label._fields)
    labels["text"] = np.array(texts, object)[is_read]
    labels["year"] = full_years(labels["year"].to_numpy())
    if any(map(headers.is_fiscal, time[:2])):
        labels["is_fiscal"] |= ~labels["is_named"]  # Apr 2020 is a calendar month under any header
    units = set(labels["unit"])
    if units == {"year"} and not (labels["is_fiscal"].any() or options.fiscal_start):
        return None  # they may be step numbers
    if (form == "steps" and units != {"week"}) or not labels["year"].between(FIRST_YEAR + 1, LAST_YEAR - 1).all():
        return None
    diagnostics.notes += messages.notes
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


def finest_rows(
    table: Table, time: list[str], rows: pd.DataFrame, options: ReadOptions, diagnostics: Diagnostics
) -> np.ndarray:
    """Select each series' finest periods, since statistical offices list yearly and quarterly totals among the months.

    `rows` has the label of each row of `table`.
    """
    fineness = rows["unit"].map(_UNITS.index).to_numpy()
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else []
    ids = ids or [name for name in table.columns if name not in time and headers.is_called(name, headers.SERIES)]
    is_monthly = _UNITS[fineness.max()] not in ("period", "week")
    series = table.joined(ids, "/").codes if ids and is_monthly else np.zeros(len(rows), np.int8)
    finest = fineness == pd.Series(fineness).groupby(series).transform("max").to_numpy()
    months = rows["unit"].map({**MONTHS_IN, "week": 12 / 52}) * (rows["number"] - 1) * (rows["unit"] != "year")
    starts, texts = pd.Series((12 * rows["year"] + months).to_numpy()), rows["text"].to_numpy()
    if (later := (starts > starts.where(finest).groupby(series).transform("max")).to_numpy()).any():
        raise InputError(
            f"The times in '{','.join(time)}' mix periods of several lengths, and the shortest end before "
            f"{at_lines(table.lines[later], texts[later])}. Keep the rows of one length, or name the column that tells "
            "them apart with --id."
        )
    reason = f"for whole years, longer periods or closing entries, among rows such as {quoted(texts[finest][0])}"
    diagnostics.set_aside(table.lines[~finest], reason, texts[~finest])
    return np.asarray(finest)


def periods_in_a_year(table: Table, time: list[str], rows: pd.DataFrame, options: ReadOptions) -> int:
    """Infer how many numbered periods a year has. `rows` has the label of each row of `table`."""
    numbering = numbering_of(options)
    if numbering and not numbering.endswith("-weeks"):
        return 12 if numbering == "calendar-months" else int(numbering.removesuffix("-periods"))
    last = rows[rows["unit"] == "period"].groupby("year")["number"].max()
    highest = int(last.max())
    if numbering or (len(last) == 1 and highest > _LAST_CLOSING_PERIOD):
        return max(highest, 52)
    if highest <= 12:
        return highest if len(last) > 1 and highest in (2, 4) else 12
    if highest > _LAST_CLOSING_PERIOD:
        return highest
    has_thirteen = highest == 13 and (last.iloc[:-1] == 13).all()
    if has_thirteen and _thirteenth_is_ordinary(table, time, rows, options):
        return 13
    raise InputError(
        f"In '{','.join(time)}', the periods after 12 look like annual figures or closing entries. Give --date-format "
        f"12-periods to set them aside, or --date-format {highest}-periods if a year has {highest} alike."
    )


def _thirteenth_is_ordinary(table: Table, time: list[str], rows: pd.DataFrame, options: ReadOptions) -> bool:
    """Whether its values are of the others' size, and yet not their mean."""
    given = options.target and headers.resolve_all(options.target, table.columns, "--target")
    is_last, years = (rows["number"] == 13).to_numpy(), rows["year"].to_numpy()
    for target in given or guess_targets(ColumnProfile(table), time, long=False):
        sizes = pd.Series(np.abs(read_numbers(table, target, options.decimal, Diagnostics())))
        ratios = (sizes.where(is_last).groupby(years).mean() / sizes.mask(is_last).groupby(years).mean()).dropna()
        if 1 / _ALIKE < ratios.median() < _ALIKE and ((ratios - 1).abs() > _ROUNDING).any():
            return True
    return False

"""How many numbered periods a year has. A period 13 may be four weeks, the annual figure, or closing entries."""

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_targets
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.numbers import read_numbers

_LAST_CLOSING_PERIOD = 16
_ALIKE = 3.0  # the ratio within which a period is of the others' size
_ROUNDING = 0.005


def periods_in_a_year(
    table: Table, time: list[str], labels: pd.DataFrame, codes: np.ndarray, numbering: str, options: ReadOptions
) -> int:
    """`labels` are the distinct times of `table`, and `codes` each row's place among them."""
    if numbering and not numbering.endswith("-weeks"):
        return 12 if numbering == "calendar-months" else int(numbering.removesuffix("-periods"))
    periods = labels[labels["unit"] == "period"]
    last = periods.groupby("year")["number"].max()
    highest = int(last.max())
    if numbering or (len(last) == 1 and highest > _LAST_CLOSING_PERIOD):
        return max(highest, 52)
    if highest <= 12:
        return highest if len(last) > 1 and highest in (2, 4) else 12
    if highest > _LAST_CLOSING_PERIOD:
        return highest
    if (
        highest == 13
        and (last.iloc[:-1] == 13).all()
        and _thirteenth_is_ordinary(table, time, labels.iloc[codes], options)
    ):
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

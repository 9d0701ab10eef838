"""Columns of times that hold periods of several lengths."""

from typing import get_args

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, quoted
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.times.fiscal import MONTHS_IN
from seqarena.components.data.times.period_labels import Unit

_UNITS: tuple[Unit, ...] = get_args(Unit)


def finest_rows(
    table: Table,
    time: list[str],
    labels: pd.DataFrame,
    codes: np.ndarray,
    options: ReadOptions,
    diagnostics: Diagnostics,
) -> np.ndarray:
    """Statistical offices list years and quarters among the months that they sum up. Each series keeps its finest."""
    fineness = labels["unit"].map(_UNITS.index).to_numpy()[codes]
    if fineness.min() == fineness.max():
        return np.ones(len(codes), dtype=bool)
    ids = headers.resolve_all(options.id, table.columns, "--id") if options.id else []
    ids = ids or [name for name in table.columns if name not in time and headers.is_called(name, headers.SERIES)]
    is_monthly = _UNITS[fineness.max()] not in ("period", "week")
    series = table.joined(ids, "/").codes if ids and is_monthly else np.zeros(len(codes), np.int8)
    finest = fineness == pd.Series(fineness).groupby(series).transform("max").to_numpy()
    months = labels["unit"].map({**MONTHS_IN, "week": 12 / 52}) * (labels["number"] - 1) * (labels["unit"] != "year")
    starts = pd.Series((12 * labels["year"] + months).to_numpy()[codes])
    texts = labels["text"].to_numpy()[codes]
    if (later := (starts > starts.where(finest).groupby(series).transform("max")).to_numpy()).any():
        raise InputError(
            f"The times in '{','.join(time)}' mix periods of several lengths, and the shortest end before "
            f"{at_lines(table.lines[later], texts[later])}. Keep the rows of one length, or name the column that tells "
            "them apart with --id."
        )
    if not finest.all():
        diagnostics.warnings.append(
            f"Set aside {counted(int((~finest).sum()), 'row')} for whole years, longer periods or closing entries, "
            f"among rows such as {quoted(texts[finest][0])}: {at_lines(table.lines[~finest], texts[~finest])}."
        )
    return np.asarray(finest)

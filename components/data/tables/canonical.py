"""Concatenate, group and split canonical tables of series without creating a Python string for each row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from seqarena.components.data.tables.table import cell_text

COVARIATE = "covariate:"
FUTURE = "future"
WEIGHT = "weight"


def rows_by_id(frame: pd.DataFrame) -> dict[str, NDArray[np.int64]]:
    """The positions of each series' rows, series in order of first appearance."""
    codes, ids = frame["id"].factorize()
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return {str(key): rows for key, rows in zip(ids, groups, strict=False)}


def spans_by_id(frame: pd.DataFrame) -> dict[str, slice | NDArray[np.int64]]:
    """As `rows_by_id`, but slices if each series' rows lie together, so that indexing copies nothing."""
    column = frame["id"]
    codes = column.array.codes if is_categorical(column) else column.factorize()[0]
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1])[: len(codes)])
    if len(np.unique(codes[starts])) < len(starts):
        return dict(rows_by_id(frame))
    bounds = [*starts.tolist(), len(codes)]
    return dict(zip(map(str, column.iloc[starts]), map(slice, bounds, bounds[1:]), strict=True))


def is_categorical(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def categorical_from_codes(codes: np.ndarray, words: Sequence[str] | np.ndarray) -> pd.Categorical:
    """`words[codes]` as a categorical, in which the empty string and the code -1 are missing. `words` may repeat."""
    places, distinct = pd.factorize(np.array([word or None for word in words], dtype=object))
    return pd.Categorical.from_codes(np.append(places, -1).astype(np.int32)[codes], pd.Index(distinct, dtype=object))


def as_categorical(column: pd.Series) -> pd.Categorical:
    if is_categorical(column):
        return column.array
    codes, distinct = column.factorize()
    return categorical_from_codes(codes, [cell_text(cell) for cell in distinct.tolist()])


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables. `pd.concat` would expand categorical columns into strings if their categories differ."""
    columns = {}
    for name in frames[0]:
        parts = [frame[name] for frame in frames]
        worded = any(map(is_categorical, parts))
        columns[name] = (
            union_categoricals([*map(as_categorical, parts)]) if worded else pd.concat(parts, ignore_index=True)
        )
    return pd.DataFrame(columns, copy=False)


def grouped(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with the rows of each series together, in their order."""
    return taken(frame, frame["id"].factorize()[0].argsort(kind="stable"))


def taken(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """Select `rows` with a single copy, and renumber them from 0."""
    return pd.DataFrame({name: column.array[rows] for name, column in frame.items()}, copy=False)


def with_future(frame: pd.DataFrame, future: pd.DataFrame | None) -> pd.DataFrame:
    """Combine `frame` and `future` into one table to store. `without_future` separates them again."""
    if future is None:
        return frame
    return stacked([frame.assign(**{FUTURE: False}), future.assign(**{FUTURE: True})])


def without_future(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    if FUTURE not in table:
        return table, None
    ahead, rest = table[FUTURE].to_numpy(), table.drop(columns=FUTURE)
    return taken(rest, ~ahead), taken(rest, ahead)

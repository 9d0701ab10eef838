"""Match the rows of a later table with those of a stored history, by id and time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqarena.components.data.tables.canonical import (
    as_categorical,
    grouped,
    is_categorical,
    rows_by_id,
    stacked,
    taken,
)
from seqarena.components.tasks.forecast.data.series import Flags, Ints

_ROUNDING = 1e-6  # an export may write the same number with fewer digits


def places_in(stored: pd.DataFrame, rows: pd.DataFrame) -> Ints:
    """For each of `rows`, the position of the stored row with its id and time, or -1."""
    known, times, wanted = rows_by_id(stored), stored["time"].to_numpy(), rows["time"].to_numpy()
    found = np.full(len(rows), -1)
    for key, places in rows_by_id(rows).items():
        if (own := known.get(key)) is not None:
            nearest = own[np.minimum(np.searchsorted(times[own], wanted[places]), len(own) - 1)]
            found[places] = np.where(times[nearest] == wanted[places], nearest, -1)
    return found


def cells_at(column: pd.Series, places: Ints) -> pd.Series:
    """The cells of `column` at `places`, and a missing one for each -1."""
    return pd.Series(column.array.take(places, allow_fill=True))


def differing(cells: pd.Series, stored: pd.Series) -> Flags:
    """Which `cells` hold something that their `stored` counterparts do not."""
    if is_categorical(cells) or is_categorical(stored):
        ours, theirs = as_categorical(cells), as_categorical(stored)
        is_same = ours.codes == theirs.set_categories(ours.categories).codes
    else:
        is_same = np.isclose(cells.to_numpy(np.float64), stored.to_numpy(np.float64), rtol=_ROUNDING, atol=0)
    return np.asarray(cells.notna().to_numpy() & ~is_same)


def in_order(tables: Sequence[pd.DataFrame], like: pd.DataFrame) -> pd.DataFrame:
    """One canonical table of several whose rows may interleave. The series of `like` come first, in its order."""
    both = stacked(tables)
    codes, keys = both["id"].factorize()
    ranks = {key: rank for rank, key in enumerate(dict.fromkeys([*like["id"].unique(), *keys]))}
    return taken(both, np.lexsort((both["time"].to_numpy(), np.array([ranks[key] for key in keys])[codes])))


def with_future_rows(frame: pd.DataFrame, future: pd.DataFrame | None) -> pd.DataFrame:
    """One canonical table in which each series goes on into its `future`."""
    return frame if future is None else grouped(stacked([frame, future]))

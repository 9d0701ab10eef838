"""Which rows of tables are copies or near copies of one another, whatever their labels."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from seqarena.components.core.folds import FOLD
from seqarena.components.core.layout import GROUP, ROW_ID, Layout
from seqarena.components.evaluation.counts import Ints
from seqarena.components.splitting.near_copies import bare_words, components, near_copy_groups

_NOT_INPUTS = (FOLD, "line", "id", "label", "target", ROW_ID, GROUP)


def row_groups(layout: Layout, *frames: pd.DataFrame) -> list[Ints]:
    """Return a group id for each row of each table, shared with its near copies in all the tables."""

    def column(name: str) -> list[str]:
        return [text for frame in frames for text in column_texts(frame, name)]

    if shared := [name for name in layout.text_columns if all(name in frame for frame in frames)]:
        group = near_copy_groups(zip(*map(column, shared), strict=True))
    else:
        numbers: dict[tuple[str, ...], int] = {}
        rows = (row for frame in frames for row in _inputs(layout, frame))
        group = np.array([numbers.setdefault(row, len(numbers)) for row in rows], np.int64)
    if target := layout.reversible_target:
        pairs = list(zip(map(bare_words, column(shared[0])), map(bare_words, column(target)), strict=True))
        group_of = dict(zip(pairs, group.tolist(), strict=True))
        swapped = np.array([group_of.get(pair[::-1], group_of[pair]) for pair in pairs], dtype=np.int64)
        group = components(len(group), group, swapped)[group]
    return np.split(group, np.cumsum([len(frame) for frame in frames[:-1]], dtype=np.int64))


def unseen_rows(
    layout: Layout, rows: pd.DataFrame, seen: Sequence[pd.DataFrame], test: pd.DataFrame | None = None
) -> pd.DataFrame:
    """The rows that have no near copy in any of the `seen` tables.

    `test` is a part that was split off from them. What counts as a template depends on all the texts compared, so its
    rows are not compared again, except to find exact copies.
    """
    if seen := [other for other in seen if len(other)]:
        own, *others = row_groups(layout, rows, *seen)
        is_seen = np.isin(own, np.concatenate(others))
        if test is not None and is_seen.any():
            held_out = set(_inputs(layout, test)).difference(*(_inputs(layout, other) for other in seen))
            is_seen &= np.array([row not in held_out for row in _inputs(layout, rows)])
        rows = rows[~is_seen]
    return rows.reset_index(drop=True)


def _inputs(layout: Layout, frame: pd.DataFrame) -> Iterator[tuple[str, ...]]:
    if names := [name for name in layout.text_columns if name in frame]:
        return zip(*(column_texts(frame, name) for name in names), strict=True)
    return zip(*(map(_written, frame[name]) for name in sorted(set(frame) - {*_NOT_INPUTS})), strict=True)


def _written(cell: object) -> str:
    """A cell as text that is the same for a list and for the array that Parquet gives back for it."""
    if isinstance(cell, bytes):  # their text would take three times their memory
        return hashlib.blake2b(cell, digest_size=16).hexdigest()
    return str([*map(_written, cell)] if isinstance(cell, list | tuple | np.ndarray) else cell)


def column_texts(frame: pd.DataFrame, column: str) -> list[str]:
    """The texts of a column, with any tokens joined by spaces."""
    return [cell if isinstance(cell, str) else " ".join(cell) for cell in frame[column]]

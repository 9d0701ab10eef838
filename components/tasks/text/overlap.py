"""Which rows of text tables are near copies of one another, whatever their labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqarena.components.tasks.text.near_copies import Ints, bare_words, components, near_copy_groups

_INPUTS = ("context", "tokens", "text", "text_pair")  # a shared context flatters a model even under another question


def row_groups(*frames: pd.DataFrame) -> list[Ints]:
    """For each table, a number for each row that it shares with its near copies in all the tables."""
    shared = set.intersection(*(set(frame.columns) for frame in frames))

    def column(name: str) -> list[str]:
        return [cell if isinstance(cell, str) else " ".join(cell) for frame in frames for cell in frame[name]]

    group = near_copy_groups(zip(*(column(name) for name in _INPUTS if name in shared), strict=True))
    if "target" in shared:
        pairs = list(zip(map(bare_words, column("text")), map(bare_words, column("target")), strict=True))
        group_of = dict(zip(pairs, group.tolist(), strict=True))
        swapped = np.array([group_of.get(pair[::-1], group_of[pair]) for pair in pairs], dtype=np.int64)
        group = components(len(group), group, swapped)[group]
    return np.split(group, np.cumsum([len(frame) for frame in frames[:-1]], dtype=np.int64))


def unseen_rows(rows: pd.DataFrame, seen: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows that have no near copy in any of the `seen` tables."""
    if seen := [other for other in seen if len(other)]:
        own, *others = row_groups(rows, *seen)
        rows = rows[~np.isin(own, np.concatenate(others))]
    return rows.reset_index(drop=True)

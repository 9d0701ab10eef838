"""Splitting by a hash of the text, so that copies stay together and a row stays in its part when the file grows."""

import hashlib
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.data.values.words import fold

Rows: TypeAlias = NDArray[np.bool_]
Places: TypeAlias = NDArray[np.float64]

TEST_SHARE = 0.15
HELD_OUT_OVERLAP = 0.1
"""The share of a validation or test file that may also be in the other before it is dropped from validation."""
VALIDATION_IS_TEST = (
    "All or nearly all of the validation file is also in the test file, so the test would choose the winner. "
    "Leave out --validation, and a validation part is split off the training data."
)


def places(texts: Sequence[str]) -> Places:
    """Hash each text to a position in [0, 1). Changing this function would move every user's test rows."""
    digests = (hashlib.blake2b(fold(text).encode(errors="replace"), digest_size=6).digest() for text in texts)
    return np.array([int.from_bytes(digest) / 2**48 for digest in digests])


def representatives(texts: Sequence[str], group: NDArray[np.int64]) -> list[str]:
    """Return the shortest text of each text's group. It does not change with row order or added longer copies."""
    shortest: dict[int, tuple[int, str]] = {}
    for text, number in zip(map(fold, texts), group.tolist(), strict=True):
        shortest[number] = min(shortest.get(number, own := (len(text), text)), own)
    return [shortest[number][1] for number in group.tolist()]


def split(place: Places, test_size: float, *, validate: bool) -> tuple[Rows, Rows]:
    """Return the row masks of the validation part and the test part.

    The two are taken from opposite ends of the hash range, so the size of one does not move the other.
    """
    everything = np.ones(len(place), dtype=np.bool_)
    if not len(place):
        return everything, everything
    test = _lowest(place, everything, int(test_size)) if test_size >= 1 else _below(place, everything, test_size)
    if not validate:
        return ~everything, test
    return _below(1 - place, ~test, validation_share(test)), test


def validation_share(test: Rows) -> float:
    """The share of all rows that validation takes, beside those that are marked for `test`."""
    # Neural models ship without a refit, so rows beyond those needed to rank them are better spent on training.
    usual = 0.15 if len(test) <= 5000 else min(0.1, 5000 / len(test))
    # A very large test part must not leave validation with most of the rest.
    return min(usual, 0.3 * float((~test).mean()))


def _below(place: Places, free: Rows, share: float) -> Rows:
    chosen = free & (place < share)
    expected = share * len(place)
    if share == 0 or (chosen.any() and expected / 3 <= chosen.sum() <= 2 * expected):
        return chosen
    # On a few dozen rows chance can leave a part empty or huge, which is worse than a row that changes parts.
    return _lowest(place, free, max(round(expected), 1))


def _lowest(place: Places, free: Rows, count: int) -> Rows:
    """Select the `count` free rows with the lowest hashes, or as near to that as whole groups of duplicates allow."""
    values, sizes = np.unique(place[free], return_counts=True)
    taken = []
    for value, size in zip(values, sizes, strict=True):
        if size <= count:
            taken.append(value)
            count -= size
    return free & np.isin(place, taken or values[sizes.argsort(kind="stable")[:1]])

"""Stratifying a small file's test part, and dealing its other rows into folds for cross-validation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from seqarena.components.core.folds import ALWAYS_TRAINS, FOLD
from seqarena.components.data.values.words import fold as fold_text
from seqarena.components.evaluation.counts import Ints
from seqarena.components.splitting import hashing
from seqarena.components.splitting.hashing import Places, Rows
from seqarena.components.splitting.near_copies import components

Strata: TypeAlias = Sequence[Sequence[str]]
"""The labels of each row: one, several, or none."""

SMALL_ROWS = 1500
"""A file of up to this many rows is cross-validated, and its winner is fitted again on all of them."""

_FOLDS = 5
_FEWEST_ROWS = 4  # to deal, and to train on beside a fold
_LARGEST_FOLD = 0.5  # of the rows
_COMMON = 40  # groups of one label, from which the hash alone gives the test part a fair share of it
_BEYOND_TEST = 1.0


def with_folds(
    rows: pd.DataFrame, strata: Strata, place: Places, test_size: float, masks: tuple[Rows, Rows, Rows]
) -> tuple[pd.DataFrame, tuple[Rows, Rows, Rows]]:
    """Split a small file again, by its labels. Return its `rows` with the column `FOLD`, and the new `masks`.

    A split by time, one beside a validation file, and one of too few groups keep their validation part as the one fold.

    Args:
        rows: The usable rows of the data.
        strata: Their labels.
        place: Their hashes, which near copies share.
        test_size: A fraction or a count of rows.
        masks: The rows for training, validation and test, as any file would be split.
    """
    train, validation, test = masks
    if "time" not in rows:
        others = train | validation
        if test.any() and "group" not in rows:
            test = hashing.split(stratified(place, strata), test_size, validate=False)[1]
            others = ~test
        labels = [strata[row] for row in np.flatnonzero(others).tolist()]
        if not validation.any():
            train = others
        elif (dealt := deal(_joined_by_group(rows[others], place[others]), labels)) is not None:
            fold = np.full(len(rows), ALWAYS_TRAINS)
            fold[others] = dealt
            return rows.assign(**{FOLD: fold}), (others & (fold != 0), fold == 0, test)
        else:
            test = masks[-1]
    return rows.assign(**{FOLD: np.where(validation, 0, ALWAYS_TRAINS)}), (train, validation, test)


def stratified(place: Places, strata: Strata) -> Places:
    """Spread the places of each rare label evenly, in their own order, so that any range holds its share of them.

    Rows with one place are a group, and stay one. The last group of each label moves beyond the test's reach.
    """
    labels = _labels_of_groups(place, strata)
    members = defaultdict(list)
    for old, stratum in _rarest(labels).items():
        members[stratum].append(old)
    moved = {old: old for old in labels}
    for stratum, olds in members.items():
        if stratum and len(olds) < _COMMON:
            (offset,) = hashing.places([stratum.encode().hex()])  # or every label would round the same way
            moved |= {old: (rank + offset) / len(olds) for rank, old in enumerate(olds)}
    last = {label: old for old in sorted(labels, key=moved.__getitem__) for label in labels[old]}
    moved |= {old: moved[old] + _BEYOND_TEST for old in set(last.values())}
    return np.array([moved[old] for old in place.tolist()])


def deal(place: Places, strata: Strata) -> Ints | None:
    """Each row's fold, or None if the groups are too few. A group, whose rows have one place, is never divided.

    Every fold's complement has every label, so a group that holds all the rows of one is in no fold.
    """
    labels, sizes = _labels_of_groups(place, strata), Counter(place.tolist())
    rarest, holders = _rarest(labels), Counter(label for own in labels.values() for label in own)
    fold = dict.fromkeys(labels, ALWAYS_TRAINS)
    dealt = [group for group, own in labels.items() if all(holders[label] > 1 for label in own)]
    rows: Counter[int] = Counter()
    of_stratum: dict[str, Counter[int]] = defaultdict(Counter)
    for group in sorted(dealt, key=lambda group: (rarest[group], -sizes[group])):
        own = of_stratum[rarest[group]]
        fold[group] = min((own[number], rows[number], number) for number in range(_FOLDS))[-1]
        own[fold[group]] += sizes[group]
        rows[fold[group]] += sizes[group]
    for label in holders:  # one that is the rarest of none of its groups may have fallen into a single fold
        groups = [group for group, own in labels.items() if label in own]
        if len({fold[group] for group in groups}) == 1:
            fold[groups[0]] = ALWAYS_TRAINS
    folds = np.array([fold[group] for group in place.tolist()], dtype=np.int64)
    held_out = np.bincount(folds[folds != ALWAYS_TRAINS], minlength=1)
    too_few = min(held_out.sum(), len(folds) - held_out.max()) < _FEWEST_ROWS
    return None if too_few or not held_out[0] or held_out.max() > _LARGEST_FOLD * len(folds) else folds


def _joined_by_group(rows: pd.DataFrame, place: Places) -> Places:
    """Give one place to all the rows that a group, or a chain of groups and near copies, connects."""
    if "group" not in rows:
        return place
    names = rows["group"].map(fold_text).to_numpy()
    named = np.flatnonzero(names != "")
    copies, groups = pd.factorize(place)[0], len(rows) + pd.factorize(names)[0]
    linked = components(2 * len(rows), copies[named], groups[named])[copies]
    return np.asarray(pd.Series(place).groupby(linked).transform("min"))


def _labels_of_groups(place: Places, strata: Strata) -> dict[float, list[str]]:
    """The labels of each group, by its place, lowest first."""
    labels: dict[float, set[str]] = defaultdict(set)
    for group, own in zip(place.tolist(), strata, strict=True):
        labels[group].update(own)
    return {group: sorted(labels[group]) for group in sorted(labels)}


def _rarest(labels: dict[float, list[str]]) -> dict[float, str]:
    """Each group's stratum: the rarest of its labels, or the empty string if it has none."""
    counts = Counter(label for own in labels.values() for label in own)
    return {group: min(own, key=counts.__getitem__, default="") for group, own in labels.items()}

"""Splitting rows that have a group, such as a customer, or a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.core.layout import GROUP, TIME
from seqarena.components.data.values.words import fold
from seqarena.components.evaluation.counts import Ints
from seqarena.components.splitting import hashing
from seqarena.components.splitting.hashing import Rows
from seqarena.components.splitting.near_copies import components

_MOST_LINKED = 0.2  # of the rows; stock phrases can chain most customers together


def group_names(rows: pd.DataFrame) -> pd.Series:
    """Each row's group without differences of case and spacing, or "" if it has none."""
    return rows[GROUP].map({name: fold(name) for name in rows[GROUP].unique()}).astype(object)


def in_groups_of(rows: pd.DataFrame, others: Sequence[pd.DataFrame]) -> Rows:
    """Which `rows` are of a group that occurs in one of the `others`."""
    if GROUP not in rows:
        return np.zeros(len(rows), dtype=np.bool_)
    known = {name for other in others if GROUP in other for name in group_names(other)}
    return np.asarray(group_names(rows).isin(known - {""}), dtype=np.bool_)


def split_rows(
    rows: pd.DataFrame, copies: Ints, keys: Sequence[str], test_size: float, *, validate: bool
) -> tuple[dict[str, Rows], str, list[str]]:
    """Return the mask of each part, words for how they were chosen, and notes. A row may be in no part.

    Args:
        rows: A table with the column `GROUP`, `TIME` or both.
        copies: A number for each row, which it shares with its near copies.
        keys: The text to hash for a row that has no group.
        test_size: A fraction or a count of rows, or 0 for no test part.
        validate: Whether a validation part is wanted.
    """
    notes = []
    names = group_names(rows).to_numpy() if GROUP in rows else np.full(len(rows), "", dtype=object)
    alone = names == ""
    groups = np.where(alone, len(rows) + np.arange(len(rows)), pd.factorize(names)[0])
    if GROUP in rows and alone.any():
        notes.append(
            f"Each row with no group was taken as a group of its own: {at_lines(rows['line'][alone].tolist())}."
        )

    if TIME in rows:
        latest = rows[TIME].groupby(groups).transform("max").to_numpy()
        validation, test = _by_time(latest, test_size, validate=validate)
        how, units = ("by time, the latest groups last" if GROUP in rows else "by time, the latest last"), latest
    else:
        units = _linked(groups, copies)
        own = np.where(alone, np.array(keys, dtype=object), names)
        validation, test = hashing.split(
            hashing.places(hashing.representatives(own.tolist(), units)), test_size, validate=validate
        )
        how = "by a hash of the group"
    parts = {"training": ~validation & ~test, "validation": validation, "test": test}
    wanted = ["training", *["validation"] * validate, *["test"] * bool(test_size)]
    if empty := [name for name in wanted if not parts[name].any()]:
        raise _too_few(rows, empty[0], len(np.unique(groups)), units, len(wanted))

    # The training part stays whole, so that the model learns the commonest texts. `evaluate` leaves out the same rows.
    seen = parts["training"]
    for name in wanted[1:]:
        repeated, seen = parts[name] & np.isin(copies, copies[seen]), seen | parts[name]
        parts[name] = parts[name] & ~repeated
        if not parts[name].any():
            raise InputError(
                f"The split {how} leaves the {name} part empty: each of its rows is a copy or near copy of an earlier "
                f"part's. Give more varied rows, or a --{name} file."
            )
        if repeated.any():
            notes.append(
                f"Left {counted(int(repeated.sum()), 'row')} out of the {name} part, for a duplicate or near copy "
                f"that a model is trained or chosen on: {at_lines(rows['line'][repeated].tolist())}."
            )
    return parts, how, notes


def overlapping_times(train: pd.DataFrame, given: Mapping[str, pd.DataFrame]) -> list[str]:
    """A warning for each held-out file that has rows from before the end of the training part."""
    return [
        f"The {name} file has {counted(count, 'row')} from before the last training row, in spite of --time."
        for name, part in given.items()
        if TIME in train
        and part[TIME].dtype == train[TIME].dtype
        and (count := int((part[TIME] < train[TIME].max()).sum()))
    ]


def _linked(groups: Ints, copies: Ints) -> Ints:
    """`groups`, joined wherever they share near copies. Those that this would make too large stay as they are."""
    first, second = pd.factorize(groups)[0], pd.factorize(copies)[0] + len(groups)
    linked = components(2 * len(groups), first, second)[first]
    is_tangled = np.bincount(linked)[linked] > _MOST_LINKED * len(groups)
    return np.asarray(np.where(is_tangled, 2 * len(groups) + first, linked))


def _by_time(times: np.ndarray, test_size: float, *, validate: bool) -> tuple[Rows, Rows]:
    """The masks of the validation part and of the test part, which follows it. Rows of one time stay together."""
    _, rank, sizes = np.unique(times, return_inverse=True, return_counts=True)

    def start(end: int, wanted: float, spared: int) -> int:
        """Where a part that stops before `end` comes closest to `wanted` rows, if `spared` times must precede it."""
        if not wanted or end <= spared:
            return end
        return end - 1 - int(np.abs(np.cumsum(sizes[spared:end][::-1]) - wanted).argmin())

    test = start(len(sizes), test_size if test_size >= 1 else test_size * len(times), 1 + validate)
    share = hashing.validation_share(rank >= test) if validate else 0
    return (rank >= start(test, share * len(times), 1)) & (rank < test), rank >= test


def _too_few(rows: pd.DataFrame, part: str, groups: int, units: np.ndarray, needed: int) -> InputError:
    sizes = np.unique(units, return_counts=True)[1]
    if TIME in rows and (GROUP not in rows or groups >= needed):
        option, found = "--time", counted(len(sizes), "different time")
        found = f"the groups end at only {found}" if GROUP in rows else f"the rows have only {found}"
    else:
        option, found = "--group", f"there {'is' if groups == 1 else 'are'} {counted(groups, 'group')}"
        found += f", and the largest has {sizes.max():,} of the {len(rows):,} rows"
    return InputError(
        f"{option} leaves the {part} part empty: {found}. Choose a column with more values, lower --test-size, "
        f"or leave out {option}."
    )

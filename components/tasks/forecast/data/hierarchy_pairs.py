"""The hierarchy of a list of pairs, each a series and one that lies under it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, listed, quoted
from seqarena.components.base.unicode import normalized
from seqarena.components.data.files import sources
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.tasks.forecast.data.hierarchy import TOTAL, Hierarchy, Level


def read_pairs(file: Path, known: Collection[str]) -> list[tuple[str, str]]:
    """The rows of a table with two columns. `known` are the data's series, which show whether it has a header."""
    try:
        table = sources.read_table(file, ReadOptions(), frozenset(), Diagnostics())
    except InputError as error:
        raise InputError(f"The hierarchy {file.name} cannot be read: {error}") from None
    if len(table.columns) != 2 or not len(table):
        raise InputError(f"The hierarchy {file.name} must have rows of two columns: a series, and a series under it.")
    upper, lower = ([normalized("NFC", cell) for cell in table.text(column)] for column in table.columns)
    if blank := [line for line, *pair in zip(table.lines.tolist(), upper, lower, strict=True) if not all(pair)]:
        raise InputError(f"The hierarchy {file.name} has a blank on {at_lines(blank)}. Each row names two series.")
    pairs, (first, second) = list(zip(upper, lower, strict=True)), table.columns
    names = {*upper, *lower, *known}
    if first in names or second in names:
        return [(first, second), *pairs]
    # A header of two words, above rows of words, may have been read as a row.
    return pairs[1:] if upper.count(upper[0]) == 1 and {*pairs[0]}.isdisjoint([*known, *upper[1:]]) else pairs


def from_pairs(pairs: Sequence[tuple[str, str]], known: Collection[str]) -> Hierarchy:
    """The hierarchy over the `known` series of the data. A pair may name a bottom series or another upper one."""
    children: dict[str, list[str]] = defaultdict(list)
    for upper, lower in pairs:
        children[upper].append(lower)
    # A summing matrix has a row for each bottom series too, which pairs it with itself.
    children = {key: own for key, own in children.items() if set(own) != {key}}
    try:
        order = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        cycle = " under ".join(map(quoted, error.args[1][:6]))
        raise InputError(f"The hierarchy has a cycle: it puts {cycle}.") from None
    named = dict.fromkeys(key for pair in pairs for key in pair)
    if unknown := [key for key in named if key not in children and key not in known]:
        raise InputError(f"The hierarchy names bottom series that the data does not have: {listed(unknown)}.")
    if omitted := [key for key in known if key not in named and key != TOTAL]:
        raise InputError(f"The hierarchy leaves out series of the data: {listed(omitted)}. Give each a row.")

    bottom = [key for key in known if key in named and key not in children]
    under = {key: np.array([column]) for column, key in enumerate(bottom)}
    for key in order:
        if key in children:
            under[key] = np.unique(np.concatenate([under[child] for child in children[key]]))
    position = {key: place for place, key in enumerate(order)}
    upper_series = sorted(children, key=lambda key: (-len(under[key]), -position[key]))
    if not upper_series or len(under[upper_series[0]]) < len(bottom):
        if TOTAL in named:
            raise InputError(f"The series '{TOTAL}' is not over all the bottom series. Complete it, or rename it.")
        upper_series, under[TOTAL] = [TOTAL, *upper_series], np.arange(len(bottom))
    elif TOTAL in known and TOTAL not in named:
        raise InputError(f"The hierarchy leaves out series of the data: '{TOTAL}'. Give each a row.")
    return Hierarchy(bottom=tuple(bottom), levels=_levels({key: under[key] for key in upper_series}, len(bottom)))


def _levels(under: dict[str, np.ndarray], bottom: int) -> tuple[Level, ...]:
    """Put each upper series, largest first, on the highest level where it overlaps no other."""
    levels: list[tuple[list[str], np.ndarray]] = []
    for key, columns in under.items():
        place = next((n for n, (_, parents) in enumerate(levels) if (parents[columns] < 0).all()), len(levels))
        if place == len(levels):
            levels.append(([], np.full(bottom, -1)))
        series, parents = levels[place]
        parents[columns] = len(series)
        series.append(key)
    return tuple(
        Level(name=f"level {depth}" if depth else TOTAL, series=tuple(series), parents=parents.tolist())
        for depth, (series, parents) in enumerate(levels)
    )

"""The hierarchy of a formula such as region/store,category/item."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import prod

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed, quoted
from seqarena.components.data.tables.canonical import COVARIATE
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.headers import lookup
from seqarena.components.data.tables.table import cell_text
from seqarena.components.tasks.forecast.data.hierarchy import TOTAL, Hierarchy, Level
from seqarena.components.tasks.forecast.data.id_columns import id_columns, split_id

_MOST_LEVELS = 64


def from_columns(chains: Sequence[Sequence[str]], data: Dataset) -> Hierarchy:
    """A level for each way to go some depth down each of the `chains` of nested columns."""
    ids, static = id_columns(data.roles), data.roles.static_covariates or ()
    chains = [[_column(name, [*ids, *static]) for name in chain] for chain in chains]
    names = [name for chain in chains for name in chain]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"--hierarchy names the column '{twice}' twice.")
    if (count := prod(len(chain) + 1 for chain in chains)) > _MOST_LEVELS:
        raise InputError(f"--hierarchy makes {count:,} levels, and the limit is {_MOST_LEVELS}. Cross fewer columns.")
    labels = _labels(data, names)
    for chain in chains:
        for parent, child in pairwise(chain):
            _require_nested(labels, parent, child, parent in ids)

    levels = [Level(name=TOTAL, series=(TOTAL,), parents=(0,) * len(labels))]
    for depths in sorted(product(*(range(len(chain) + 1) for chain in chains)), key=lambda d: (sum(d), d[::-1]))[1:]:
        paths = [chain[:depth] for chain, depth in zip(chains, depths, strict=True) if depth]
        columns = [name for path in paths for name in path]
        first, *rest = (f"{name}=" + labels[name] for name in columns)
        parents, series = pd.factorize(first.str.cat(rest, sep="/") if rest else first)
        if len(series) < len(labels):  # or else it is the bottom level
            name = ",".join(map("/".join, paths))
            levels.append(Level(name=name, series=tuple(series), parents=parents.tolist(), columns=tuple(columns)))
    return Hierarchy(
        bottom=tuple(labels.index),
        levels=tuple(levels),
        formula=",".join(map("/".join, chains)),
        labels={name: tuple(labels[name]) for name in names},
    )


def _column(name: str, columns: list[str]) -> str:
    if (found := lookup(name, columns)) is None:
        raise InputError(
            f"--hierarchy names {quoted(name)}, which is neither an id column nor one with a single value for each "
            f"series. Those are: {listed(columns) or 'none'}. Name it in --id or --static-covariates."
        )
    return found


def _labels(data: Dataset, names: list[str]) -> pd.DataFrame:
    """The value of each column in each bottom series. A series that is called `total` is no bottom series."""
    firsts = data.frame.drop_duplicates("id")
    firsts = firsts[firsts["id"] != TOTAL]
    keys, ids = list(map(str, firsts["id"])), id_columns(data.roles)
    parts = [split_id(key, ids, data.id_parts) for key in keys]
    labels = pd.DataFrame(index=keys)
    for name in names:
        cells = [own.get(name) for own in parts] if name in ids else firsts[COVARIATE + name].tolist()
        labels[name] = list(map(cell_text, cells))
        if blank := labels.index[labels[name] == ""].tolist():
            raise InputError(f"The column '{name}' of --hierarchy is blank for the series {listed(blank)}. Fill it in.")
    return labels


def _require_nested(labels: pd.DataFrame, parent: str, child: str, parent_is_id: bool) -> None:
    """A value may recur under an id column, as each store has its own item A, if that divides the parents further."""
    links = labels[[parent, child]].drop_duplicates()
    shared = links[links.duplicated(child, keep=False)]
    if len(shared) and not (parent_is_id and links.duplicated(parent).any()):
        value = shared[child].iloc[0]
        raise InputError(
            f"'{child}' is not nested in '{parent}': {quoted(value)} lies under "
            f"{listed(shared[parent][shared[child] == value].tolist())}. Write the wider column first, or cross the "
            f"two with a comma, as in --hierarchy {parent},{child}."
        )

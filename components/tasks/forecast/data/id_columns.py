"""Recover the user's own columns, such as `store` and `item`, from ids such as `S1/A`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from seqarena.components.data.tables.dataset import Roles
from seqarena.components.tasks.forecast.data.hierarchy import Hierarchy
from seqarena.components.tasks.forecast.data.spec import ForecastSpec


def id_columns(roles: Roles) -> list[str]:
    return roles.id.split(",") if roles.id else []


def split_id(key: str, columns: Sequence[str], id_parts: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The value of each of the id `columns` in the id `key`. Empty if the id does not show them."""
    parts = id_parts.get(key) or (key.split("/") if len(columns) > 1 else [key])
    return dict(zip(columns, parts, strict=True)) if len(parts) == len(columns) else {}


def with_id_columns(table: pd.DataFrame, spec: ForecastSpec, roles: Roles) -> pd.DataFrame:
    """`table` with the id columns and those of the hierarchy after its `id`. A sum over a column leaves it blank."""
    columns, hierarchy = id_columns(roles), spec.hierarchy
    names = list(dict.fromkeys([*columns, *(hierarchy.labels if hierarchy else ())]))
    if "id" not in table or not names:
        return table
    codes, keys = table["id"].factorize(use_na_sentinel=False)
    labels = _labels(hierarchy) if hierarchy else {}
    summed = hierarchy.upper if hierarchy and (hierarchy.formula or len(columns) > 1) else {}
    rows = [
        labels.get(key, {}) | (split_id(key, columns, spec.id_parts) if pd.notna(key) and key not in summed else {})
        for key in keys
    ]
    own = pd.DataFrame(rows, columns=names, dtype=object).iloc[codes].set_index(table.index)
    if columns == ["id"]:
        own = own.drop(columns="id")
    own = own.rename(columns={name: f"id_{name}" for name in names if name in table})
    return pd.concat([table[["id"]], own.where(own.notna(), None), table.drop(columns="id")], axis="columns")


def _labels(hierarchy: Hierarchy) -> dict[str, dict[str, str]]:
    """For each series, the columns of the formula that have one value in it."""
    found = {
        key: {name: values[place] for name, values in hierarchy.labels.items()}
        for place, key in enumerate(hierarchy.bottom)
    }
    for level in hierarchy.levels:
        for parent, key in dict(zip(level.parents, hierarchy.bottom, strict=True)).items():
            if level.columns:
                found[level.series[parent]] = {name: found[key][name] for name in level.columns}
    return found

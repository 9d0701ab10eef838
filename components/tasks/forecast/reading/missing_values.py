"""Values that stand for no value: those of --missing, and sentinels.

An entry of --missing is a value of the target, or COLUMN=VALUE for one column, which may be a covariate.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import at_lines
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.sentinels import find_sentinels, matches
from seqarena.components.tasks.forecast.reading.covariates import NamedCovariate


def without_missing_words(
    table: Table, targets: list[str], covariates: list[NamedCovariate], options: ReadOptions
) -> Table:
    """With empty cells for the entries of --missing that are no numbers, so that the rest can be read."""
    for column, name in [*zip(targets, targets, strict=True), *((named.header, named.name) for named in covariates)]:
        words = [entry for entry in _entries(options, name, column in targets) if np.isnan(_number(entry))]
        if words:
            cells = table.cells[column].mask(table.text(column).isin(words), "")
            table = replace(table, cells=table.cells.assign(**{column: cells}))
    return table


def blank_sentinels(
    frame: pd.DataFrame,
    targets: list[str],
    covariates: list[NamedCovariate],
    options: ReadOptions,
    diagnostics: Diagnostics,
) -> tuple[np.ndarray, ReadOptions]:
    """Blank them in a long table that holds one of the `targets` after another.

    Gives the lines on which a target had one, and `options` with those that were found, for a later file may be too
    short to show them.
    """
    rows = len(frame) // len(targets)
    series, lines = frame["id"].array.codes[:rows], frame["line"].to_numpy()[:rows]
    found: list[str] = []

    def marked(values: np.ndarray, name: str, *, is_target: bool) -> np.ndarray:
        mask, codes = _missing(values[:rows], series, lines, name, is_target, options, diagnostics)
        found.extend(f"{'' if is_target and len(targets) == 1 else f'{name}='}{code:.15g}" for code in codes)
        return mask

    columns = np.split(frame["value"].to_numpy(), len(targets))
    failed = np.concatenate(
        [marked(values, name, is_target=True) for values, name in zip(columns, targets, strict=True)]
    )
    masks = {"value": failed}
    for named in covariates:
        if frame[named.column].dtype.kind == "f":
            mask = marked(frame[named.column].to_numpy(), named.name, is_target=False)
            masks[named.column] = np.tile(mask, len(targets))
    for column, mask in masks.items():
        if mask.any():
            frame[column] = frame[column].mask(mask)
    if found:
        options = options.model_copy(update={"missing": (*(options.missing or ()), *found)})
    return frame["line"].to_numpy()[failed], options


def blank_in_instances(records: list[Any], roles: Roles) -> list[Any]:
    """The forecast instances of a file, with null for each such value. The model refuses what is malformed."""
    diagnostics = Diagnostics()

    def blanked(items: Any, name: str, place: int, *, is_target: bool) -> Any:
        if not isinstance(items, list):
            return items
        numbers = [item if isinstance(item, int | float) and abs(item) < 1e300 else np.nan for item in items]
        values = np.array(numbers, dtype=np.float64)
        lines = np.full(len(items), place)
        mask, _ = _missing(values, lines, lines, name, is_target, roles, diagnostics)
        words = _entries(roles, name, is_target)
        return [None if gone or item in words else item for item, gone in zip(items, mask, strict=True)]

    for place, record in enumerate(records, 1):
        if isinstance(record, dict) and "values" in record:
            record["values"] = blanked(record["values"], "values", place, is_target=True)
            if isinstance(covariates := record.get("covariates"), dict):
                for name, items in covariates.items():
                    covariates[name] = blanked(items, name, place, is_target=False)
    Diagnostics(diagnostics.notes[:1], diagnostics.warnings[:1]).tell()
    return records


def blank_in_request(instance: object, roles: Roles) -> object:
    """A copy of a forecast instance with null for the entries of `roles.missing`. No other sentinel is looked for."""

    def blanked(items: Any, name: str, *, is_target: bool) -> Any:
        entries = _entries(roles, name, is_target)
        if not entries or not isinstance(items, list | tuple | np.ndarray) or getattr(items, "ndim", 1) != 1:
            return items
        codes = {*entries, *map(_number, entries)}
        return [None if isinstance(item, str | Real) and item in codes else item for item in items]

    if not roles.missing or not isinstance(instance, Mapping) or "values" not in instance:
        return instance
    copy = {**instance, "values": blanked(instance["values"], str(instance.get("id")), is_target=True)}
    if isinstance(covariates := instance.get("covariates"), Mapping):
        copy["covariates"] = {name: blanked(items, str(name), is_target=False) for name, items in covariates.items()}
    return copy


def _missing(
    values: np.ndarray,
    series: np.ndarray,
    lines: np.ndarray,
    name: str,
    is_target: bool,
    roles: Roles,
    diagnostics: Diagnostics,
) -> tuple[np.ndarray, list[float]]:
    """Which of one column's values mean no value, and the sentinels among them that --missing does not list."""
    listed = np.zeros(len(values), dtype=bool)
    if roles.missing == ():
        return listed, []
    for entry in _entries(roles, name, is_target):
        listed |= matches(values, _number(entry))
    sentinels, codes = find_sentinels(np.where(listed, np.nan, values) if listed.any() else values, series)
    if listed.any():
        diagnostics.notes.append(
            f"Took {_shown(values[listed])} in '{name}' as missing, on {at_lines(np.unique(lines[listed]))}."
        )
    if sentinels.any():
        diagnostics.warnings.append(
            f"Took {_shown(values[sentinels])} in '{name}', far outside its other values, as missing, on "
            f"{at_lines(np.unique(lines[sentinels]))}. --missing none keeps every value."
        )
    return listed | sentinels, codes


def _entries(roles: Roles, column: str, is_target: bool) -> list[str]:
    pairs = (entry.rpartition("=") for entry in roles.missing or ())
    return [value for name, _, value in pairs if (headers.lookup(name, [column]) if name else is_target)]


def _number(entry: str) -> float:
    try:
        return float(entry)
    except ValueError:
        return np.nan


def _shown(values: np.ndarray) -> str:
    return " and ".join(f"{value:.7g}" for value in np.unique(values))

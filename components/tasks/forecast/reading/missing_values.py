"""Values that stand for no value: those of --missing, and sentinels.

An entry of --missing is a value of the target, or COLUMN=VALUE for one column, which may be a covariate.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.phrases import at_lines
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.sentinels import find_sentinels, matches
from seqarena.components.tasks.forecast.reading.covariates import NamedCovariate


class MissingValues:
    """Blanks the values that `roles.missing` lists, and in a file also the sentinels that it finds."""

    def __init__(self, roles: Roles, diagnostics: Diagnostics) -> None:
        self.listed, self.diagnostics = roles.missing, diagnostics
        self.found: list[str] = []
        """The sentinels as entries of --missing, since a later file may be too short to show them."""

    def blank_words(self, table: Table, targets: list[str], covariates: list[NamedCovariate]) -> Table:
        """Empty the cells that hold an entry which is no number, so that the rest can be read."""
        for column, name in [*zip(targets, targets, strict=True), *((one.header, one.name) for one in covariates)]:
            if words := [entry for entry in self._entries(name, column in targets) if np.isnan(_number(entry))]:
                cells = table.cells[column].mask(table.text(column).isin(words), "")
                table = replace(table, cells=table.cells.assign(**{column: cells}))
        return table

    def blank_numbers(self, frame: pd.DataFrame, targets: list[str], covariates: list[NamedCovariate]) -> np.ndarray:
        """Blank a long table that holds one of the `targets` after another. Returns the lines of blanked targets."""
        rows = len(frame) // len(targets)
        series, lines = frame["id"].array.codes[:rows], frame["line"].to_numpy()[:rows]

        def marked(values: np.ndarray, name: str, *, is_target: bool) -> np.ndarray:
            mask, codes = self._mask(values[:rows], series, lines, name, is_target)
            self.found += [f"{'' if is_target and len(targets) == 1 else f'{name}='}{code:.15g}" for code in codes]
            return mask

        columns = zip(np.split(frame["value"].to_numpy(), len(targets)), targets, strict=True)
        masks = {"value": np.concatenate([marked(values, name, is_target=True) for values, name in columns])}
        for named in covariates:
            if frame[named.column].dtype.kind == "f":
                mask = marked(frame[named.column].to_numpy(), named.name, is_target=False)
                masks[named.column] = np.tile(mask, len(targets))
        for column, mask in masks.items():
            if mask.any():
                frame[column] = frame[column].mask(mask)
        return np.asarray(frame["line"].to_numpy()[masks["value"]])

    def blank_records(self, records: list[Any]) -> list[object]:
        """The forecast instances of a file, with null for each such value. The model refuses what is malformed."""

        def blanked(place: int, items: Any, name: str, is_target: bool) -> Any:
            if not isinstance(items, list):
                return items
            numbers = [item if isinstance(item, int | float) and abs(item) < 1e300 else np.nan for item in items]
            lines, words = np.full(len(items), place), self._entries(name, is_target)
            mask, _ = self._mask(np.array(numbers, dtype=np.float64), lines, lines, name, is_target)
            return [None if gone or item in words else item for item, gone in zip(items, mask, strict=True)]

        return [_map_lists(record, partial(blanked, place), "values") for place, record in enumerate(records, 1)]

    def blank_request(self, instance: object) -> object:
        """A copy of a request's instance with null for the listed values. No other sentinel is looked for."""

        def blanked(items: Any, name: str, is_target: bool) -> Any:
            entries = self._entries(name, is_target)
            if not entries or not isinstance(items, list | tuple | np.ndarray) or getattr(items, "ndim", 1) != 1:
                return items
            codes = {*entries, *map(_number, entries)}
            return [None if isinstance(item, str | Real) and item in codes else item for item in items]

        return _map_lists(instance, blanked) if self.listed else instance

    def _mask(
        self, values: np.ndarray, series: np.ndarray, lines: np.ndarray, name: str, is_target: bool
    ) -> tuple[np.ndarray, list[float]]:
        """Which of one column's values mean no value, and the sentinels among them that --missing does not list."""
        listed = np.zeros(len(values), dtype=bool)
        if self.listed == ():
            return listed, []
        for entry in self._entries(name, is_target):
            listed |= matches(values, _number(entry))
        sentinels, codes = find_sentinels(np.where(listed, np.nan, values) if listed.any() else values, series)
        if listed.any():
            self.diagnostics.notes.append(
                f"Took {_shown(values[listed])} in '{name}' as missing, on {at_lines(np.unique(lines[listed]))}."
            )
        if sentinels.any():
            self.diagnostics.warnings.append(
                f"Took {_shown(values[sentinels])} in '{name}', far outside its other values, as missing, on "
                f"{at_lines(np.unique(lines[sentinels]))}. --missing none keeps every value."
            )
        return listed | sentinels, codes

    def _entries(self, column: str, is_target: bool) -> list[str]:
        pairs = (entry.rpartition("=") for entry in self.listed or ())
        return [value for name, _, value in pairs if (headers.lookup(name, [column]) if name else is_target)]


def _map_lists(instance: object, change: Callable[[Any, str, bool], Any], target: str | None = None) -> object:
    """A copy with `change(items, name, is_target)` for its values, named `target` or by its id, and its covariates."""
    if not isinstance(instance, Mapping) or "values" not in instance:
        return instance
    copy = {**instance, "values": change(instance["values"], target or str(instance.get("id")), True)}
    if isinstance(covariates := instance.get("covariates"), Mapping):
        copy["covariates"] = {name: change(items, str(name), False) for name, items in covariates.items()}
    return copy


def _number(entry: str) -> float:
    try:
        return float(entry)
    except ValueError:
        return np.nan


def _shown(values: np.ndarray) -> str:
    return " and ".join(f"{value:.7g}" for value in np.unique(values))

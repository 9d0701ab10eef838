"""The columns that say which row a text is, whose and from when; and several columns that are read as one text.

A layout never sees them. It gets a view of the table without the first kind, and with the second kind joined.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import flag, listed
from seqarena.components.core.layout import GROUP, ROW_ID, TIME, Layout
from seqarena.components.core.row_requests import joined_text
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.row_times import RowTimes
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Table

_BESIDE, _TEXTS = ("id", "group", "time"), ("text_column", "text_pair_column")


@dataclass(frozen=True)
class RowColumns:
    """The columns of each role that was named: any id, group and time, and each text that is in several."""

    layout: Layout
    beside: dict[str, list[str]]
    texts: dict[str, list[str]]

    @classmethod
    def find(cls, layout: Layout, table: Table, options: ReadOptions) -> Self | None:
        """Look up the columns that `options` name. None if there are none, or if `layout` reads them itself."""
        if not layout.has_row_columns or table.format:
            return None

        def named(roles: list[str]) -> dict[str, list[str]]:
            return {role: headers.resolve_all(getattr(options, role), table.columns, flag(role)) for role in roles}

        beside = named([role for role in _BESIDE if getattr(options, role)])
        texts = named([role for role in _TEXTS if "," in (getattr(options, role) or "") and layout.joins_texts])
        for role in (*_TEXTS, "target"):
            read = headers.lookup_all(getattr(options, role) or "", table.columns)[0]
            for other, names in (beside | texts if role == "target" else beside).items():
                if shared := [name for name in names if name in read]:
                    raise InputError(f"{flag(role)} and {flag(other)} both name the column '{shared[0]}'.")
        return cls(layout, beside, texts) if beside or texts else None

    @property
    def roles(self) -> dict[str, Any]:
        return {role: ",".join(names) for role, names in (self.beside | self.texts).items()}

    def view(self, table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
        """The table and the options as the layout gets them."""
        taken = {name for names in (self.beside | self.texts).values() for name in names}
        cells = table.cells.drop(columns=list(taken))
        for name in (name for names in self.beside.values() for name in names):
            if headers.is_called(name, self.layout.sentence_headers):  # as numbers, which pass for no text
                text = table.text(name)
                cells[name] = np.where(text == "", "", pd.factorize(text)[0].astype(str)).astype(object)
        for role, names in self.texts.items():
            cells[self.roles[role]] = np.array(
                [*map(joined_text, zip(*map(table.phrases, names), strict=True))], object
            )
        if cells.columns.empty:
            raise InputError(f"The data has no text: its only columns, {listed(table.columns)}, have other roles.")
        joined = {role: self.roles[role] for role in self.texts}
        return replace(table, cells=cells), options.model_copy(update=joined | dict.fromkeys(_BESIDE))

    def ids(self, table: Table) -> list[Any] | None:
        """Each row's id as it is written: a number only if the file types it so. None if no id was named."""
        if (names := self.beside.get("id")) is None:
            return None
        if len(names) == 1 and table.cells[names[0]].dtype.kind in "iu":
            return list(table.cells[names[0]].tolist())
        return _joined(table, names)

    def build(self, table: Table, options: ReadOptions, diagnostics: Diagnostics, *, splits: bool) -> Dataset:
        """The layout's dataset, with the columns `ROW_ID`, `GROUP` and `TIME`. Only data that `splits` needs times."""
        columns: dict[str, Any] = {}
        if (names := self.beside.get("time")) and splits:
            timed = RowTimes(table, names, options, diagnostics)
            table, columns[TIME] = timed.table, timed.times
        elif names:
            with suppress(InputError):  # they only serve to recognise the training file by its hash
                if len((timed := RowTimes(table, names, options, Diagnostics())).table) == len(table):
                    columns[TIME] = timed.times
        if (ids := self.ids(table)) is not None:
            columns[ROW_ID] = np.array([*map(str, ids)], dtype=object)
        if names := self.beside.get("group"):
            columns[GROUP] = np.array(_joined(table, names), dtype=object)
        view, own = self.view(table, options)
        dataset = self.layout.build(view, ColumnProfile(view), own, diagnostics)
        rows = _source_rows(table.lines, dataset.frame["line"].to_numpy())
        frame = dataset.frame.assign(**{name: values[rows] for name, values in columns.items()})
        return replace(dataset, frame=frame, roles=dataset.roles.model_copy(update=self.roles), columns=table.columns)


def under_model(layout: Layout, given: ReadOptions, trained: Roles, columns: list[str]) -> ReadOptions:
    """`given.under(trained, columns)`. A table that has only some of the columns of a model's text is refused."""
    options = given.under(trained, columns)
    if not layout.has_row_columns:
        return options
    for role in _TEXTS:
        found, absent = headers.lookup_all(getattr(trained, role) or "", columns)
        # A column called `text` is what a request would give: the whole text.
        if found and absent and not getattr(options, role) and not headers.called(columns, headers.TEXT[:1]):
            raise InputError(
                f"The model reads {listed([*found, *absent])} as one text, and the data has no column '{absent[0]}'. "
                f"To do without it, give {flag(role)} {','.join(found)}."
            )
    if trained.id and not options.id:
        return options.model_copy(update={"id": headers.lookup("id", columns)})
    return options


def _joined(table: Table, names: list[str]) -> list[str]:
    return ["/".join(cells) if any(cells) else "" for cells in zip(*map(table.text, names), strict=True)]


def _source_rows(lines: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The places in `lines` of those that a layout `kept`, in order. The files of a folder may repeat a number."""
    if len(kept) == len(lines):
        return np.arange(len(lines))
    remaining = enumerate(lines.tolist())
    return np.array([next(place for place, line in remaining if line == one) for one in kept.tolist()], dtype=np.int64)

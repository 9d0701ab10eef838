"""The layout of sequences with one target each."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core.layout import GROUP, ROW_ID, Check, Confidence, Layout
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles, SplitOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.sequences.schema import without_missing
from seqarena.components.sequences.tables.columns import (
    MOSTLY,
    Columns,
    are_whole,
    constant_share,
    find_columns,
    find_target,
    sequence_numbers,
)
from seqarena.components.sequences.tables.reading import one_for_each, read_sequences
from seqarena.components.sequences.tables.recognition import TargetKind, target_kind
from seqarena.components.sequences.values import packed

_NO_HEADER = "column "


class SequenceLayout(Layout):
    """A row for each sequence: `row_id` (str, "" if it has none), `values` and `channels`, and its target.

    `packed` makes the second and the third. With --group there is a column `group`.
    """

    options = frozenset({"target", "time", "id", "channels", "group", "missing", "decimal", "date_format"})
    purpose = "labelled or scored sequences"
    subject = "such sequences"
    by_row = False
    instance_keys = ({"values"}, {"values", "id"})

    kind: ClassVar[TargetKind]
    column: ClassVar[str]
    noun: ClassVar[str]
    """The canonical column of the target, and what messages call one."""

    @abstractmethod
    def targets(self, table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics) -> pd.Series:
        """Each row's target, null where it has none."""

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        given = options.model_dump(exclude_defaults=True).keys() & {*Roles.model_fields, *SplitOptions.model_fields}
        if given - self.options - {"test_size"} or target_kind(table, profile, options) != self.kind:
            return Confidence.NONE
        # --id and --time would otherwise mean a forecast, and numbered columns or lists of values would too.
        return (Confidence.OPTIONS if options.id or options.time or options.group else Confidence.HEADERS) + 1

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        target = find_target(table, profile, options, numbers=self.kind == "numbers")
        target = target or self._guess_target(table, profile, options)
        columns = find_columns(table, profile, options, target)
        if columns.shape == "long" and not columns.ids:
            raise InputError(f"Found no column among {listed(table.columns)} that tells sequences apart. Give --id.")
        found = read_sequences(table, columns, options, diagnostics)
        targets = one_for_each(table, target, self.targets(table, target, options, diagnostics), found, self.noun)
        frame = pd.DataFrame(
            {ROW_ID: found.ids or "", **packed(found.values), self.column: targets, "line": found.lines}
        )
        group = headers.resolve_all(options.group, table.columns, "--group") if options.group else []
        if group:
            cells = pd.Series(table.joined(group, "/"), dtype=object).where(lambda cells: cells != "")
            frame[GROUP] = one_for_each(table, group[0], cells, found, "group").fillna("")
        diagnostics.notes += self._guesses(table, columns, group, options)
        is_named = all(name and name != _NO_HEADER.strip() for name in columns.channels)
        roles = Roles(
            target=target,
            id=",".join(columns.ids) or None,
            time=",".join(columns.time) or None,
            group=",".join(group) or None,
            channels=tuple(columns.channels) if is_named else None,
        )
        return Dataset.of(table, frame, roles)

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        cells = dataset.frame[self.column]
        frame = dataset.frame[["line"]].assign(target=cells.astype(str).where(cells.notna(), ""))
        checks = [Check.filled(dataset.roles.target, "target")]
        if trains:
            checks.append(Check.varied(dataset.roles.target, "target", f"must have at least two {self.noun}s"))
        return frame, checks

    def from_records(self, records: list[Any], options: ReadOptions) -> list[object]:
        return [without_missing(record, options) for record in records]

    def input_roles(self, table: Table, options: ReadOptions, trained: Roles, diagnostics: Diagnostics) -> Roles:
        """Only its cells can show whether a file without a header still has the target's column."""
        is_headless = all(name.startswith(_NO_HEADER) for name in table.columns)
        if options.target or not is_headless or not (trained.target or "").startswith(_NO_HEADER):
            return Roles()
        name = table.columns[0 if trained.target == f"{_NO_HEADER}1" else -1]
        profile = ColumnProfile(table)
        own, others = profile[name], profile.without([name]).values()
        if self.kind == "classes" and own.kind == "number" and not are_whole(own.sample):
            return Roles()
        if own.kind == "number" and (self.kind == "numbers" or all(other.is_whole for other in others)):
            diagnostics.warnings.append(
                f"Took '{name}' as the {self.noun}, as in the training file, and did not read it. "
                "If it holds values, give the file a header such as t0, t1, t2."
            )
        return Roles(target=name)

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        columns = find_columns(table, ColumnProfile(table), options, headers.lookup(options.target, table.columns))
        found = read_sequences(table, columns, options, diagnostics)
        if found.ids is None:
            return [{"values": values} for values in found.values]
        return [{"values": values, "id": name} for values, name in zip(found.values, found.ids, strict=True)]

    def _guess_target(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> str:
        """The one column that can be the target, where no name says so."""
        if all(column.is_unnamed for column in profile.values()):
            if find_columns(table, profile, options, table.columns[0]).shape == "long":
                raise InputError("Without a header, each row must be one sequence. Add a header, or give --target.")
            return table.columns[0]  # as in the UCR archive
        columns = find_columns(table, profile, options, None)
        words = sorted(profile.of_kind("word"), key=lambda name: -profile[name].distinct)
        ids = columns.ids or (words[:1] if columns.shape == "long" else [])
        values = [name for own in columns.channels.values() for name in own if columns.shape != "long"]
        used = {*ids, *columns.time, options.group, *values}
        kinds = ("number",) if self.kind == "numbers" else ("number", "word", "prose")
        names = [name for name in profile if name not in used and profile[name].kind in kinds]
        names = [name for name in names if profile[name].distinct > 1 and not profile[name].is_bookkeeping]
        if columns.shape == "long":
            owners = sequence_numbers(table, ids)
            names = [name for name in names if constant_share(table, owners, name) >= MOSTLY]
        if len(names) == 1:
            return names[0]
        if names:
            raise InputError(f"Any of {listed(names)} could be the {self.noun}. Choose with --target.")
        raise InputError(
            f"Found no column with one {self.noun} for each sequence among {listed(table.columns)}. "
            "Name it with --target, and the column that tells sequences apart with --id."
        )

    def _guesses(self, table: Table, columns: Columns, group: list[str], options: ReadOptions) -> list[str]:
        names = [own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" for own in columns.channels.values()]
        order = f"Ordered each sequence by {listed(columns.time)}" if columns.time else "Took the rows as in order"
        guesses = {
            "target": f"Took the {self.noun}s from '{columns.target}'",
            "id": f"Took the sequences' ids from {listed(columns.ids)}" if columns.ids else "",
            "time": order if columns.shape == "long" else "",
            "channels": f"Took the values from {listed(names)}",
        }
        notes = [
            f"{text}; --{key} changes that." for key, text in guesses.items() if text and not getattr(options, key)
        ]
        used = {columns.target, *columns.ids, *columns.time, *group, *np.concatenate([*columns.channels.values()])}
        if unused := [name for name in table.columns if name not in used]:
            hint = "" if group else " If one names a subject or a machine, --group keeps each in one part."
            notes.append(f"Left out {listed(unused)}.{hint}")
        return notes

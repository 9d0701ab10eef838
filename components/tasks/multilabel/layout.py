"""Recognise, read and check a table of texts with any number of labels each."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted, listed
from seqarena.components.core.layout import Check, Confidence, Streaming
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import guess_label
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.spellings import folded
from seqarena.components.labelling.classes import label_classes
from seqarena.components.reading.layouts.labelled import LabelledLayout
from seqarena.components.reading.layouts.recognition import confidence_in_texts, input_columns
from seqarena.components.tasks.multilabel.cells import (
    SEPARATORS,
    guess_separator,
    indicated_labels,
    is_indicator,
    is_label,
    listed_labels,
    split_cell,
)
from seqarena.components.tasks.multilabel.columns import guess_columns, holds_several, named_columns
from seqarena.components.tasks.multilabel.schema import packed, unpacked

_Rows = Sequence[list[str] | None]
"""Each row's labels, or None if the row was not labelled."""
_UNFINISHED_ROWS = 3  # so many blanks, all at the end of a file, are where the labelling stopped


class MultilabelLayout(LabelledLayout):
    """Labelled text whose `label` holds any number of labels, as `packed` joins them."""

    options = LabelledLayout.options | {"missing", "label_separator"}
    purpose, subject = "texts with several labels each", "such texts"
    streaming = Streaming()

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        if options.label_separator:
            return Confidence.OPTIONS
        if table.format:
            return Confidence.CELLS if holds_several(table, profile, "label") else Confidence.NONE
        try:
            columns = _label_columns(table, profile, options)
        except InputError:
            return Confidence.NONE
        # A series may come with remarks and flags, and then it has values too.
        is_named = options.target or headers.called(columns, [*headers.LABEL, *headers.LABEL_SETS])
        may_be_series = not is_named and not set(columns).issuperset(profile.measures())
        if not (confidence := confidence_in_texts(profile, options, may_be_series=may_be_series)):
            return Confidence.NONE
        if len(columns) == 1:
            return confidence if holds_several(table, profile, columns[0]) else Confidence.NONE
        # The user may have named a column that holds other values, which `build` will point out.
        return (
            confidence if 2 * sum(is_indicator(profile[name]) for name in columns) >= len(columns) else Confidence.NONE
        )

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        columns = _label_columns(table, profile, options)
        if not options.target and table.format is None:
            diagnostics.notes.append(f"Took the labels from {listed(columns)}; --target changes that.")
        rows, settled = _read_labels(table, columns, options, diagnostics)
        is_labelled = np.array([labels is not None for labels in rows])
        if not is_labelled.any():
            raise InputError(f"No row has been labelled in {listed(columns)}. Name the labels with --target.")

        # The rest of the table is read as any labelled text is, with the labels in one column.
        target = ",".join(columns)
        cells = table.cells.drop(columns=columns).assign(**{target: [packed(labels or ()) for labels in rows]})
        gathered = replace(table, cells=cells).where(is_labelled)
        dataset = super().build(
            gathered, ColumnProfile(gathered), options.model_copy(update={"target": target}), diagnostics
        )
        return replace(dataset, roles=dataset.roles.model_copy(update=settled), columns=table.columns, rows=len(table))

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        return {"labels": list(count_labels(dataset.frame["label"]))}

    def normalize_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        labels, diagnostics = known.get("labels", ()), Diagnostics(dataset.notes, dataset.warnings)
        if labels:
            dataset = _with_known_labels_apart(dataset, labels)
        written = count_labels(dataset.frame["label"])
        return _relabelled(dataset, label_classes(written, dataset.roles.missing, labels, diagnostics))

    def normalize_chunks(
        self, read: Callable[[Diagnostics], Iterator[Dataset]], options: ReadOptions, diagnostics: Diagnostics
    ) -> Iterator[Dataset]:
        # The data is read twice, because a label's usual spelling depends on all the rows.
        written = count_labels(cell for chunk in read(Diagnostics()) for cell in chunk.frame["label"])
        classes = label_classes(written, options.missing, (), diagnostics)
        return (_relabelled(chunk, classes) for chunk in read(diagnostics))

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        varied = Check.varied(dataset.roles.target, "label", "must not give every row the same labels")
        return dataset.frame, [Check.filled(dataset.roles.text_column, "text"), *[varied] * trains]


def count_labels(cells: Iterable[str]) -> Counter[str]:
    """How many of the canonical table's `cells` have each label."""
    return Counter(label for cell in cells for label in unpacked(cell))


def _label_columns(table: Table, profile: ColumnProfile, options: ReadOptions) -> list[str]:
    if options.target:
        return named_columns(options.target, profile)
    taken: list[str | None] = [*input_columns(profile, options)]
    return guess_columns(table, profile, taken) or [guess_label(profile, taken)]


def _read_labels(
    table: Table, columns: list[str], options: ReadOptions, diagnostics: Diagnostics
) -> tuple[_Rows, dict[str, Any]]:
    """Each row's labels, and the roles by which later files are read in the same way."""
    given = options.label_separator if options.is_given("label_separator") else None
    if len(columns) > 1:
        if given:
            raise InputError("--label-separator is for labels that share a cell, and each has a column. Leave it out.")
        rows = indicated_labels(table, columns, options.missing or ())
        diagnostics.set_aside(table.lines[[labels is None for labels in rows]], "not labelled")
        return rows, {}
    (column,) = columns
    if (lists := listed_labels(table.cells[column].tolist())) is None:
        return _split_cells(table, column, options, diagnostics)
    if (odd := np.array([not all(is_label(item) for item in own if cell_text(item)) for own in lists])).any():
        raise InputError(
            f"The lists of '{column}' must hold labels, as names or whole numbers: see "
            f"{at_lines(table.lines[odd], table.text(column)[odd])}. If they mark spans of the text, give --task tag."
        )
    return [[label for item in own for label in split_cell(cell_text(item), given)] for own in lists], {}


def _split_cells(
    table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics
) -> tuple[_Rows, dict[str, Any]]:
    cells, separator = table.text(column).tolist(), options.label_separator
    if separator is None and (separator := guess_separator(cells, sure_of_task=True)):
        diagnostics.notes.append(f"Split the labels at {separator!r}; --label-separator changes that.")
    rows: list[list[str] | None] = [split_cell(cell, separator) for cell in cells]
    settled: dict[str, Any] = {"label_separator": separator}
    blanks = np.flatnonzero([not labels for labels in rows])
    if options.missing is None and len(blanks) >= _UNFINISHED_ROWS and blanks[0] == len(rows) - len(blanks):
        reason = f"at the end with nothing in '{column}', as not yet labelled (--missing none keeps them)"
        diagnostics.set_aside(table.lines[blanks], reason)
        rows[blanks[0] :] = [None] * len(blanks)
    elif options.missing is None and len(blanks):
        diagnostics.warnings.append(
            f"Took {counted(len(blanks), 'row')} with nothing in '{column}' as texts to which no label applies: "
            f"{at_lines(table.lines[blanks])}. If they have not been labelled yet, remove them."
        )
        settled["missing"] = ()
    return rows, settled


def _with_known_labels_apart(dataset: Dataset, known: Collection[str]) -> Dataset:
    """Split what is several of a model's labels. A later file may join them another way, or too seldom to show how."""
    names = set(map(folded, known))

    def apart(label: str) -> list[str]:
        ways = (split_cell(label, separator) for separator in (None, *SEPARATORS))
        return next((parts for parts in ways if parts and names.issuperset(map(folded, parts))), [label])

    cells = dataset.frame["label"]
    split = {cell: packed(part for label in unpacked(cell) for part in apart(label)) for cell in cells.unique()}
    return replace(dataset, frame=dataset.frame.assign(label=cells.map(split).astype(object)))


def _relabelled(dataset: Dataset, classes: Mapping[str, str | None]) -> Dataset:
    """Map the labels to the `classes` from `label_classes`, and drop the rows that have only marks of being missing."""
    cells = dataset.frame["label"]
    mapped = {cell: packed(classes[label] or "" for label in unpacked(cell)) for cell in cells.unique()}
    frame = dataset.frame.assign(label=cells.map(mapped).astype(object))
    absent, diagnostics = (cells != "") & (frame["label"] == ""), Diagnostics(warnings=list(dataset.warnings))
    diagnostics.set_aside(frame["line"][absent].tolist(), "marked as not labelled", cells[absent])
    return replace(dataset, frame=frame[~absent].reset_index(drop=True), warnings=diagnostics.warnings)

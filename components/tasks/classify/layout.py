"""Recognise and check a table of texts with a class each."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.layout import Check, Confidence, Streaming, Suitability
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time
from seqarena.components.data.columns.texts import guess_text, label_candidates
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.labelling.classes import label_classes, relabelled
from seqarena.components.reading.layouts.labelled import LabelledLayout

_NOT_LABELS = ". If these are texts to write, give --task translate or --task summarize"


class ClassifyLayout(LabelledLayout):
    """Labelled text whose labels are classes."""

    options = LabelledLayout.options | {"missing", "min_precision"}
    streaming = Streaming(label_column="label")

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        target = headers.lookup(options.target, table.columns)
        time = guess_time(profile, [target] if target else [])
        values = [name for name in profile.measures() if name not in time and target in (None, name)]
        if named := options.text_column or options.text_pair_column:
            column = headers.lookup(named, table.columns)
            is_text = column is not None and (profile[column].could_be_text or profile[column].kind == "list")
            if is_text or not time or all(profile[name].could_be_label for name in values if name != column):
                return Confidence.NAMED_COLUMN
        if (text := guess_text(profile, [target, *time])) is None:
            return Confidence.NONE
        labels = [target] if target else label_candidates(profile, [text, *time])
        # Series come with names and remarks too. Those repeat, or stand beside values that no label could be.
        is_varied = profile[text].distinct > len(profile[text].sample) / 2 and profile[text].could_be_text
        is_writing = headers.is_called(text, headers.TEXT[:1]) or is_varied
        measured = [name for name in values if not profile[name].could_be_label]
        is_labelled = any(name not in measured for name in labels) and not headers.called(values, headers.CLOSE)
        is_prose = profile[text].kind == "prose"
        if (is_labelled and (is_writing or not time)) or (is_prose and not (time and values)) or not (time or values):
            return Confidence.LIKELY
        return Confidence.NONE

    def suitability(self, dataset: Dataset) -> Suitability:
        labels = set(dataset.frame["label"].unique())
        if len(labels) > len(dataset.frame) / 2:
            return Suitability.DOUBTFUL_TABLE
        return Suitability.PLAUSIBLE if len(labels - {""}) > 1 else Suitability.POOR

    def labels(self, table: Table, column: str) -> pd.Series:
        """Unwrap each label from its list, if it is in one. Labelling tools export even a single label so."""
        if not (table.holds_lists(column) or _holds_written_lists(table.cells[column])):
            return table.text(column)
        lists = table.cells[column].map(lambda cell: as_list(cell) or [])
        if (several := (lists.map(len) > 1).to_numpy()).any():
            raise InputError(
                f"Line {table.lines[several][0]} has several labels in '{column}', and each text takes one. "
                "Give --task multilabel, or if they are tags of words, --task tag."
            )
        return pd.Series([cell_text(labels[0]) if labels else "" for labels in lists], dtype=object)

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        return {"labels": [label for label in dataset.frame["label"].unique() if label]}

    def normalize_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        written, diagnostics = Counter(dataset.frame["label"]), Diagnostics(dataset.notes, dataset.warnings)
        missing, labels = dataset.roles.missing, known.get("labels", ())
        return relabelled(dataset, label_classes(written, missing, labels, diagnostics))

    def normalize_chunks(
        self, read: Callable[[Diagnostics], Iterator[Dataset]], options: ReadOptions, diagnostics: Diagnostics
    ) -> Iterator[Dataset]:
        # The data is read twice, because what a label means depends on all the others and on how common they are.
        written = Counter(label for chunk in read(Diagnostics()) for label in chunk.frame["label"])
        classes = label_classes(written, options.missing, (), diagnostics)
        return (relabelled(chunk, classes) for chunk in read(diagnostics))

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        frame, checks = super().checks(dataset, trains=trains)
        if trains:
            rule = "must have at least two rows for each label, on average"
            expectation = "ExpectColumnProportionOfUniqueValuesToBeBetween"
            checks.append(Check(dataset.roles.target, rule, expectation, "label", {"max_value": 0.5}, _NOT_LABELS))
        return frame, checks


def _holds_written_lists(cells: pd.Series) -> bool:
    """Whether the labels are lists written as text, such as ['good'] in a table that was saved as CSV."""
    return cells.dtype == object and all(
        one is not None and len(one) < 2 and all(isinstance(label, str) for label in one)
        for one in map(as_list, filter(None, cells.unique()))
    )

"""The layout of texts, or pairs of texts, with one label each."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core.layout import Check
from seqarena.components.data.columns.labels import label_classes, refuse_joined_labels, relabelled
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import guess_label, text_columns
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.formats import Format
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list
from seqarena.components.reading.layouts.text import TextLayout


class LabelledLayout(TextLayout):
    """`text`, `label` and, for pairs of texts, `text_pair`. All are str, and an empty cell is ""."""

    options = frozenset({"target", "text_column", "text_pair_column", "missing"})
    formats = frozenset({Format.FASTTEXT, Format.LABEL_FOLDERS})
    instance_keys = ({"text"}, {"text", "text_pair"}, {"tokens"})
    has_classes: ClassVar[bool] = False
    """True if -1 may stand for no label. Otherwise the labels may be numbers, of which -1 is one like any other."""

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        target = headers.resolve(options.target, table.columns, "--target") if options.target else None
        text, pair = text_columns(profile, options, target)
        target = target or guess_label(profile, [text, pair])
        if len({text, pair, target}) < 3:
            raise InputError("--text-column, --text-pair-column and --target must name different columns.")
        if table.holds_lists(target) or _holds_written_lists(table, target):
            table = _single_labels(table, target)
        frame = pd.DataFrame({"text": _composed(table, text), "label": table.text(target)})
        if pair:
            frame["text_pair"] = _composed(table, pair)
        frame["line"] = table.lines
        if table.format is None:
            if not options.text_column:
                diagnostics.notes.append(
                    f"Took the text from {listed([text, pair] if pair else [text])}; --text-column changes that."
                )
            if not options.target:
                diagnostics.notes.append(f"Took the labels from '{target}'; --target changes that.")
        roles = Roles(target=target, text_column=text, text_pair_column=pair)
        return Dataset.of(table, frame, roles)

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        return {"labels": [label for label in dataset.frame["label"].unique() if label]}

    def settle_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        written, diagnostics = Counter(dataset.frame["label"]), Diagnostics(dataset.notes, dataset.warnings)
        if guessed:
            refuse_joined_labels(written)
        missing, labels = dataset.roles.missing, known.get("labels", ())
        return relabelled(dataset, label_classes(written, missing, labels, diagnostics, numbered=self.has_classes))

    def settle_chunks(
        self, read: Callable[[Diagnostics], Iterator[Dataset]], options: ReadOptions, diagnostics: Diagnostics
    ) -> Iterator[Dataset]:
        # The data is read twice, because what a label means depends on all the others and on how common they are.
        written = Counter(label for chunk in read(Diagnostics()) for label in chunk.frame["label"])
        classes = label_classes(written, options.missing, (), diagnostics, numbered=self.has_classes)
        return (relabelled(chunk, classes) for chunk in read(diagnostics))

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        roles = dataset.roles
        checks = [Check.filled(roles.text_column, "text"), Check.filled(roles.target, "label")]
        if trains:
            checks.append(Check.varied(roles.target, "label", "must have at least two labels"))
        return dataset.frame, checks

    def text_roles(self, profile: ColumnProfile, options: ReadOptions) -> Roles:
        if len(profile) == 1 and not options.text_column:
            return super().text_roles(profile, options)
        text, pair = text_columns(profile, options, headers.lookup(options.target, list(profile)))
        return Roles(text_column=text, text_pair_column=pair)

    def input_roles(self, table: Table, options: ReadOptions, trained: Roles, diagnostics: Diagnostics) -> Roles:
        roles = super().input_roles(table, options, trained, diagnostics)
        if trained.text_pair_column and roles.text_pair_column is None:
            raise InputError(
                f"The model reads pairs of texts, and there is no column '{trained.text_pair_column}'. "
                "Name the second text with --text-pair-column."
            )
        return roles

    def instances(self, table: Table, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
        assert options.text_column
        texts = table.text(options.text_column)
        if options.text_pair_column is None:
            return list(texts)
        return [{"text": a, "text_pair": b} for a, b in zip(texts, table.text(options.text_pair_column), strict=True)]


def _holds_written_lists(table: Table, target: str) -> bool:
    """Whether the labels are lists written as text, such as ['good'] in a table that was saved as CSV."""
    lists = map(as_list, filter(None, table.cells[target].unique()))
    return table.cells[target].dtype == object and all(
        one is not None and len(one) < 2 and all(isinstance(label, str) for label in one) for one in lists
    )


def _single_labels(table: Table, target: str) -> Table:
    """Unwrap each label from its list, since labelling tools export even a single label as one."""
    lists = table.cells[target].map(lambda cell: as_list(cell) or [])
    if (several := (lists.map(len) > 1).to_numpy()).any():
        raise InputError(
            f"Line {table.lines[several][0]} has several labels in '{target}', and each text takes one. "
            "If they are tags of words, give --task tag."
        )
    labels = pd.Series([cell_text(labels[0]) if labels else "" for labels in lists], dtype=object)
    return replace(table, cells=table.cells.assign(**{target: labels}))


def _composed(table: Table, column: str) -> pd.Series:
    """The text in Unicode's composed form, since macOS and others store an accent apart from its letter."""
    return pd.Series([unicodedata.normalize("NFC", cell) for cell in table.phrases(column)], dtype=object)

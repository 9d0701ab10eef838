"""The layout of texts, or pairs of texts, with one label each."""

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.base.unicode import normalized
from seqarena.components.core.layout import ROW_OPTIONS, Check
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import guess_label, text_columns
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.reading.layouts.text import TextLayout


class LabelledLayout(TextLayout):
    """`text`, `label` and, for pairs of texts, `text_pair`. All are str, and an empty cell is ""."""

    options = ROW_OPTIONS | {"target", "text_column", "text_pair_column"}
    formats = frozenset({Format.FASTTEXT, Format.LABEL_FOLDERS})
    instance_keys = ({"text"}, {"text", "text_pair"}, {"tokens"})

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        target = headers.resolve(options.target, table.columns, "--target") if options.target else None
        text, pair = text_columns(profile, options, target)
        target = target or guess_label(profile, [text, pair])
        if len({text, pair, target}) < 3:
            raise InputError("--text-column, --text-pair-column and --target must name different columns.")
        frame = pd.DataFrame({"text": _composed(table, text), "label": self.labels(table, target)})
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

    def labels(self, table: Table, column: str) -> pd.Series:
        """Each row's label, as a string."""
        return table.text(column)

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


def _composed(table: Table, column: str) -> pd.Series:
    """The text in Unicode's composed form, since macOS and others store an accent apart from its letter."""
    return pd.Series([normalized("NFC", cell) for cell in table.phrases(column)], dtype=object)

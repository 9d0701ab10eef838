"""The canonical table of the `classify` task."""

import unicodedata
from dataclasses import replace

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import guess_label, text_columns
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.lists import as_list


def read_labelled(table: Table, profile: ColumnProfile, given: Roles, diagnostics: Diagnostics) -> Dataset:
    """Build the table with the labels as written, since `settle_labels` needs all of the file's to merge them."""
    target = headers.resolve(given.target, table.columns, "--target") if given.target else None
    text, pair = text_columns(profile, given, target)
    target = target or guess_label(profile, [text, pair])
    if len({text, pair, target}) < 3:
        raise InputError("--text-column, --text-pair-column and --target must name different columns.")
    if table.holds_lists(target) or _holds_written_lists(table, target):
        table = _single_labels(table, target)
    frame = pd.DataFrame({"text": _composed(table, text), "label": table.text(target)})
    if pair:
        frame["text_pair"] = _composed(table, pair)
    frame["line"] = table.lines
    if table.task is None:
        if not given.text_column:
            diagnostics.notes.append(
                f"Took the text from {listed([text, pair] if pair else [text])}; --text-column changes that."
            )
        if not given.target:
            diagnostics.notes.append(f"Took the labels from '{target}'; --target changes that.")
    roles = Roles(target=target, text_column=text, text_pair_column=pair)
    return Dataset("classify", frame, roles, table.columns, len(table), None, diagnostics.notes, diagnostics.warnings)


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

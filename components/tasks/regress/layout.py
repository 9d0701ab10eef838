"""Recognise, read and check a table of texts with a number each."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core.layout import Check, Confidence, Streaming
from seqarena.components.data.columns.profile import Column, ColumnProfile
from seqarena.components.data.columns.series import guess_time
from seqarena.components.data.columns.texts import label_candidates
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.data.values.numbers import is_number
from seqarena.components.reading.layouts.labelled import LabelledLayout
from seqarena.components.reading.layouts.recognition import confidence_in_texts, input_columns
from seqarena.components.regression.targets import read_targets

_SCORES = [headers.SIMILARITY[0], frozenset({"rating", "stars", "grade", "评分"})]
_CLASS_WORDS = frozenset({"label", "class", "category", "intent", "topic", "type", "tag", "code", "id"})
_QUERIES = [*headers.QUESTION, frozenset({"prompt"})]
_MOST_CLASSES = 20  # a scale of whole numbers with more steps is a quantity


class RegressLayout(LabelledLayout):
    """Labelled text whose `label` is a float64, and NaN in a row that has none."""

    options = LabelledLayout.options | {"missing", "decimal"}
    formats = frozenset()
    purpose, subject = "numbers", "texts with a score"
    streaming = Streaming()

    def recognize(self, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
        try:
            targets = [profile[name] for name in _target_candidates(profile, options, guessing=True)]
        except InputError:
            return Confidence.NONE
        if not any(map(_is_quantity, targets)):
            return Confidence.NONE
        is_score = all(headers.is_called(target.name, _SCORES) for target in targets)
        return confidence_in_texts(profile, options, may_be_series=not is_score)

    def build(self, table: Table, profile: ColumnProfile, options: ReadOptions, diagnostics: Diagnostics) -> Dataset:
        targets = _target_candidates(profile, options, guessing=False)
        if not targets:
            raise InputError(
                f"Found no column of numbers to predict among {listed(table.columns)}. Name it with --target."
            )
        if len(targets) > 1:
            raise InputError(
                f"Any of {listed(targets)} could be the number to predict. Choose with --target, or give --task."
            )
        (target,) = targets
        settled = {"target": target, "text_pair_column": options.text_pair_column or _second_text(profile, options)}
        dataset = super().build(table, profile, options.model_copy(update=settled), diagnostics)
        if not options.target:
            diagnostics.notes.append(f"Took the numbers to predict from '{target}'; --target changes that.")
        return replace(dataset, frame=dataset.frame.assign(label=read_targets(table, target, options, diagnostics)))

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        varied = Check.varied(dataset.roles.target, "label")
        return dataset.frame, [Check.filled(dataset.roles.text_column, "text"), *[varied] * trains]


def _target_candidates(profile: ColumnProfile, options: ReadOptions, *, guessing: bool) -> list[str]:
    """The columns that may be the target. While the task is being guessed, a column of classes comes before numbers."""
    if options.target:
        return [headers.resolve(options.target, list(profile), "--target")]
    taken = input_columns(profile, options)
    free = [name for name in profile if name not in taken]
    numbers = [name for name in profile.measures() if name in free]
    vocabulary = [*headers.LABEL, *_SCORES]
    if named := headers.called(free if guessing or not numbers else numbers, vocabulary) or headers.called(
        free, _SCORES
    ):
        return [named]
    taken += guess_time(profile, numbers if len(numbers) == 1 else [])
    if guessing and (
        classes := [name for name in label_candidates(profile, [*taken]) if not _is_quantity(profile[name])]
    ):
        return classes
    return [name for name in numbers if name not in taken and not profile[name].counts_rows]


def _is_quantity(column: Column) -> bool:
    """Whether the column's numbers measure something. Stars and the numbers of classes do not count."""
    numbers = {cell for cell in column.sample if is_number(cell)}
    if headers.is_called(column.name, _SCORES) and len(numbers) > _MOST_CLASSES:
        return True  # even among many words, which must then be pointed out
    if column.kind != "number":
        return False
    seldom_recur = len(numbers) > len(column.sample) / 2
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column.name)}
    names_classes = bool(words & _CLASS_WORDS) and not headers.is_called(column.name, headers.LABEL[:1])
    if not all(re.fullmatch(r"[-+']?\d+([.,]00?)?", cell) for cell in numbers):
        return seldom_recur or not names_classes
    if len(numbers) <= _MOST_CLASSES:
        return seldom_recur and _are_sparse(numbers) and not names_classes
    may_be_classes = column.is_unnamed or headers.is_called(column.name, [*headers.LABEL, *headers.VALUE[:1]])
    return not names_classes and (not may_be_classes or (seldom_recur and _are_sparse(numbers)))


def _are_sparse(numbers: set[str]) -> bool:
    """Whether whole `numbers` leave most of their range unused, as the numbers of classes do not."""
    values = np.array([float(re.split("[.,]", cell)[0].lstrip("'")) for cell in numbers])
    return bool(np.ptp(values) > max(2 * len(values), 10))


def _second_text(profile: ColumnProfile, options: ReadOptions) -> str | None:
    """The other text, where a table has just two: a question and its answer, or two with unknown headers."""
    texts = [
        name for name in profile.of_kind("prose") if profile[name].could_be_text and not profile[name].could_be_label
    ]
    are_peers = headers.called(texts, _QUERIES) or not headers.called(texts, headers.TEXT)
    return texts[1] if len(texts) == 2 and are_peers and not options.text_column else None

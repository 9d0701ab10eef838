"""The layout of sequences with a class each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text
from seqarena.components.data.values.spellings import report_spellings, usual_spellings
from seqarena.components.labelling.classes import label_classes, relabelled
from seqarena.components.sequences.tables.layout import SequenceLayout


class ClassifySeriesLayout(SequenceLayout):
    """The target is `label`, a str, which is "" where a sequence has none."""

    options = SequenceLayout.options | {"min_precision"}
    kind = "classes"
    column = noun = "label"

    def targets(self, table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics) -> pd.Series:
        codes, written = table.coded(column)
        labels = [_plain(label) for label in written]
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            counts[label] += count
        del counts[""]
        usual = usual_spellings(counts, ())  # now, since two spellings in one sequence are not two labels
        report_spellings(usual, "labels", diagnostics)
        return pd.Series(np.array([usual.get(label) for label in labels], dtype=object)[codes], dtype=object)

    def known_labels(self, dataset: Dataset) -> dict[str, list[str]]:
        return {"labels": [label for label in dataset.frame["label"].unique() if label]}

    def normalize_labels(self, dataset: Dataset, known: Mapping[str, Any], *, guessed: bool) -> Dataset:
        dataset = replace(dataset, frame=dataset.frame.fillna({"label": ""}))
        written, diagnostics = Counter(dataset.frame["label"]), Diagnostics(dataset.notes, dataset.warnings)
        return relabelled(dataset, label_classes(written, dataset.roles.missing, known.get("labels", ()), diagnostics))


def _plain(label: str) -> str:
    """A class number as NumPy saves it, such as 1.0e+00, is that whole number."""
    try:
        return cell_text(float(label)) if "e+" in label else label
    except ValueError:
        return label

"""Recognise and check a table of texts with a class each."""

import pandas as pd

from seqarena.components.core.layout import Check, Confidence, Fit, Streaming
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.series import guess_time
from seqarena.components.data.columns.texts import guess_text, label_candidates
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Table
from seqarena.components.reading.layouts.labelled import LabelledLayout

_NOT_LABELS = ". If these are texts to write, give --task translate or --task summarize"


class ClassifyLayout(LabelledLayout):
    """Labelled text whose labels are classes."""

    streaming = Streaming(label_column="label")
    has_classes = True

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
        is_writing = headers.is_called(text, headers.TEXT[:1]) or profile[text].distinct > len(profile[text].sample) / 2
        measured = [name for name in values if not profile[name].could_be_label]
        is_labelled = any(name not in measured for name in labels) and not headers.called(values, headers.CLOSE)
        is_prose = profile[text].kind == "prose"
        if (is_labelled and (is_writing or not time)) or (is_prose and not (time and values)) or not (time or values):
            return Confidence.LIKELY
        return Confidence.NONE

    def fit_of(self, dataset: Dataset) -> Fit:
        labels = set(dataset.frame["label"].unique())
        if len(labels) > len(dataset.frame) / 2:
            return Fit.DOUBTFUL_TABLE
        return Fit.PLAUSIBLE if len(labels - {""}) > 1 else Fit.POOR

    def checks(self, dataset: Dataset, *, trains: bool) -> tuple[pd.DataFrame, list[Check]]:
        frame, checks = super().checks(dataset, trains=trains)
        if trains:
            rule = "must have at least two rows for each label, on average"
            expectation = "ExpectColumnProportionOfUniqueValuesToBeBetween"
            checks.append(Check(dataset.roles.target, rule, expectation, "label", {"max_value": 0.5}, _NOT_LABELS))
        return frame, checks

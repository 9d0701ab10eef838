"""The report of `classify_series`."""

import pandas as pd

from seqarena.components.labelling.report import LabelReport
from seqarena.components.sequences.report import SequenceReport


class ClassifySeriesReport(LabelReport, SequenceReport):
    @staticmethod
    def groups(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return {label: rows[rows["label"] == label] for label in rows["label"].value_counts().index}

"""The layout of sequences with a number each."""

import pandas as pd

from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.regression.targets import read_targets
from seqarena.components.sequences.tables.layout import SequenceLayout


class RegressSeriesLayout(SequenceLayout):
    """The target is `target`, a float64, which is NaN where a sequence has none."""

    kind = "numbers"
    column, noun = "target", "score"

    def targets(self, table: Table, column: str, options: ReadOptions, diagnostics: Diagnostics) -> pd.Series:
        return pd.Series(read_targets(table, column, options, diagnostics))

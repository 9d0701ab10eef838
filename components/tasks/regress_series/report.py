"""The report of `regress_series`."""

import pandas as pd

from seqarena.components.regression.report import RegressionReport
from seqarena.components.sequences.report import SHOWN, SequenceReport


class RegressSeriesReport(RegressionReport, SequenceReport):
    @staticmethod
    def groups(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
        if not (count := min(len(rows) // 2, SHOWN)):
            return {}
        return {"lowest scores": rows.nsmallest(count, "target"), "highest scores": rows.nlargest(count, "target")}

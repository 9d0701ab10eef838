"""The `regress_series` task."""

from typing import Any

import pandas as pd

from seqarena.components.regression.drift import PredictedValues
from seqarena.components.regression.report import target_findings
from seqarena.components.regression.schema import TargetScale
from seqarena.components.regression.task import RegressionTask
from seqarena.components.sequences.schema import Recording
from seqarena.components.sequences.task import SequenceTask
from seqarena.components.tasks.regress_series.layout import RegressSeriesLayout
from seqarena.components.tasks.regress_series.report import RegressSeriesReport
from seqarena.components.tasks.regress_series.schema import RegressSeriesSpec


class RegressSeries(RegressionTask[RegressSeriesSpec, Recording], SequenceTask[RegressSeriesSpec]):
    """Gives each sequence of numbers one number."""

    name = "regress_series"
    layout = RegressSeriesLayout()
    target = "target"
    Spec = RegressSeriesSpec
    Report = RegressSeriesReport
    drift = (*SequenceTask.drift, PredictedValues)
    naive = {"mean": "baselines:Mean"}
    baselines = {"minirocket": "baselines:MiniRocketLearner", "dtw": "baselines:NearestValues"}
    network = "network:NeuralRegressor"

    @classmethod
    def describe(cls, train: pd.DataFrame, sequences: dict[str, Any]) -> tuple[RegressSeriesSpec, list[str]]:
        return RegressSeriesSpec(target=TargetScale.of(train["target"]), **sequences), []

    @classmethod
    def findings(cls, rows: pd.DataFrame) -> dict[str, Any]:
        return target_findings(rows["target"])

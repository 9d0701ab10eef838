"""The base of the tasks that predict one number for each case."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from seqarena.components.core.task import Calibration, EvaluationSet, InstanceT, Prediction, SpecT, Task
from seqarena.components.evaluation.counts import Floats
from seqarena.components.regression.drift import PREDICTED, PredictedValues
from seqarena.components.regression.report import RegressionReport
from seqarena.components.regression.schema import Regression
from seqarena.components.regression.scorecard import METRICS, RegressionScorecard


class RegressionTask(Task[SpecT, InstanceT, Floats]):
    """A model's output is an array of one number, in the target's own unit, and a case's truth is a float.

    A task adds `PredictedValues` to its `drift`, and names `Mean` as its naive baseline.
    """

    Response = Regression
    Report = RegressionReport
    metrics = METRICS

    @classmethod
    def strata(cls, rows: pd.DataFrame) -> Sequence[Sequence[str]]:
        return [[] for _ in range(len(rows))]

    def lengths(self, instances: Sequence[InstanceT]) -> Sequence[int]:
        """The length of each instance, if the report should show the error by length."""
        return ()

    def postprocess(
        self, instances: Sequence[InstanceT], outputs: Sequence[Floats], calibration: Calibration
    ) -> list[Prediction]:
        return [{"value": value} for value in np.ravel(outputs).tolist()]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> RegressionScorecard:
        values = [prediction["value"] for prediction in predictions]
        return RegressionScorecard(values, cases.truth, self.lengths(cases.instances))

    def calibrate(self, outputs: Sequence[Floats], cases: EvaluationSet[InstanceT]) -> Calibration:
        return {PREDICTED: PredictedValues.of(np.ravel(outputs)).model_dump(mode="json")}

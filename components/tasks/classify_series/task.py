"""The `classify_series` task."""

from collections import Counter
from dataclasses import replace
from typing import Any

import pandas as pd

from seqarena.components.base.phrases import listed
from seqarena.components.core.task import Prepared
from seqarena.components.data.tables.dataset import SplitOptions
from seqarena.components.labelling.evaluator import LabelEvaluator
from seqarena.components.labelling.report import PredictedLabels
from seqarena.components.labelling.task import LabellingTask
from seqarena.components.sequences.schema import Recording
from seqarena.components.sequences.task import SequenceEvaluator, SequenceTask
from seqarena.components.tasks.classify_series.layout import ClassifySeriesLayout
from seqarena.components.tasks.classify_series.report import ClassifySeriesReport
from seqarena.components.tasks.classify_series.schema import ClassifySeriesSpec


class ClassifySeriesEvaluator(SequenceEvaluator, LabelEvaluator):
    pass


class ClassifySeries(LabellingTask[ClassifySeriesSpec, Recording], SequenceTask[ClassifySeriesSpec]):
    """Gives each sequence of numbers one of a fixed set of labels."""

    name = "classify_series"
    layout = ClassifySeriesLayout()
    target = "label"
    Spec = ClassifySeriesSpec
    Evaluator = ClassifySeriesEvaluator
    Report = ClassifySeriesReport
    drift = (*SequenceTask.drift, PredictedLabels)
    naive = {"majority": "baselines:Majority"}
    baselines = {"minirocket": "baselines:MiniRocketClassifierLearner", "dtw": "baselines:NearestLabel"}
    network = "network:NeuralClassifier"

    @classmethod
    def describe(cls, train: pd.DataFrame, sequences: dict[str, Any]) -> tuple[ClassifySeriesSpec, list[str]]:
        counts = Counter(train["label"])
        return ClassifySeriesSpec(labels=tuple(sorted(counts)), **sequences), cls.check_labels(counts)

    @classmethod
    def findings(cls, rows: pd.DataFrame) -> dict[str, Any]:
        return {"labels": dict(Counter(rows["label"]).most_common())}

    def complete(self, prepared: Prepared, options: SplitOptions) -> Prepared:
        unseen = sorted({*prepared.validation["label"], *prepared.test["label"]} - {*self.spec.labels})
        warnings = [f"No training sequence has {listed(unseen)}, which will be scored as errors."] if unseen else []
        return super().complete(replace(prepared, warnings=[*prepared.warnings, *warnings]), options)

"""The base of the tasks that give each instance one of a fixed set of labels."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.requests import Parameters as AnyParameters
from seqarena.components.core.task import Calibration, EvaluationSet, InstanceT, Prediction, Task
from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.scorecard import Metric, Scorecard
from seqarena.components.labelling.calibration import fit_temperature, log_softmax
from seqarena.components.labelling.drift import PREDICTED, tally
from seqarena.components.labelling.report import LabelReport
from seqarena.components.labelling.schema import (
    MOST_SCORES,
    UNKNOWN,
    Classification,
    LabelParameters,
    LabelSpec,
    Logits,
)
from seqarena.components.labelling.scorecard import LabelScorecard
from seqarena.components.labelling.scores import ScoreFile, StoredScores

LabelSpecT = TypeVar("LabelSpecT", bound=LabelSpec)

_IMBALANCE = 4  # times as many rows of the commonest label as of the rarest
_LARGEST_BATCH = 4096  # however few the labels are, since an instance's features are large too


class LabellingTask(Task[LabelSpecT, InstanceT, Logits]):
    """Turns a model's `Logits` into predictions, and calibrates and scores them.

    List it first among a task's bases. The task's instance is a dataclass with the field
    `parameters: LabelParameters | None = None`, and the truth of its cases is a list of labels. Its `Evaluator` is a
    `LabelEvaluator`, its `drift` has `PredictedLabels`, and its `prepare` calls `check_labels`.
    """

    metrics: ClassVar[Mapping[str, Metric]] = {"accuracy": Metric(True), "macro_f1": Metric(True)}
    Parameters: ClassVar[type[AnyParameters]] = LabelParameters
    Response = Classification
    Report = LabelReport
    Scores: ClassVar[type[LabelScorecard]] = LabelScorecard
    """Its scorecard, which may add to the `details`."""

    @staticmethod
    def check_labels(counts: Counter[str]) -> list[str]:
        """Warnings about the `counts` of the training labels. Raises `InputError` if there is nothing to learn."""
        ranked = counts.most_common()
        (commonest, most), (rarest, fewest) = ranked[0], ranked[-1]
        if len(counts) == 1:
            raise InputError(
                f"Every training row has the label '{commonest}', and a classifier needs at least two labels. "
                "If that is the wrong column, name the right one with --target."
            )
        if len(counts) > max(0.8 * counts.total(), 20):
            raise InputError(
                f"The {counts.total():,} training rows have {len(counts):,} different labels, too few rows each to "
                "learn from. If that is the wrong column, name the right one with --target."
            )
        warnings = []
        if most >= _IMBALANCE * fewest:
            warnings.append(
                f"Class imbalance: '{commonest}' has {most:,} training rows and '{rarest}' has {fewest:,}. "
                "Accuracy favours the common labels; consider --metric macro_f1."
            )
        return warnings

    @classmethod
    def strata(cls, rows: pd.DataFrame) -> Sequence[Sequence[str]]:
        return [[label] for label in rows["label"]]

    def bind(self, instance: Any, parameters: Any) -> Any:
        return replace(instance, parameters=parameters)

    def postprocess(
        self, instances: Sequence[InstanceT], outputs: Sequence[Logits], calibration: Calibration
    ) -> list[Prediction]:
        labels = self.spec.labels
        chosen, scores = self._calibrated(outputs, calibration)
        return [
            {"label": labels[best], "scores": dict(zip(labels, row.tolist(), strict=True))}
            for best, row in zip(chosen, scores, strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> LabelScorecard:
        confidence = [prediction["scores"][prediction["label"]] for prediction in predictions]
        return self.Scores([prediction["label"] for prediction in predictions], confidence, cases)

    def batch_limit(self) -> int:
        return min(max(MOST_SCORES // len(self.spec.labels), 1), _LARGEST_BATCH)

    def score_outputs(
        self, outputs: Iterable[Logits], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> Scorecard:
        """Keep only the chosen label and its score. A user's metric gets all scores, from a file if they are many."""
        labels, remaining, metric = self.spec.labels, iter(outputs), self.custom_metric
        if metric and len(cases.instances) * len(labels) <= MOST_SCORES:
            return super().score_outputs(outputs, calibration, cases)
        table = ScoreFile(labels) if metric else None
        chosen: list[str] = []
        confidence: list[float] = []
        while batch := list(islice(remaining, self.batch_limit())):
            best, scores = self._calibrated(batch, calibration)
            chosen += [labels[index] for index in best]
            confidence += scores.max(axis=1).tolist()
            if table:
                table.append(scores)
        if not table:
            return self.Scores(chosen, confidence, cases)
        predictions = [{"label": label, "scores": StoredScores(table, case)} for case, label in enumerate(chosen)]
        return self.score_predictions(predictions, cases)

    def calibrate(self, outputs: Sequence[Logits], cases: EvaluationSet[InstanceT]) -> Calibration:
        targets = self.spec.targets(cases.truth)
        known = np.flatnonzero(targets != UNKNOWN)
        calibration: Calibration = {PREDICTED: tally([self.spec.labels[logits.argmax()]] for logits in outputs)}
        if len(known):
            calibration["temperature"] = fit_temperature([outputs[i] for i in known.tolist()], targets[known])
        return calibration

    def _calibrated(self, outputs: Sequence[Logits], calibration: Calibration) -> tuple[list[int], Floats]:
        """The index of each output's likeliest label, and the [outputs, labels] probabilities."""
        logits = np.reshape(outputs, (len(outputs), len(self.spec.labels)))
        return logits.argmax(axis=1).tolist(), np.exp(log_softmax(logits / calibration.get("temperature", 1.0)))

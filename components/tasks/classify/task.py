"""The `classify` task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Calibration, EvaluationSet, Prediction
from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.scorecard import Metric, Scorecard
from seqarena.components.tasks.classify.evaluation import (
    ClassifyEvaluator,
    ClassifyScorecard,
    fit_temperature,
    log_softmax,
)
from seqarena.components.tasks.classify.layout import ClassifyLayout
from seqarena.components.tasks.classify.report import ClassifyReport, PredictedLabels
from seqarena.components.tasks.classify.schema import (
    MOST_SCORES,
    UNKNOWN,
    Classification,
    ClassifySpec,
    Logits,
)
from seqarena.components.tasks.classify.scores import ScoreFile, StoredScores
from seqarena.components.text.documents import Document, DocumentRequest, describe_documents
from seqarena.components.text.drift.labels import PREDICTED, tally
from seqarena.components.text.task import TextTask

_IMBALANCE = 4  # times as many rows of the commonest label as of the rarest
_LARGEST_BATCH = 4096  # however few the labels are, since a text's features are large too


class Classify(TextTask[ClassifySpec, Document, Logits]):
    """Gives each text, or pair of texts, one of a fixed set of labels."""

    name = "classify"
    layout = ClassifyLayout()
    Spec = ClassifySpec
    Request = DocumentRequest
    Response = Classification
    Evaluator = ClassifyEvaluator
    Report = ClassifyReport
    drift = (*TextTask.drift, PredictedLabels)
    metrics = {"accuracy": Metric(True), "macro_f1": Metric(True)}
    naive = {"majority": "baselines:Majority"}
    baselines = {"tfidf": "baselines:Tfidf"}
    network = "head:ClassifierHead"
    imported = "imported:Classifier"

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        return Counter(label for label in frame["label"] if label.strip())

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[ClassifySpec, list[str]]:
        counts = cls.count_labels(train)
        ranked = counts.most_common()
        (commonest, most), (rarest, fewest) = ranked[0], ranked[-1]
        if len(counts) == 1:
            raise InputError(
                f"Every training row has the label '{commonest}', and a classifier needs at least two labels. "
                "If that is the wrong column, name the right one with --target."
            )
        if len(counts) > max(0.8 * len(train), 20):
            raise InputError(
                f"The {len(train):,} training rows have {len(counts):,} different labels, too few rows each to learn "
                "from. If that is the wrong column, name the right one with --target."
            )
        warnings = []
        if most >= _IMBALANCE * fewest:
            warnings.append(
                f"Class imbalance: '{commonest}' has {most:,} training rows and '{rarest}' has {fewest:,}. "
                "Accuracy favours the common labels; consider --metric macro_f1."
            )
        return ClassifySpec(labels=tuple(sorted(counts)), **describe_documents(train)), warnings

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Document]:
        return EvaluationSet(self.spec.documents(frame), list(frame["label"]))

    def postprocess(
        self, instances: Sequence[Document], outputs: Sequence[Logits], calibration: Calibration
    ) -> list[Prediction]:
        labels = self.spec.labels
        chosen, scores = self._calibrated(outputs, calibration)
        return [
            {"label": labels[best], "scores": dict(zip(labels, row.tolist(), strict=True))}
            for best, row in zip(chosen, scores, strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Document]) -> ClassifyScorecard:
        confidence = [prediction["scores"][prediction["label"]] for prediction in predictions]
        return ClassifyScorecard([prediction["label"] for prediction in predictions], confidence, cases)

    def batch_limit(self) -> int:
        return min(max(MOST_SCORES // len(self.spec.labels), 1), _LARGEST_BATCH)

    def score_outputs(
        self, outputs: Iterable[Logits], calibration: Calibration, cases: EvaluationSet[Document]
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
            return ClassifyScorecard(chosen, confidence, cases)
        predictions = [{"label": label, "scores": StoredScores(table, case)} for case, label in enumerate(chosen)]
        return self.score_predictions(predictions, cases)

    def calibrate(self, outputs: Sequence[Logits], cases: EvaluationSet[Document]) -> Calibration:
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

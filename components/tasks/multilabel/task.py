"""The `multilabel` task."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.core.task import Calibration, EvaluationSet, Prediction
from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.scorecard import Metric, PlainWords, Scorecard
from seqarena.components.labelling.drift import PREDICTED, tally
from seqarena.components.labelling.schema import MOST_SCORES
from seqarena.components.tasks.multilabel.evaluation import MultilabelEvaluator, MultilabelScorecard
from seqarena.components.tasks.multilabel.layout import MultilabelLayout, count_labels
from seqarena.components.tasks.multilabel.report import MultilabelReport, PredictedLabelSets
from seqarena.components.tasks.multilabel.schema import LabelSet, MultilabelSpec, unpacked
from seqarena.components.tasks.multilabel.thresholds import fit_scaling, fit_thresholds, sigmoid
from seqarena.components.text.documents import Document, DocumentRequest, describe_documents
from seqarena.components.text.task import TextTask

_FOLDS = 5
_SHIFTS = (0.0, -0.5, 0.5, -1.0, 1.0, -2.0, 2.0)  # of all thresholds, in logits, among which a user's metric chooses
_LARGEST_BATCH = 4096
_RARE_EXAMPLES, _MOST_VALIDATION_ROWS = 20, 6000


class Multilabel(TextTask[MultilabelSpec, Document, Floats]):
    """Gives each text, or pair of texts, any number of labels from a fixed set. A model's outputs are logits."""

    name = "multilabel"
    layout = MultilabelLayout()
    Spec = MultilabelSpec
    Request = DocumentRequest
    Response = LabelSet
    Evaluator = MultilabelEvaluator
    Report = MultilabelReport
    drift = (*TextTask.drift, PredictedLabelSets)
    metrics = {
        "micro_f1": Metric(True, words=PlainWords("was {} right, counting both missed and false labels", "share")),
        "macro_f1": Metric(True),
    }
    naive = {"majority": "baselines:Majority"}
    baselines = {"tfidf": "baselines:Tfidf"}
    network = "head:MultilabelHead"
    on_embeddings = True

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [cls.texts(frame)]

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        return count_labels(frame["label"])

    @classmethod
    def strata(cls, rows: pd.DataFrame) -> Sequence[Sequence[str]]:
        return list(map(unpacked, rows["label"]))

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[MultilabelSpec, list[str]]:
        counts, sizes = cls.count_labels(train), [len(unpacked(cell)) for cell in train["label"]]
        remedy = "If that is the wrong column, name the right one with --target."
        if train["label"].nunique() == 1:
            raise InputError(f"Every training row has the same labels ({listed(counts) or 'none'}). {remedy}")
        if len(counts) > max(0.8 * counts.total(), 20):
            raise InputError(
                f"The {len(train):,} training rows have {len(counts):,} different labels, too few rows each to learn "
                f"from. Name what joins them with --label-separator. {remedy}"
            )
        warnings = []
        if min(sizes) == max(sizes) == 1:
            warnings.append(
                "Every training row has exactly one label, which the task classify suits better. "
                "If a cell holds several, name what joins them with --label-separator."
            )
        if single := [label for label, count in counts.items() if count == 1]:
            warnings.append(f"Found {counted(len(single), 'label')} with a single training row: {listed(single)}.")
        labels = tuple(sorted(counts))
        own = tuple(counts[label] for label in labels)
        return MultilabelSpec(
            labels=labels, counts=own, always_labelled=min(sizes) > 0, **describe_documents(train)
        ), warnings

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Document]:
        return EvaluationSet(self.spec.documents(frame), list(map(unpacked, frame["label"])))

    def thinned_rows(self) -> int:
        """Thresholds are fitted on these rows, so rare labels call for more of them."""
        wanted = _RARE_EXAMPLES * self.spec.rows / np.quantile(self.spec.counts, 0.1)
        return int(np.clip(wanted, super().thinned_rows(), _MOST_VALIDATION_ROWS))

    def batch_limit(self) -> int:
        return min(max(MOST_SCORES // len(self.spec.labels), 1), _LARGEST_BATCH)

    def postprocess(
        self, instances: Sequence[Document], outputs: Sequence[Floats], calibration: Calibration
    ) -> list[Prediction]:
        scores = sigmoid(self._scaled(outputs, calibration))
        return self._predictions(scores, self._thresholds(calibration))

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Document]) -> MultilabelScorecard:
        return MultilabelScorecard([prediction["labels"] for prediction in predictions], cases)

    def score_outputs(
        self, outputs: Iterable[Floats], calibration: Calibration, cases: EvaluationSet[Document]
    ) -> Scorecard:
        """Keep only the chosen labels, unless a user's metric needs the scores."""
        if self.custom_metric:
            return super().score_outputs(outputs, calibration, cases)
        remaining, thresholds, chosen = iter(outputs), self._thresholds(calibration), []
        while batch := list(islice(remaining, self.batch_limit())):
            chosen += self._chosen(sigmoid(self._scaled(batch, calibration)), thresholds)
        return MultilabelScorecard(chosen, cases)

    def calibrate(self, outputs: Sequence[Floats], cases: EvaluationSet[Document]) -> Calibration:
        calibration = self._fit_scaling(outputs, cases)
        logits = self._scaled(outputs, calibration)
        thresholds = self._fit_thresholds(logits, cases)
        return calibration | {
            "thresholds": dict(zip(self.spec.labels, thresholds.tolist(), strict=True)),
            PREDICTED: tally(self._chosen(sigmoid(logits), thresholds)),
        }

    def score_validation(
        self, outputs: Sequence[Floats], calibration: Calibration, cases: EvaluationSet[Document]
    ) -> Scorecard:
        """Judge each fold of the cases by thresholds that were fitted on the others."""
        logits = self._scaled(outputs, calibration or self._fit_scaling(outputs, cases))
        thresholds, folds = np.empty_like(logits), np.arange(len(logits)) % _FOLDS
        for fold in np.unique(folds):
            rest = np.flatnonzero(folds != fold).tolist()
            others = EvaluationSet([cases.instances[i] for i in rest], [cases.truth[i] for i in rest])
            thresholds[folds == fold] = self._fit_thresholds(logits[rest], others)
        if self.custom_metric:
            return self.score_predictions(self._predictions(sigmoid(logits), thresholds), cases)
        return MultilabelScorecard(self._chosen(sigmoid(logits), thresholds), cases)

    def _fit_scaling(self, outputs: Sequence[Floats], cases: EvaluationSet[Document]) -> Calibration:
        slope, intercept = fit_scaling(self._scaled(outputs, {}), self.spec.targets(cases.truth))
        return {"slope": slope, "intercept": intercept}

    def _fit_thresholds(self, logits: Floats, cases: EvaluationSet[Document]) -> Floats:
        """Each label's threshold, as a probability. A user's metric moves those that suit micro F1 up or down."""
        targets, metric = self.spec.targets(cases.truth), self.race_metric
        fitted = fit_thresholds(logits, targets, self.spec.prior_logits, macro=metric == "macro_f1")
        if self.custom_metric is None or metric != self.custom_metric.name:
            return sigmoid(fitted)
        errors = {}
        for shift in _SHIFTS:
            with suppress(InputError):  # it may be undefined when a threshold leaves a label unpredicted
                card = self.score_predictions(self._predictions(sigmoid(logits), sigmoid(fitted + shift)), cases)
                errors[shift] = self.metrics[metric].error(card.metrics[metric])
        return sigmoid(fitted + min(errors, key=errors.__getitem__, default=0.0))

    def _scaled(self, outputs: Sequence[Floats], calibration: Calibration) -> Floats:
        logits = np.reshape(outputs, (len(outputs), len(self.spec.labels)))
        return np.asarray(calibration.get("slope", 1.0) * logits + calibration.get("intercept", 0.0))

    def _thresholds(self, calibration: Calibration) -> Floats:
        return np.array([calibration.get("thresholds", {}).get(label, 0.5) for label in self.spec.labels])

    def _chosen(self, scores: Floats, thresholds: Floats) -> list[list[str]]:
        """Each case's labels, likeliest first. `thresholds` are [labels] or [cases, labels]."""
        passed = scores >= thresholds
        if self.spec.always_labelled:
            passed[np.arange(len(scores)), scores.argmax(axis=1)] |= ~passed.any(axis=1)
        columns = (sorted(np.flatnonzero(own), key=lambda i: -row[i]) for row, own in zip(scores, passed, strict=True))
        return [[self.spec.labels[column] for column in own] for own in columns]

    def _predictions(self, scores: Floats, thresholds: Floats) -> list[Prediction]:
        return [
            {"labels": chosen, "scores": dict(zip(self.spec.labels, row.tolist(), strict=True))}
            for chosen, row in zip(self._chosen(scores, thresholds), scores, strict=True)
        ]

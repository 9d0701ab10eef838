"""The base of the tasks that give each instance one of a fixed set of labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, TypeVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.core.requests import Parameters as AnyParameters
from seqarena.components.core.task import Calibration, EvaluationSet, InstanceT, Prediction, Prepared, Task
from seqarena.components.data.tables.dataset import Roles, SplitOptions
from seqarena.components.evaluation.counts import Floats
from seqarena.components.evaluation.custom_metric import CustomScorecard
from seqarena.components.evaluation.scorecard import Metric, PlainWords, Scorecard
from seqarena.components.labelling.abstention import MIN_CONFIDENCE, fit_min_confidence
from seqarena.components.labelling.calibration import fit_temperature, log_softmax
from seqarena.components.labelling.drift import PREDICTED, tally
from seqarena.components.labelling.outcomes import read_outcomes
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
from seqarena.components.labelling.scores import keeping_scores

LabelSpecT = TypeVar("LabelSpecT", bound=LabelSpec)

_IMBALANCE = 4  # times as many rows of the commonest label as of the rarest
_LARGEST_BATCH = 4096  # however few the labels are, since an instance's features are large too


class LabellingTask(Task[LabelSpecT, InstanceT, Logits]):
    """Turns a model's `Logits` into predictions, and calibrates and scores them.

    List it first among a task's bases. The task's instance is a dataclass with the field
    `parameters: LabelParameters | None = None`, and the truth of its cases is a list of labels. Its `Evaluator` is a
    `LabelEvaluator`, its `drift` has `PredictedLabels`, its `prepare` calls `check_labels`, and its layout's
    `options` have `min_precision`.
    """

    metrics: ClassVar[Mapping[str, Metric]] = {
        "accuracy": Metric(True, words=PlainWords("got {} of the labels wrong", "missed_share")),
        "macro_f1": Metric(True),
        "weighted_f1": Metric(True, replaceable=True),
        "log_loss": Metric(False, replaceable=True),
        "roc_auc": Metric(True, replaceable=True),
    }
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

    def complete(self, prepared: Prepared, options: SplitOptions) -> Prepared:
        warnings = list(prepared.warnings)
        if single := [label for label, count in prepared.findings.get("labels", {}).items() if count == 1]:
            warnings.append(
                f"{counted(len(single), 'label')} {'has' if len(single) == 1 else 'have'} a single example, which "
                f"cannot be both learnt and tested: {listed(single)}. Add examples, or check the spelling."
            )
        task = type(self)(self.spec.model_copy(update={"min_precision": options.min_precision}))
        return replace(prepared, task=task, warnings=warnings)

    def inherited_options(self, roles: Roles) -> dict[str, Any]:
        return {"min_precision": self.spec.min_precision}

    def bind(self, instance: Any, parameters: Any) -> Any:
        return replace(instance, parameters=parameters)

    def postprocess(
        self, instances: Sequence[Any], outputs: Sequence[Logits], calibration: Calibration
    ) -> list[Prediction]:
        labels, predictions = self.spec.labels, []
        for instance, scores in zip(instances, self._calibrated(outputs, calibration), strict=True):
            asked = instance.parameters and instance.parameters.min_confidence
            least, confidence = calibration.get(MIN_CONFIDENCE, 0) if asked is None else asked, float(scores.max())
            label = None if confidence < least else labels[scores.argmax()]
            by_label = dict(zip(labels, scores.tolist(), strict=True))
            predictions.append({"label": label, "confidence": confidence, "scores": by_label})
        return predictions

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[InstanceT]) -> LabelScorecard:
        labels = list(dict.fromkeys(label for one in predictions for label in one["scores"]))
        rows = (np.array([[one["scores"].get(label, 0.0) for label in labels]]) for one in predictions)
        return self.Scores(read_outcomes(labels, rows, cases.truth), cases)

    def batch_limit(self) -> int:
        return min(max(MOST_SCORES // len(self.spec.labels), 1), _LARGEST_BATCH)

    def score_outputs(
        self, outputs: Iterable[Logits], calibration: Calibration, cases: EvaluationSet[InstanceT]
    ) -> Scorecard:
        """Keep a few numbers for each case. A user's metric gets all scores, from a file if they are many."""
        labels, batches = self.spec.labels, self._batches(outputs, calibration)
        scores: list[dict[str, float]] = []
        if self.custom_metric:
            is_small = len(cases.instances) * len(labels) <= MOST_SCORES
            batches = keeping_scores(batches, labels, scores, in_memory=is_small)
        outcomes = read_outcomes(labels, batches, cases.truth)
        card = self.Scores(outcomes, cases, min_confidence=calibration.get(MIN_CONFIDENCE))
        if not self.custom_metric:
            return card
        rows = zip(outcomes.chosen, outcomes.confidence.tolist(), scores, strict=True)
        predictions = [{"label": label, "confidence": confidence, "scores": own} for label, confidence, own in rows]
        return CustomScorecard(card, self.custom_metric, self.metric_inputs(predictions, cases))

    def calibrate(self, outputs: Sequence[Logits], cases: EvaluationSet[InstanceT]) -> Calibration:
        targets = self.spec.targets(cases.truth)
        known = np.flatnonzero(targets != UNKNOWN)
        chosen = np.array([logits.argmax() for logits in outputs], dtype=np.int64)
        calibration: Calibration = {PREDICTED: tally([self.spec.labels[index]] for index in chosen.tolist())}
        if len(known):
            calibration["temperature"] = fit_temperature([outputs[i] for i in known.tolist()], targets[known])
        if self.spec.min_precision and len(outputs):
            confidence = np.concatenate([scores.max(axis=1) for scores in self._batches(outputs, calibration)])
            calibration |= fit_min_confidence(confidence, chosen == targets, self.spec.min_precision)
        return calibration

    def _batches(self, outputs: Iterable[Logits], calibration: Calibration) -> Iterator[Floats]:
        remaining = iter(outputs)
        while batch := list(islice(remaining, self.batch_limit())):
            yield self._calibrated(batch, calibration)

    def _calibrated(self, outputs: Sequence[Logits], calibration: Calibration) -> Floats:
        """The [outputs, labels] probabilities."""
        logits = np.reshape(outputs, (len(outputs), len(self.spec.labels)))
        return np.asarray(np.exp(log_softmax(logits / calibration.get("temperature", 1.0))))

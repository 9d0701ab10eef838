"""Scoring classifiers, calibrating their scores, and comparing two whose labels may be spelt differently."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX
from seqarena.components.core.evaluator import TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.tasks.classify.schema import MOST_SCORES, Logits
from seqarena.components.text.documents import Document
from seqarena.components.text.labels import have_none_in_common, spellings

_CONFUSION_LABELS = 25
_BINS = 10


class ClassifyScorecard(CountScorecard):
    """Counts, for each label, how often it was true, predicted, and both."""

    def __init__(
        self, chosen: Sequence[str], confidence: ArrayLike, cases: EvaluationSet[Document], labels: Sequence[str] = ()
    ) -> None:
        """Each case has a `chosen` label, whose probability is its `confidence`. `labels` get columns too."""
        self.chosen, self.confidence, self.cases = chosen, np.asarray(confidence), cases
        self.labels = sorted({*labels, *cases.truth, *chosen})
        index, width = {label: i for i, label in enumerate(self.labels)}, len(self.labels)
        true, predicted = (np.array([index[one] for one in side], dtype=np.int64) for side in (cases.truth, chosen))
        self.correct = true == predicted
        rows = np.arange(len(true))
        cells = np.r_[rows, rows, rows[self.correct]], np.r_[true, width + predicted, 2 * width + true[self.correct]]
        super().__init__(coo_array((np.ones(len(cells[0])), cells), shape=(len(rows), 3 * width)))

    def measure(self, totals: Floats) -> dict[str, Floats]:
        true, predicted, hits = np.split(totals, 3, axis=-1)
        # As in scikit-learn, the mean is over the labels that were true or predicted at least once.
        macro_f1 = ratio(ratio(2 * hits, true + predicted).sum(-1), (true + predicted > 0).sum(-1))
        return {"accuracy": ratio(hits.sum(-1), true.sum(-1)), "macro_f1": macro_f1}

    def aligned(self, rival: Self) -> tuple[Self, Self]:
        labels = [*self.labels, *rival.labels]
        mine, theirs = (type(self)(card.chosen, card.confidence, card.cases, labels) for card in (self, rival))
        return mine, theirs

    def details(self) -> dict[str, Any]:
        lengths = [count_words(document.text) + count_words(document.text_pair) for document in self.cases.instances]
        support, confusions = Counter(self.cases.truth), Counter(zip(self.cases.truth, self.chosen, strict=True))
        shown = sorted(self.labels, key=lambda label: -support[label])[:_CONFUSION_LABELS]
        return {
            "by_length": self.by_length(lengths, "accuracy"),
            "confusion": {"labels": shown, "counts": [[confusions[true, given] for given in shown] for true in shown]},
            "calibration_error": calibration_error(self.confidence, self.correct),
        }


class ClassifyEvaluator(RowEvaluator):
    def match_labels(self, manifest: Manifest, rows: pd.DataFrame) -> pd.DataFrame:
        own = spellings(manifest, "labels", {label for label in rows["label"] if label.strip()}, "labels")
        return rows.assign(label=[own.get(label, label) for label in rows["label"]])

    def metrics(
        self, unseen: Unseen, bundle: Bundle, cases: EvaluationSet[Any], custom: CustomMetric | None
    ) -> dict[str, float]:
        """Score raw outputs, since predictions hold every label. Only a Bundle's own task knows its outputs' order."""
        task = bundle.task.with_metric(custom)
        outputs = task.predict_lazily(bundle.model.predict, cases.instances)
        return task.score_outputs(outputs, bundle.manifest.calibration, cases).metrics

    def input_changes(self, new: Manifest, old: Manifest) -> Iterator[str]:
        yield from super().input_changes(new, old)
        is_imported = any(one.family.startswith(IMPORTED_PREFIX) for one in (new, old))  # it takes one text or two
        if not is_imported and (pairs := new.spec["pairs"]) != old.spec["pairs"]:
            yield "it takes pairs, in place of one text" if pairs else "it takes one text, in place of pairs"

    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        # One of them would score zero, so anything would beat it.
        if have_none_in_common(challenger.bundle.task.spec.labels, champion.bundle.task.spec.labels):
            yield "the two have no label in common"


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=-1, keepdims=True)  # as in scipy.special, which is slow to import
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def fit_temperature(logits: Sequence[Logits], targets: NDArray[np.int64]) -> float:
    """The temperature that maximises the likelihood of `targets` under [examples, labels] logits (Guo et al., 2017)."""
    from scipy.optimize import minimize_scalar  # slow to import, and serving never needs it

    # As in Platt scaling, targets stop short of certainty: a few right answers must not send the temperature to 0.
    smoothing = 1 / (len(targets) + 2)
    step = max(MOST_SCORES // len(logits[0]), 1)

    def loss(log_temperature: float) -> float:
        total = 0.0
        for start in range(0, len(targets), step):
            logs = log_softmax(np.array(logits[start : start + step]) / np.exp(log_temperature))
            true = logs[np.arange(len(logs)), targets[start : start + step]]
            total -= (1 - smoothing) * true.sum() + smoothing * logs.mean(axis=1).sum()
        return float(total / len(targets))

    return float(np.exp(minimize_scalar(loss, bounds=(-4, 4), method="bounded").x))


def calibration_error(confidence: Floats, correct: NDArray[np.bool_]) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    bins = np.minimum((confidence * _BINS).astype(np.int64), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / max(len(bins), 1))

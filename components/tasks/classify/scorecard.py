"""Accuracy and macro F1."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array

from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import count_words
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.tasks.classify.calibration import calibration_error
from seqarena.components.tasks.classify.schema import Document

_CONFUSION_LABELS = 25


class ClassifyScorecard(CountScorecard):
    """Counts, for each label, how often it was true, predicted, and both."""

    def __init__(
        self, predictions: Sequence[Prediction], cases: EvaluationSet[Document], labels: Sequence[str] = ()
    ) -> None:
        self.predictions, self.cases = predictions, cases
        self.pairs = [(true, prediction["label"]) for true, prediction in zip(cases.truth, predictions, strict=True)]
        self.labels = sorted({*labels, *(label for pair in self.pairs for label in pair)})
        index, width = {label: i for i, label in enumerate(self.labels)}, len(self.labels)
        true, predicted = (np.array([index[pair[side]] for pair in self.pairs], dtype=np.int64) for side in (0, 1))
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
        card = type(self)
        return card(self.predictions, self.cases, rival.labels), card(rival.predictions, rival.cases, self.labels)

    def details(self) -> dict[str, Any]:
        lengths = [count_words(document.text) + count_words(document.text_pair) for document in self.cases.instances]
        support, confusions = Counter(self.cases.truth), Counter(self.pairs)
        shown = sorted(self.labels, key=lambda label: -support[label])[:_CONFUSION_LABELS]
        confidence = np.array([prediction["scores"][prediction["label"]] for prediction in self.predictions])
        return {
            "by_length": self.by_length(lengths, "accuracy"),
            "confusion": {"labels": shown, "counts": [[confusions[true, said] for said in shown] for true in shown]},
            "calibration_error": calibration_error(confidence, self.correct),
        }

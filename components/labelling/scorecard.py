"""The metrics of chosen labels."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import coo_array

from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.labelling.calibration import calibration_error

_CONFUSION_LABELS = 25


class LabelScorecard(CountScorecard):
    """Counts, for each label, how often it was true, predicted, and both."""

    def __init__(
        self, chosen: Sequence[str], confidence: ArrayLike, cases: EvaluationSet[Any], labels: Sequence[str] = ()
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
        support, confusions = Counter(self.cases.truth), Counter(zip(self.cases.truth, self.chosen, strict=True))
        shown = sorted(self.labels, key=lambda label: -support[label])[:_CONFUSION_LABELS]
        return {
            "confusion": {"labels": shown, "counts": [[confusions[true, given] for given in shown] for true in shown]},
            "calibration_error": calibration_error(self.confidence, self.correct),
        }

"""The metrics of chosen labels, in all and for each label."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, hstack

from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation.counts import CountScorecard, Floats, ratio
from seqarena.components.labelling.abstention import ABSTENTION, at_confidence, risk_coverage
from seqarena.components.labelling.calibration import calibration_error
from seqarena.components.labelling.outcomes import Outcomes

_MATRIX_LABELS, _PAIRS, _SAMPLES = 25, 20, 8


class LabelScorecard(CountScorecard):
    """Counts, for each label, how often it was true, predicted, and both. The terms of the other metrics follow.

    Every case counts with its likeliest label, whether or not the model would abstain on it.
    """

    losses = ("log_loss",)

    def __init__(
        self,
        outcomes: Outcomes,
        cases: EvaluationSet[Any],
        labels: Sequence[str] = (),
        min_confidence: float | None = None,
    ) -> None:
        """`labels` get columns too. `min_confidence` is the model's own, which only `diagnosis` reports on."""
        self.outcomes, self.cases, self.min_confidence = outcomes, cases, min_confidence
        self.labels = sorted({*labels, *cases.truth, *outcomes.chosen})
        index, width = {label: i for i, label in enumerate(self.labels)}, len(self.labels)
        true, predicted = (np.array([index[one] for one in side], np.int64) for side in (cases.truth, outcomes.chosen))
        self.correct = true == predicted
        rows = np.arange(len(true))
        cells = np.r_[rows, rows, rows[self.correct]], np.r_[true, width + predicted, 2 * width + true[self.correct]]
        counts = coo_array((np.ones(len(cells[0])), cells), shape=(len(rows), 3 * width))
        super().__init__(hstack([counts, *(coo_array(term[:, None]) for term in outcomes.terms.values())]))

    def measure(self, totals: Floats) -> dict[str, Floats]:
        true, predicted, hits, sums = self._columns(totals)
        f1, count = ratio(2 * hits, true + predicted), true.sum(-1)
        metrics = {
            "accuracy": ratio(hits.sum(-1), count),
            # As in scikit-learn, the mean is over the labels that were true or predicted at least once.
            "macro_f1": ratio(f1.sum(-1), (true + predicted > 0).sum(-1)),
            "weighted_f1": ratio((f1 * true).sum(-1), count),
            **{name: ratio(sums[..., column], count) for column, name in enumerate(self.outcomes.terms)},
        }
        if "roc_auc" in metrics:  # its terms are unbounded
            metrics["roc_auc"] = np.clip(metrics["roc_auc"], 0, 1)
        return metrics

    def aligned(self, rival: Self) -> tuple[Self, Self]:
        labels = [*self.labels, *rival.labels]
        mine, theirs = (type(self)(card.outcomes, card.cases, labels) for card in (self, rival))
        return mine, theirs

    def example(self, case: int) -> str:
        """A few words that show what a case is, if its instance can be shown."""
        return ""

    def wrong(self) -> list[int]:
        """The cases whose likeliest label is not the true one, the most confident first."""
        cases = np.flatnonzero(~self.correct)
        return list(cases[np.argsort(-self.outcomes.confidence[cases], kind="stable")].tolist())

    def diagnosis(self) -> dict[str, Any]:
        """The keys that `evaluate` adds to the metrics."""
        true, predicted, hits, _ = self._columns(self.counts.sum(axis=0))
        scores = {
            "precision": ratio(hits, predicted),
            "recall": ratio(hits, true),
            "f1": ratio(2 * hits, true + predicted),
        }
        per_class = {
            label: {**{name: float(values[i]) for name, values in scores.items()}, "support": int(true[i])}
            for i, label in enumerate(self.labels)
        }
        pairs = Counter((self.cases.truth[case], self.outcomes.chosen[case]) for case in self.wrong())
        confidence = self.outcomes.confidence
        found = {
            "per_class": per_class,
            "confusion": [{"truth": a, "prediction": b, "count": count} for (a, b), count in pairs.most_common(_PAIRS)],
            "risk_coverage": risk_coverage(confidence, self.correct),
        }
        if (least := self.min_confidence) is None:
            return found
        return found | {ABSTENTION: {"min_confidence": least, **at_confidence(confidence, self.correct, least)}}

    def details(self) -> dict[str, Any]:
        return {"calibration_error": calibration_error(self.outcomes.confidence, self.correct)}

    def breakdown(self) -> dict[str, Any]:
        found, truth, chosen = self.diagnosis(), self.cases.truth, self.outcomes.chosen
        counts = Counter(zip(truth, chosen, strict=True))
        shown = sorted(self.labels, key=lambda label: -found["per_class"][label]["support"])[:_MATRIX_LABELS]
        samples = [
            {"input": text, "label": chosen[case], "confidence": f"{self.outcomes.confidence[case]:.0%}"}
            | {"true label": "the same" if self.correct[case] else truth[case]}
            for case in range(0, len(truth), max(len(truth) // _SAMPLES, 1))[:_SAMPLES]
            if (text := self.example(case))
        ]
        matrix = {"labels": shown, "counts": [[counts[true, given] for given in shown] for true in shown]}
        return {**found, "confusion": matrix, "pairs": self._confused_pairs(), "samples": samples}

    def _confused_pairs(self) -> list[dict[str, Any]]:
        """The pairs of labels with the most mistakes between them, in either direction.

        Each has its two `labels`, how many `mistakes` each had, and the `examples` of which the model was surest.
        """
        mistakes = defaultdict(list)
        for case in self.wrong():
            mistakes[self.cases.truth[case], self.outcomes.chosen[case]].append(case)
        both: Counter[tuple[str, ...]] = Counter()
        for pair, cases in mistakes.items():
            both[tuple(sorted(pair))] += len(cases)
        pairs = []
        for (first, second), _ in both.most_common(_PAIRS):
            sides = mistakes[first, second], mistakes[second, first]
            examples = [self.example(cases[0]) if cases else "" for cases in sides]
            pairs.append({"labels": [first, second], "mistakes": [*map(len, sides)], "examples": examples})
        return pairs

    def _columns(self, totals: Floats) -> list[Floats]:
        return np.split(totals, len(self.labels) * np.arange(1, 4), axis=-1)


def weakest(per_class: dict[str, dict[str, float]], count: int) -> dict[str, dict[str, float]]:
    """The `count` labels with the lowest F1, and among equals the commonest. Those that were never true come last."""

    def rank(label: str) -> tuple[bool, float, float]:
        return not per_class[label]["support"], per_class[label]["f1"], -per_class[label]["support"]

    return {label: per_class[label] for label in sorted(per_class, key=rank)[:count]}

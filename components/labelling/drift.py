"""Drift in the mix of predicted labels or entity types."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

import pandas as pd
from pydantic import Field, PositiveFloat

from seqarena.components.core.bundle import Manifest
from seqarena.components.core.drift_signal import DriftSignal, chance
from seqarena.components.core.task import Task

PREDICTED = "predicted"
"""The key under which a calibration keeps the `tally` of the validation predictions."""
_NOTHING = ""
_TOLERANCE, _MOST = 0.15, 0.9
_MOST_ROWS = 10_000


def tally(labels: Iterable[Sequence[str]]) -> dict[str, float]:
    """Count labels. Each text adds 1, divided among its labels or entities, or to `_NOTHING` if it has none."""
    counts: dict[str, float] = defaultdict(float)
    for own in labels:
        for label in own or [_NOTHING]:
            counts[label] += 1 / max(len(own), 1)
    return {label: round(count, 3) for label, count in sorted(counts.items())}


class LabelMix(DriftSignal):
    """The drift signal of label shares. A task adds `labels_of`, and a `read` that gives a prediction's labels."""

    name = "labels"
    nothing: ClassVar[str] = "No entity"
    """What the message calls a prediction that has no label."""

    counts: dict[str, PositiveFloat] = Field(min_length=1)
    """The count of each label, as `tally` returns it."""
    predicted: bool
    """True if `counts` is of the model's validation predictions, False if of the training labels."""

    @staticmethod
    @abstractmethod
    def labels_of(truth: Any) -> list[str]:
        """The labels in the ground truth of one case."""

    @classmethod
    def fit(cls, task: Task[Any, Any, Any], manifest: Manifest, train: pd.DataFrame) -> Self | None:
        # A model gives rare labels less often than they occur, so it is best compared with itself.
        if predicted := manifest.calibration.get(PREDICTED):
            return cls(counts=predicted, predicted=True)
        if manifest.family in task.naive:
            return None
        cases = task.cases(train.sample(min(len(train), _MOST_ROWS), random_state=0), None)
        return cls(counts=tally(map(cls.labels_of, cases.truth)), predicted=False)

    def score(self, readings: Sequence[list[str]]) -> tuple[float, str]:
        """Score the label shares by their total variation distance from the reference."""
        counts, total = tally(readings), sum(self.counts.values())
        shares = {
            label: (counts.get(label, 0) / len(readings), self.counts.get(label, 0) / total)
            for label in self.counts | counts
        }
        gaps = {label: abs(now - before) for label, (now, before) in shares.items()}
        # Two samples of one distribution lie further apart the more labels share it.
        scatter = 0.4 * sum(math.sqrt(before * (1 - before)) for _, before in shares.values())
        limit = min(_TOLERANCE + (1 + scatter) * chance(len(readings), total), _MOST)
        label = max(gaps, key=gaps.__getitem__)
        now, before = shares[label]
        source = "validation predictions" if self.predicted else "training labels"
        return sum(gaps.values()) / 2 / limit, (
            f"{self.nothing if label == _NOTHING else repr(label)} makes up {now:.0%} of the last {len(readings):,} "
            f"predictions, and made up {before:.0%} of the {source}."
        )

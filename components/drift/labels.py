"""Drift in the mix of predicted labels or entity types."""

import math
from collections.abc import Sequence
from typing import Any

from pydantic import Field, PositiveFloat

from seqarena.components.core.task import Prediction
from seqarena.components.drift.reference import Reference, chance
from seqarena.components.text.tally import NOTHING, tally

_TOLERANCE, _MOST = 0.15, 0.9


class Labels(Reference):
    counts: dict[str, PositiveFloat] = Field(min_length=1)
    """The count of each label, as `tally` returns it."""
    predicted: bool
    """True if `counts` is of the model's validation predictions, False if of the training labels."""

    def read(self, instance: Any, prediction: Prediction) -> list[str]:
        return [prediction["label"]] if "label" in prediction else [found["type"] for found in prediction["entities"]]

    def judge(self, readings: Sequence[list[str]]) -> tuple[float, str]:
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
            f"{'No entity' if label == NOTHING else repr(label)} makes up {now:.0%} of the last {len(readings):,} "
            f"predictions, and made up {before:.0%} of the {source}."
        )

"""The spec and the prediction of the `multilabel` task."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.core.responses import Prediction, Response
from seqarena.components.evaluation.counts import Floats
from seqarena.components.text.documents import DocumentSpec

Indicators: TypeAlias = NDArray[np.bool_]
"""[cases, labels]: whether each case has each of the spec's labels."""

_JOINER = "\n"


def packed(labels: Iterable[str]) -> str:
    """A row's labels as a cell of the canonical table. Equal sets are equal strings, and no label is ""."""
    return _JOINER.join(sorted({" ".join(label.split()) for label in labels} - {""}))


def unpacked(cell: str) -> list[str]:
    """The labels that were `packed` into `cell`."""
    return cell.split(_JOINER) if cell else []


class MultilabelSpec(DocumentSpec):
    """The labels of the training part, in the order of every model's outputs."""

    labels: tuple[str, ...]
    counts: tuple[int, ...]
    """How many training rows have each label."""
    always_labelled: bool
    """Whether every training row has a label. Then so has every prediction."""

    @property
    def prior_logits(self) -> Floats:
        """The log odds of each label among the training rows."""
        counts = np.array(self.counts)
        return np.asarray(np.log((counts + 0.5) / (self.rows - counts + 0.5)))

    def targets(self, truth: Sequence[Sequence[str]]) -> Indicators:
        """The indicators of each case's labels. A label that the training part lacks has no column."""
        columns = {label: column for column, label in enumerate(self.labels)}
        indicators = np.zeros((len(truth), len(columns)), dtype=np.bool_)
        for row, labels in zip(indicators, truth, strict=True):
            row[[columns[label] for label in labels if label in columns]] = True
        return indicators


class LabelSet(Response):
    """The labels that apply, likeliest first, and each label's own probability."""

    scores_field = "scores"
    quotes_request = False

    labels: list[str]
    scores: dict[str, float]

    @classmethod
    def choices(cls, prediction: Prediction) -> list[Any]:
        return sorted(prediction["labels"])

    @classmethod
    def line(cls, prediction: Prediction) -> str:
        return "|".join(prediction["labels"]) + "\n"

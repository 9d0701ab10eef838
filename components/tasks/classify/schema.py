"""The input, output and spec types of the `classify` task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.phrases import counted
from seqarena.components.text.task import TextSpec

Logits: TypeAlias = NDArray[np.float64]
"""One unnormalised log-probability for each of the spec's labels."""

UNKNOWN = -1


@dataclass(frozen=True)
class Document:
    """A text to label, and the second text if the task is on pairs."""

    text: str
    text_pair: str = ""


class ClassifySpec(TextSpec):
    """The labels of the training part, in the order of every model's outputs."""

    labels: tuple[str, ...]
    pairs: bool
    blank_pairs: bool = True
    """Whether the second text of a pair may be blank, as it was in some training rows."""

    @property
    def needs_pair(self) -> bool:
        """Whether it was trained here on pairs. An imported model has no training rows, and takes single texts too."""
        return self.pairs and self.rows > 0

    def targets(self, labels: Sequence[str]) -> NDArray[np.int64]:
        """Each label's index, or `UNKNOWN`."""
        index = {label: i for i, label in enumerate(self.labels)}
        return np.array([index.get(label, UNKNOWN) for label in labels], dtype=np.int64)


def note_unknown(targets: NDArray[np.int64]) -> list[str]:
    """Return a note on rows whose label the model has no output for. A refit can find them in the validation part."""
    unknown = int((targets == UNKNOWN).sum())
    return [f"Left out {counted(unknown, 'row')} whose label is not in the training part."] if unknown else []

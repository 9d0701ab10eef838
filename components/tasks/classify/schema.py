"""The input, output and spec types of the `classify` task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.base.unicode import normalized
from seqarena.components.core.requests import RandomText, String
from seqarena.components.core.responses import Response
from seqarena.components.core.task import EvaluationSet
from seqarena.components.text.schema import TextRequest
from seqarena.components.text.task import TextSpec

Logits: TypeAlias = NDArray[np.float64]
"""One unnormalised log-probability for each of the spec's labels."""

UNKNOWN = -1
MOST_SCORES = 2**19
"""How many scores, over all cases and labels, are worked on at once."""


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

    def document(self, text: str, text_pair: str) -> Document:
        """The instance for `text` and `text_pair`, which is empty for a single text."""
        if text_pair and not self.pairs:
            raise InputError("This model was trained on single texts, so it takes no 'text_pair'.")
        # Normalise as the reader does for training texts, since macOS stores an accent apart from its letter.
        return Document(normalized("NFC", text), normalized("NFC", text_pair))

    def targets(self, labels: Sequence[str]) -> NDArray[np.int64]:
        """Each label's index, or `UNKNOWN`."""
        index = {label: i for i, label in enumerate(self.labels)}
        return np.array([index.get(label, UNKNOWN) for label in labels], dtype=np.int64)

    def learnable(self, cases: EvaluationSet[Document]) -> tuple[EvaluationSet[Document], list[str]]:
        """Leave out the cases of unknown labels, which a refit or a stream can find. Also return a note on any."""
        known = np.flatnonzero(self.targets(cases.truth) != UNKNOWN).tolist()
        unknown = len(cases.truth) - len(known)
        notes = [f"Left out {counted(unknown, 'row')} whose label is not in the training part."] if unknown else []
        return EvaluationSet([cases.instances[i] for i in known], [cases.truth[i] for i in known]), notes


class ClassifyRequest(TextRequest):
    """A text, or a pair of texts."""

    parsed = (Document,)

    text_pair: String | None = None

    def to_instance(self, spec: ClassifySpec) -> Document:
        if spec.needs_pair and (self.text_pair is None or not (self.text_pair.strip() or spec.blank_pairs)):
            raise InputError(
                "This model was trained on pairs of texts, and this is one text. Give an object with 'text' and "
                "'text_pair', --text with --text-pair, or a table with a column for each."
            )
        return spec.document(self.text, self.text_pair or "")

    @classmethod
    def example(cls, spec: ClassifySpec) -> object:
        text = super().example(spec)
        return {"text": text, "text_pair": "Ann is in Oslo."} if spec.needs_pair else text

    @classmethod
    def random(cls, spec: ClassifySpec, text: RandomText, index: int) -> object:
        is_pair = spec.needs_pair or (spec.pairs and index % 2)
        return {"text": text(0.5), "text_pair": text(0.5)} if is_pair else text(1)


class Classification(Response):
    """The likeliest label, and each label's probability."""

    quotes_request = False

    label: str
    scores: dict[str, float]

"""The spec, parameters and prediction of a task that gives one label."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Settings
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.core.task import EvaluationSet, InstanceT
from seqarena.components.labelling.parameters import LabelParameters as LabelParameters

Logits: TypeAlias = NDArray[np.float64]
"""One unnormalised log-probability for each of the spec's labels."""

UNKNOWN = -1
MOST_SCORES = 2**19
"""How many scores, over all cases and labels, are worked on at once."""


class LabelSpec(Settings):
    """The labels of the training part, in the order of every model's outputs."""

    labels: tuple[str, ...]
    min_precision: float | None = Field(None, exclude_if=lambda wanted: wanted is None)
    """The precision for which calibration fits a `min_confidence`."""

    def targets(self, labels: Sequence[str]) -> NDArray[np.int64]:
        """Each label's index, or `UNKNOWN`."""
        index = {label: i for i, label in enumerate(self.labels)}
        return np.array([index.get(label, UNKNOWN) for label in labels], dtype=np.int64)

    def learnable(self, cases: EvaluationSet[InstanceT]) -> tuple[EvaluationSet[InstanceT], list[str]]:
        """Leave out the cases of unknown labels, which a refit or a stream can find. Also return a note on any."""
        known = np.flatnonzero(self.targets(cases.truth) != UNKNOWN).tolist()
        unknown = len(cases.truth) - len(known)
        notes = [f"Left out {counted(unknown, 'row')} whose label is not in the training part."] if unknown else []
        return EvaluationSet([cases.instances[i] for i in known], [cases.truth[i] for i in known]), notes


class Classification(Response):
    """The likeliest label, its probability, and each label's."""

    main_field = "label"
    scores_field = "scores"
    quotes_request = False

    label: str | None = Field(description="Null if the confidence is below `min_confidence`.")
    confidence: float
    scores: dict[str, float]

    @classmethod
    def line(cls, prediction: Prediction) -> str:
        return "\n" if prediction["label"] is None else super().line(prediction)


def likeliest(prediction: Prediction) -> str:
    """The label of `prediction`, or the one that it would have had if the model had not abstained."""
    label: str | None = prediction["label"]
    return max(prediction["scores"], key=prediction["scores"].get) if label is None else label

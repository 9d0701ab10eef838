"""The spec, parameters and prediction of a task that gives one label."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from seqarena.components.base.phrases import counted
from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Parameters
from seqarena.components.core.responses import Response
from seqarena.components.core.task import EvaluationSet, InstanceT

Logits: TypeAlias = NDArray[np.float64]
"""One unnormalised log-probability for each of the spec's labels."""

UNKNOWN = -1
MOST_SCORES = 2**19
"""How many scores, over all cases and labels, are worked on at once."""


class LabelSpec(Settings):
    """The labels of the training part, in the order of every model's outputs."""

    labels: tuple[str, ...]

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


class LabelParameters(Parameters):
    """The parameters of a task that gives one label."""


class Classification(Response):
    """The likeliest label, and each label's probability."""

    quotes_request = False

    label: str
    scores: dict[str, float]

"""The spec of the `classify_series` task."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.evaluation.counts import Floats
from seqarena.components.labelling.schema import LabelSpec
from seqarena.components.sequences.schema import SequenceSpec


class ClassifySeriesSpec(LabelSpec, SequenceSpec):
    @property
    def outputs(self) -> int:
        return len(self.labels)

    def encode(self, truth: Sequence[str]) -> Floats:
        """One-hot rows. A label that is not in the training part has zeros alone."""
        return np.asarray(self.targets(truth)[:, None] == np.arange(self.outputs), dtype=np.float64)

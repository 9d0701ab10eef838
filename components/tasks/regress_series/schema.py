"""The spec of the `regress_series` task."""

from collections.abc import Sequence

from seqarena.components.evaluation.counts import Floats
from seqarena.components.regression.schema import TargetScale
from seqarena.components.sequences.schema import SequenceSpec


class RegressSeriesSpec(SequenceSpec):
    target: TargetScale

    @property
    def outputs(self) -> int:
        return 1

    def encode(self, truth: Sequence[float]) -> Floats:
        return self.target.standardize(truth)[:, None]

    def decode(self, scores: Floats) -> Floats:
        return self.target.restore(scores)

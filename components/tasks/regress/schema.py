"""The spec of the `regress` task."""

from seqarena.components.regression.schema import TargetScale
from seqarena.components.text.documents import DocumentSpec


class RegressSpec(DocumentSpec):
    """What a model reads, and the scale of the training targets."""

    scale: TargetScale
    overlap_correlation: float = 0.0
    """Between a pair's target and its share of common words: large if the target is a similarity or a distance."""

"""The spec of the `regress` task."""

from seqarena.components.regression.schema import TargetScale
from seqarena.components.text.documents import DocumentSpec


class RegressSpec(DocumentSpec):
    """What a model reads, and the scale of the training targets."""

    scale: TargetScale

"""The spec of the `classify` task."""

from seqarena.components.labelling.schema import UNKNOWN as UNKNOWN
from seqarena.components.labelling.schema import LabelSpec
from seqarena.components.labelling.schema import Logits as Logits
from seqarena.components.text.documents import DocumentSpec


class ClassifySpec(LabelSpec, DocumentSpec):
    """The labels and the texts of the training part."""

"""Imported classifiers, with their own labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.task import Calibration
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import UNTRAINED, Scores, WindowModel, label_names, require_head
from seqarena.components.tasks.classify.head import ClassifierConfig, ClassifierHead
from seqarena.components.tasks.classify.schema import ClassifySpec, Logits
from seqarena.components.text.documents import Document
from seqarena.components.text.windows import Window


class Classifier(WindowModel[Document, Logits]):
    """Classifies single texts and pairs. A long text gets the mean of its windows' logits."""

    auto_class = "AutoModelForSequenceClassification"

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: ClassifySpec) -> None:
        super().__init__(source, encoder, spec)
        # The task's heads are used only to cut texts into windows; their weights are never used.
        config = ClassifierConfig(max_length=encoder.max_length)
        self.single, self.pair = (
            ClassifierHead(spec.model_copy(update={"pairs": pairs}), encoder, config) for pairs in (False, True)
        )

    @classmethod
    def describe(cls, source: Checkpoint) -> ClassifySpec:
        require_head(source, "classify", "ForSequenceClassification")
        labels = label_names(source)
        if len(labels) < 2 or source.config.get("problem_type") in ("regression", "multi_label_classification"):
            raise InputError(
                f"The model '{source.name}' scores each of its outputs by itself, as a regression, a reranker or a "
                "multi-label model does. The task classify chooses one label among several."
            )
        if len(set(labels)) < len(labels):
            raise InputError(f"The model '{source.name}' gives two of its outputs the same label.")
        return ClassifySpec(**UNTRAINED, labels=labels, pairs=True)

    def read(self, instance: Document) -> tuple[Sequence[Window], Callable[[list[Scores]], Logits]]:
        (example,) = (self.pair if instance.text_pair else self.single).examples([instance])
        return example.windows, lambda logits: np.mean(logits, axis=0, dtype=np.float64)

    def exportable(self, calibration: Calibration) -> ExportableEncoder:
        single, pair = (head.exportable(self.encoder, calibration) for head in (self.single, self.pair))
        return replace(
            single,
            pooling=None,
            head=None,
            probe=lambda document, predict: (pair if document.text_pair else single).probe(document, predict),
        )

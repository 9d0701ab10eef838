"""Classifiers and taggers, with their own labels."""

from collections.abc import Callable, Sequence

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.data.values.tagging_schemes import entities, to_iob2
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import UNTRAINED, Scores, WindowModel, require_head
from seqarena.components.tasks.classify.head import ClassifierConfig, ClassifierHead
from seqarena.components.tasks.classify.schema import ClassifySpec, Document, Logits
from seqarena.components.tasks.tag.head import TaggerConfig, TaggerHead
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec
from seqarena.components.tasks.tag.words import WordRules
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
        labels = _labels(source)
        if len(labels) < 2 or source.described.get("problem_type") in ("regression", "multi_label_classification"):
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


class Tagger(WindowModel[Sentence, Tags]):
    """Gives each word the likeliest label of its first subword, converted from the model's scheme to IOB2."""

    auto_class = "AutoModelForTokenClassification"

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: TagSpec) -> None:
        super().__init__(source, encoder, spec)
        self.labels = _labels(source)
        self.head = TaggerHead(spec, encoder, TaggerConfig(max_length=encoder.max_length))  # to cut the windows

    @classmethod
    def describe(cls, source: Checkpoint) -> TagSpec:
        require_head(source, "tag", "ForTokenClassification")
        types = tuple(sorted({kind for kind, _, _ in entities(_labels(source))}))
        # As in CoNLL and OntoNotes, on which most taggers were trained, the 's of a name is no part of it.
        return TagSpec(**UNTRAINED, types=types, words=WordRules(clitics=True), lowercase=False, stops=())

    def read(self, instance: Sentence) -> tuple[Sequence[Window], Callable[[list[Scores]], Tags]]:
        (example,) = self.head.examples([instance])
        anchors = list(zip(example.arrays["window"], example.arrays["position"], strict=True))
        return example.windows, lambda logits: to_iob2([self.labels[logits[w][p].argmax()] for w, p in anchors])


def _labels(source: Checkpoint) -> tuple[str, ...]:
    """Return the model's label names, in the order of its outputs."""
    return tuple(str(label) for _, label in sorted(source.architecture().id2label.items()))

"""Imported taggers, with their own labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.task import Calibration
from seqarena.components.data.values.tagging_schemes import entities, to_iob2
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import UNTRAINED, Scores, WindowModel, label_names, require_head
from seqarena.components.tasks.tag.head import TaggerConfig, TaggerHead
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec
from seqarena.components.tasks.tag.words import WordRules
from seqarena.components.text.windows import Window


class Tagger(WindowModel[Sentence, Tags]):
    """Gives each word the likeliest label of its first subword, converted from the model's scheme to IOB2."""

    auto_class = "AutoModelForTokenClassification"

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: TagSpec) -> None:
        super().__init__(source, encoder, spec)
        self.labels = label_names(source)
        # The head only cuts the windows.
        self.head = TaggerHead(spec, encoder, TaggerConfig(max_length=encoder.max_length, head="linear"))

    @classmethod
    def describe(cls, source: Checkpoint) -> TagSpec:
        require_head(source, "tag", "ForTokenClassification")
        types = tuple(sorted({kind for kind, _, _ in entities(label_names(source))}))
        # As in CoNLL and OntoNotes, on which most taggers were trained, the 's of a name is no part of it.
        return TagSpec(**UNTRAINED, types=types, words=WordRules(clitics=True), lowercase=False, stops=())

    def read(self, instance: Sentence) -> tuple[Sequence[Window], Callable[[list[Scores]], Tags]]:
        (example,) = self.head.examples([instance])
        anchors = list(zip(example.arrays["window"], example.arrays["position"], strict=True))
        return example.windows, lambda logits: to_iob2([self.labels[logits[w][p].argmax()] for w, p in anchors])

    def exportable(self, calibration: Calibration) -> ExportableEncoder:
        return replace(self.head.exportable(self.encoder, calibration), head=None, labels=self.labels)

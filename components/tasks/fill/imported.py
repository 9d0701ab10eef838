"""Imported masked language models, with the head that they were pretrained with."""

from typing import Self

from seqarena.components.families.bert.family import MaskedModel
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedModel, require_head
from seqarena.components.tasks.fill.model import FillModel
from seqarena.components.tasks.fill.schema import Cloze, Filling, FillSpec


class Filler(FillModel, ImportedModel[Cloze, Filling]):
    """An imported masked language model. It is saved as one pretrained here is, so that it can be fine-tuned too."""

    spec = FillSpec()

    @classmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("encode")
        require_head(source, "fill", "ForMaskedLM", "ForPreTraining", "LMHeadModel", trainable=False)
        return cls(MaskedModel.read(source))

    @classmethod
    def restore(cls, saved: Checkpoint, spec: FillSpec) -> Self:
        return cls.load(MaskedModel.read(saved), saved.folder)

"""Imported masked language models, with the head that they were pretrained with."""

from typing import Self

from seqarena.components.core.family import TokenEncoder
from seqarena.components.families.bert.family import MaskedModel
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import WrappedModel, require_head
from seqarena.components.tasks.fill.model import FillModel
from seqarena.components.tasks.fill.schema import Cloze, Filling, FillSpec


class Filler(WrappedModel[Cloze, Filling]):
    """Saved in the same format as a model pretrained here, so its folder can also be used for fine-tuning."""

    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("encode")
        require_head(source, "fill", "ForMaskedLM", "ForPreTraining", "LMHeadModel", trainable=False)
        return cls(source, FillModel(MaskedModel.read(source)), FillSpec())

    @classmethod
    def restore(cls, saved: Checkpoint, spec: FillSpec) -> Self:
        return cls(saved, FillModel.load(MaskedModel.read(saved), saved.folder), spec)

    def token_encoder(self) -> TokenEncoder | None:
        return self.model.token_encoder()

    def with_encoder(self, encoder: TokenEncoder) -> Self:
        return type(self)(self.source, self.model.with_encoder(encoder), self.spec)

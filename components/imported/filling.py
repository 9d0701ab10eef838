"""Imported masked language models, with the head that they were pretrained with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Attention
from seqarena.components.families.bert.family import MaskedModel
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedModel, require_head
from seqarena.components.tasks.fill.model import FillModel
from seqarena.components.tasks.fill.schema import Cloze, Filling, FillSpec


class Filler(ImportedModel[Cloze, Filling]):
    """Saved in the same format as a model pretrained here, so its folder can also be used for fine-tuning."""

    def __init__(self, model: FillModel, spec: FillSpec) -> None:
        self.model, self.spec, self.parameters = model, spec, model.parameters

    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("encode")
        require_head(source, "fill", "ForMaskedLM", "ForPreTraining", "LMHeadModel")
        return cls(FillModel(MaskedModel.read(source)), FillSpec())

    @classmethod
    def restore(cls, saved: Checkpoint, spec: FillSpec) -> Self:
        return cls(FillModel.load(MaskedModel.read(saved), saved.folder), spec)

    def predict(self, instances: Sequence[Cloze]) -> list[Filling]:
        return self.model.predict(instances)

    def attention(self, instance: Cloze) -> Attention | None:
        return self.model.attention(instance)

    def token_encoder(self) -> TokenEncoder:
        return self.model.token_encoder()

    def with_encoder(self, encoder: TokenEncoder) -> Self:
        return type(self)(self.model.with_encoder(encoder), self.spec)

    def move(self, device: str) -> None:
        self.model.move(device)

    def save(self, folder: Path) -> None:
        self.model.save(folder)

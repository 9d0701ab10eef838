"""Imported language models, run with seqarena's decoder."""

from collections import abc
from typing import Self

from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedWriter
from seqarena.components.tasks.generate.model import GenerateModel
from seqarena.components.tasks.generate.schema import Continuation, GenerateSpec, Prompt


class Generator(ImportedWriter[Prompt, Continuation]):
    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("causal")
        return cls(source, GenerateModel(writer_loading.read_writer(source, None, None, imported=True)), GenerateSpec())

    @classmethod
    def restore(cls, saved: Checkpoint, spec: GenerateSpec) -> Self:
        return cls(saved, GenerateModel(writer_loading.saved_writer(saved)), spec)

    def stream(self, instance: Prompt) -> abc.Generator[str, None, None]:
        return self.model.stream(instance)

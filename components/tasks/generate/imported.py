"""Imported language models, run with seqarena's decoder."""

from typing import Self

from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedWriter
from seqarena.components.tasks.generate.neural import GenerateModel
from seqarena.components.tasks.generate.schema import Continuation, GenerateSpec, Prompt


class Generator(GenerateModel, ImportedWriter[Prompt, Continuation]):
    spec = GenerateSpec()

    @classmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("causal")
        return cls(writer_loading.read_writer(source, None, None, imported=True))

    @classmethod
    def restore(cls, saved: Checkpoint, spec: GenerateSpec) -> Self:
        return cls(writer_loading.saved_writer(saved))

"""Imported translators, summarizers and language models, run with seqarena's decoder."""

from collections import abc
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Attention, InstanceT, OutputT
from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedModel
from seqarena.components.tasks.generate.model import GenerateModel
from seqarena.components.tasks.generate.schema import Continuation, GenerateSpec, Prompt
from seqarena.components.tasks.rewrite.model import RewriteModel, Search
from seqarena.components.tasks.rewrite.schema import RewriteSpec, Source
from seqarena.components.tasks.rewrite.summarize import Summarize
from seqarena.components.tasks.rewrite.task import Rewrite
from seqarena.components.tasks.rewrite.translate import Translate
from seqarena.components.writing.learner import WriterModel

_SEARCH = "search.json"


class _Writing(ImportedModel[InstanceT, OutputT]):
    """Wraps the task's own model class around a writer whose weights stay in Transformers' format."""

    def __init__(self, source: Checkpoint, model: WriterModel[InstanceT, OutputT], spec: Settings) -> None:
        self.source, self.model, self.spec, self.parameters = source, model, spec, model.parameters

    def predict(self, instances: Sequence[InstanceT]) -> list[OutputT]:
        return self.model.predict(instances)

    def attention(self, instance: InstanceT) -> Attention | None:
        return self.model.attention(instance)

    def move(self, device: str) -> None:
        self.model.move(device)

    def save(self, folder: Path) -> None:
        self.source.copy_weights(folder)
        self.model.writer.save(folder)


class Generator(_Writing[Prompt, Continuation]):
    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("causal")
        return cls(source, GenerateModel(writer_loading.read_writer(source, None, None, imported=True)), GenerateSpec())

    @classmethod
    def restore(cls, saved: Checkpoint, spec: GenerateSpec) -> Self:
        return cls(saved, GenerateModel(writer_loading.saved_writer(saved)), spec)

    def stream(self, instance: Prompt) -> abc.Generator[str, None, None]:
        return self.model.stream(instance)


class _Rewriter(_Writing[Source, str]):
    """Decodes with the model's published beam settings, or greedily if it has none."""

    task: ClassVar[type[Rewrite]]
    model: RewriteModel

    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("seq2seq")
        writer = writer_loading.read_writer(source, cls.task.name, prefix, imported=True)
        rules, (ratio, margin) = writer.rules, cls.task.usual_limit
        assert rules is not None
        margin += rules.fewest_new_tokens(0)
        search = Search(beam_size=rules.num_beams, length_penalty=rules.length_penalty, ratio=ratio, margin=margin)
        adopted = cls(source, RewriteModel(writer, search, translates=cls.task is Translate), RewriteSpec())
        notes = [f"It reads {writer.max_source_length:,} tokens at once, and a longer text in pieces."]
        if most := rules.most_new_tokens(0):
            notes.append(f"It writes at most {most:,} tokens for each, as published; max_new_tokens changes that.")
        if writer.generation_config.prefix:
            notes.append(f"Each text is read after the prefix {writer.generation_config.prefix!r}.")
        elif cls.task is Translate:
            cure = "Import it with one as --prefix, or begin each text with one."
            notes += filter(None, [writer_loading.note_on_translating(source, cure)])
        adopted.notes = notes
        return adopted

    @classmethod
    def restore(cls, saved: Checkpoint, spec: RewriteSpec) -> Self:
        search = Search.parse(saved.document(_SEARCH))
        return cls(
            saved, RewriteModel(writer_loading.saved_writer(saved), search, translates=cls.task is Translate), spec
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _SEARCH).write_text(self.model.search.model_dump_json())


class Translator(_Rewriter):
    task = Translate


class Summarizer(_Rewriter):
    task = Summarize

"""Imported translators and summarizers, run with seqarena's decoder."""

from pathlib import Path
from typing import ClassVar, Self

from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedWriter
from seqarena.components.tasks.rewrite.model import RewriteModel, Search
from seqarena.components.tasks.rewrite.published import SUMMARIZATION, TRANSLATION
from seqarena.components.tasks.rewrite.schema import RewriteSpec, Source
from seqarena.components.tasks.rewrite.summarize import Summarize
from seqarena.components.tasks.rewrite.task import Rewrite
from seqarena.components.tasks.rewrite.translate import Translate

_SEARCH = "search.json"


class _Rewriter(ImportedWriter[Source, str]):
    """Decodes with the model's published beam settings, or greedily if it has none."""

    task: ClassVar[type[Rewrite]]
    model: RewriteModel
    takes_prefix = True

    @classmethod
    def adopt(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("seq2seq")
        writer = writer_loading.read_writer(
            source, TRANSLATION if cls.task is Translate else SUMMARIZATION, prefix, imported=True
        )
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
            notes += filter(None, [writer_loading.note_on_prefixes(source, TRANSLATION, cure)])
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

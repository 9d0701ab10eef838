"""Imported translators and summarizers, run with seqarena's decoder."""

from typing import ClassVar, Self

from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedWriter
from seqarena.components.tasks.rewrite.model import RewriteModel
from seqarena.components.tasks.rewrite.schema import RewriteSpec, Source
from seqarena.components.tasks.rewrite.task import TRANSLATION, Rewrite, Summarize, Translate
from seqarena.components.writing.search import Search


class _Rewriter(RewriteModel, ImportedWriter[Source, str]):
    """Decodes with the model's published beam settings, or greedily if it has none."""

    task: ClassVar[type[Rewrite]]
    spec = RewriteSpec()
    takes_prefix = True

    @classmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("seq2seq")
        writer = writer_loading.read_writer(source, cls.task.published, prefix, imported=True)
        rules, (ratio, margin) = writer.rules, cls.task.usual_limit
        assert rules is not None
        margin += rules.fewest_new_tokens(0)
        search = Search(beam_size=rules.num_beams, length_penalty=rules.length_penalty, ratio=ratio, margin=margin)
        imported = cls(writer, search, translates=cls.task.translates)
        imported.notes = notes = [f"It reads {writer.max_source_length:,} tokens at once, and a longer text in pieces."]
        if most := rules.most_new_tokens(0):
            notes.append(f"It writes at most {most:,} tokens for each, as published; max_new_tokens changes that.")
        if writer.generation.prefix:
            notes.append(f"Each text is read after the prefix {writer.generation.prefix!r}.")
        elif cls.task.translates:
            hint = "Import it with one as --prefix, or begin each text with one."
            notes += filter(None, [writer_loading.note_on_prefixes(source, TRANSLATION, hint)])
        return imported

    @classmethod
    def restore(cls, saved: Checkpoint, spec: RewriteSpec) -> Self:
        return cls(writer_loading.saved_writer(saved), Search.read(saved.folder), translates=cls.task.translates)


class Translator(_Rewriter):
    task = Translate


class Summarizer(_Rewriter):
    task = Summarize

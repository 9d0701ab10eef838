"""Imported chat and instruction models, run with seqarena's decoder."""

from typing import Self

from seqarena.components.decoding.options import MAX_NEW_TOKENS
from seqarena.components.families.pretrained import writer_loading
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.imported.model import ImportedWriter
from seqarena.components.tasks.respond.model import RespondModel
from seqarena.components.tasks.respond.schema import Conversation, RespondSpec
from seqarena.components.tasks.respond.task import CHAT
from seqarena.components.writing.search import Search

_USUAL_LIMIT = 256


class Responder(RespondModel, ImportedWriter[Conversation, str]):
    """Decodes with the model's published generation settings."""

    spec = RespondSpec()

    @classmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        source.require("causal", "seq2seq")
        writer = writer_loading.read_writer(source, CHAT, None, imported=True)
        rules = writer.rules
        assert rules is not None
        most = min(rules.max_new_tokens or _USUAL_LIMIT, MAX_NEW_TOKENS)
        imported = cls(
            writer, Search(beam_size=rules.num_beams, length_penalty=rules.length_penalty, ratio=0, margin=most)
        )
        imported.notes = [f"It writes at most {most:,} tokens for each prompt; max_new_tokens changes that."]
        if writer.is_causal and not source.wrapped_tokenizer.chat_template:
            imported.notes.append("It has no chat template, so it may not have been taught to answer prompts.")
        return imported

    @classmethod
    def restore(cls, saved: Checkpoint, spec: RespondSpec) -> Self:
        return cls(writer_loading.saved_writer(saved), Search.read(saved.folder))

"""The `Model` of `respond`: a language model or an encoder-decoder, with its decoding settings."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from seqarena.components.base.chat import transcript
from seqarena.components.base.errors import ContextLengthError, InputError
from seqarena.components.core.exportable import ExportableWriter, Probe
from seqarena.components.core.task import Attention, Calibration
from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding
from seqarena.components.decoding.search import decode, detokenize
from seqarena.components.decoding.streaming import WriterGeneration
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.respond.schema import Conversation, RespondParameters
from seqarena.components.writing.learner import WriterModel
from seqarena.components.writing.search import Search
from seqarena.components.writing.teacher_forcing import attention_layers

_WITHOUT_A_TEMPLATE = (
    "It has no chat template, and reads one text. Put a system message before the prompt, with a blank line between "
    "them. Once the assistant has spoken, give a line for each message, after `System: `, `User: ` or `Assistant: `."
)


class _Plan(NamedTuple):
    """What the decoder needs to write one response."""

    prompt: list[int]
    source: list[int] | None
    options: Decoding


def prompt_limit(writer: Writer) -> int:
    """The most tokens of a conversation that `writer` can read. A language model needs room for its response too."""
    return min(writer.max_source_length, writer.max_length - 1) if writer.is_causal else writer.max_source_length


class RespondModel(WriterModel[Conversation, str]):
    """Reads a conversation whole or refuses it, and writes until its end token, its limit or the end of its context."""

    def __init__(self, writer: Writer, search: Search) -> None:
        super().__init__(writer)
        self.search = search

    def predict(self, instances: Sequence[Conversation]) -> list[str]:
        alike: dict[Decoding, dict[int, _Plan]] = defaultdict(dict)
        for i, instance in enumerate(instances):
            try:
                plan = self._plan(instance)
            except InputError:
                if not instance.is_scored:
                    raise
            else:  # the limit is each row's own, and no reason for a batch of its own
                alike[plan.options.model_copy(update={"max_new_tokens": MAX_NEW_TOKENS})][i] = plan
        texts = [""] * len(instances)
        for options, rows in alike.items():
            prompts, limits = (
                [row.prompt for row in rows.values()],
                [row.options.max_new_tokens for row in rows.values()],
            )
            sources = [row.source for row in rows.values() if row.source] or None
            for i, tokens in zip(rows, decode(self.writer, prompts, sources, options, limits), strict=True):
                texts[i] = "".join(detokenize(self.writer, [], tokens))
        return texts

    def generation(self, instance: Conversation) -> WriterGeneration:
        return WriterGeneration(self.writer, *self._plan(instance))

    def attention(self, instance: Conversation) -> Attention | None:
        """Return the attention of the response to the source, or a language model's over the whole conversation."""
        writer, (prompt, source, options) = self.writer, self._plan(instance)
        output = decode(writer, [prompt], [source] if source else None, options)[0] or [writer.end]
        layers = attention_layers(writer, [writer.start, *prompt, *output[:-1]], source)
        if not layers:
            return None
        if source:
            return Attention(writer.pieces(output), writer.pieces(source), layers)
        pieces = writer.pieces([*prompt, *output[:-1]])
        return Attention(pieces, pieces, [layer[:, 1:, 1:] for layer in layers])  # the start token is not read

    def exportable(self, calibration: Calibration) -> ExportableWriter:
        writer, most = self.writer, min(self.search.margin, MAX_NEW_TOKENS)

        def probe(instance: Conversation, _: object) -> Probe:
            messages = instance.messages
            given = [message._asdict() for message in messages] if writer.has_chat_template else transcript(messages)
            return Probe((given,), writer.chat_tokens(messages))

        if writer.is_causal:
            notes = [f"A conversation and its response must fit {writer.max_length:,} tokens. seqarena stops there."]
        else:
            notes = [f"A prompt must fit {prompt_limit(writer):,} tokens. seqarena refuses a longer one."]
        return ExportableWriter(
            writer=writer,
            generation=self.search.generation_config(min(most, writer.max_length // (2 if writer.is_causal else 1))),
            probe=probe,
            notes=notes if writer.has_chat_template else [_WITHOUT_A_TEMPLATE, *notes],
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.search.write(folder)

    def _plan(self, instance: Conversation) -> _Plan:
        """How to answer `instance`. Raises `InputError` if the model cannot read it."""
        writer, tokens = self.writer, self.writer.chat_tokens(instance.messages)
        if len(tokens) > (most := prompt_limit(writer)):
            raise ContextLengthError(
                f"The prompt has {len(tokens):,} tokens, and this model's context holds {most:,}. Send a shorter one."
            )
        if writer.is_causal:
            return _Plan(tokens, None, self._options(instance.parameters, writer.max_length - len(tokens)))
        return _Plan([], tokens, self._options(instance.parameters, writer.max_length))

    def _options(self, asked: RespondParameters, room: int) -> Decoding:
        search, rules = self.search, self.writer.rules
        own = {"beam_size": 1 if asked.do_sample else search.beam_size, "length_penalty": search.length_penalty}
        own |= {key: value for key in ("temperature", "top_k", "top_p") if (value := getattr(rules, key, None))}
        most = min(asked.max_new_tokens or search.margin, asked.token_limit or MAX_NEW_TOKENS, room)
        stated = asked.model_dump(exclude_unset=True, exclude_none=True)
        return Decoding.model_validate(own | stated | {"max_new_tokens": most, "rules": rules})

"""The `Model` of `translate` and `summarize`: a trained encoder-decoder with its decoding settings."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from seqarena.components.core.exportable import ExportableWriter, Probe
from seqarena.components.core.task import Attention, Calibration
from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.rewrite.pieces import Piece, from_texts, join, split_once, split_to_fit
from seqarena.components.tasks.rewrite.schema import Source
from seqarena.components.text.schema import BeamParameters
from seqarena.components.writing.learner import WriterModel
from seqarena.components.writing.search import Search
from seqarena.components.writing.teacher_forcing import attention_layers

_LONG_OUTPUT = 128  # tokens; a published limit below this asks for short outputs, and one above only stops loops


class RewriteModel(WriterModel[Source, str]):
    """A blank source gets an empty output, and one that is too long for the writer is rewritten in pieces.

    If it `translates`, the pieces are sentences. For a summary they are as long as they can be.
    """

    def __init__(self, writer: Writer, search: Search, *, translates: bool) -> None:
        super().__init__(writer)
        self.search, self.translates = search, translates
        self.published_limit = writer.rules.most_new_tokens(0) if writer.rules else None

    def predict(self, instances: Sequence[Source]) -> list[str]:
        alike: dict[BeamParameters, list[int]] = defaultdict(list)
        for i, source in enumerate(instances):
            if source.text.strip():
                alike[source.parameters].append(i)
        outputs = [""] * len(instances)
        for parameters, rows in alike.items():
            sources = from_texts(self.writer, [instances[i].text for i in rows])
            for i, output in zip(rows, self._rewrite(sources, parameters), strict=True):
                outputs[i] = output
        return outputs

    def attention(self, instance: Source) -> Attention | None:
        """Return the attention from each output token to the source, or to the first piece of a long one."""
        writer = self.writer
        source = self._fitted(*from_texts(writer, [instance.text]))[0].tokens
        output = self._write([source], instance.parameters)[0] or [writer.end]
        layers = attention_layers(writer, [writer.start, *output[:-1]], source)
        return Attention(writer.pieces(output), writer.pieces(source), layers) if layers else None

    def exportable(self, calibration: Calibration) -> ExportableWriter:
        writer, search = self.writer, self.search
        most = self.published_limit or search.limit(range(writer.max_source_length))
        notes = [f"A text of more than {writer.max_source_length:,} tokens is cut. seqarena rewrites it in pieces."]
        if not self.published_limit:
            notes.append(
                f"seqarena stops after {search.ratio:.3g} tokens for each of the text's, and {search.margin} more."
            )
        return ExportableWriter(
            writer=writer,
            generation=search.generation_config(min(most, MAX_NEW_TOKENS, writer.max_length)),
            probe=lambda source, _: Probe((source.text,), writer.source_tokens([source.text])[0]),
            notes=notes,
        )

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.search.write(folder)

    def _rewrite(self, sources: Sequence[Piece], asked: BeamParameters) -> list[str]:
        split = [self._fitted(source) for source in sources]
        written = iter(self._write([piece.tokens for own in split for piece in own], asked))
        return [self._text(own, list(islice(written, len(own))), asked) for own in split]

    def _text(self, read: Sequence[Piece], written: Sequence[list[int]], asked: BeamParameters) -> str:
        """The output for one source, from the tokens that were written for each of its pieces."""
        texts, left = [], asked.max_new_tokens or asked.token_limit
        for piece, tokens in zip(read, written, strict=True):
            if left is not None:  # a request's or a server's limit is for the whole output
                texts.append(self.writer.text(tokens[:left]).strip())
                left = max(left - len(tokens), 0)
            elif self._was_cut(piece, tokens) and len(parts := split_once(self.writer, piece, by_sentence=True)) > 1:
                texts.append(join(parts, self._rewrite(parts, asked)))
            else:
                texts.append(self.writer.text(tokens).strip())
        return join(read, texts)

    def _fitted(self, source: Piece) -> list[Piece]:
        return split_to_fit(self.writer, source, by_sentence=self.translates)

    def _was_cut(self, source: Piece, output: Sequence[int]) -> bool:
        """Whether a translation stopped because its source needs more tokens than the model can write at once."""
        published = self.published_limit or MAX_NEW_TOKENS
        most = min(published, MAX_NEW_TOKENS, self.writer.max_length)
        needs_more = self.search.ratio * len(source.tokens) > most
        return self.translates and published >= _LONG_OUTPUT and needs_more and len(output) >= most

    def _write(self, sources: Sequence[Sequence[int]], asked: BeamParameters) -> list[list[int]]:
        limits = [asked.max_new_tokens or self.published_limit or self.search.limit(source) for source in sources]
        own = self.search.model_dump(include={"beam_size", "length_penalty"})
        own |= {"max_new_tokens": asked.token_limit or MAX_NEW_TOKENS, "rules": self.writer.rules}
        options = Decoding.model_validate(own | asked.model_dump(exclude_none=True))
        return decode(self.writer, [()] * len(sources), sources, options, limits)

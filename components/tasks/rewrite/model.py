"""An encoder-decoder that is ready to write."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding
from seqarena.components.decoding.search import decode
from seqarena.components.settings import Settings
from seqarena.components.task import Attention
from seqarena.components.tasks.rewrite.schema import RewriteParameters, Source
from seqarena.components.tasks.writing.forcing import attention_layers
from seqarena.components.tasks.writing.learner import WriterModel
from seqarena.components.writer import Writer

_FILE = "search.json"


class Search(Settings):
    """How a model looks for its outputs, unless a request says otherwise."""

    beam_size: int
    length_penalty: float
    ratio: float
    margin: int
    """An output has at most `ratio` tokens for each of its source's, and this many more."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / _FILE).read_bytes())

    def limit(self, source: Sequence[int]) -> int:
        return math.ceil(self.ratio * len(source)) + self.margin

    def options(self, asked: RewriteParameters) -> Decoding:
        own = {"beam_size": self.beam_size, "length_penalty": self.length_penalty, "max_new_tokens": MAX_NEW_TOKENS}
        return Decoding.model_validate(own | asked.model_dump(exclude_none=True))


class RewriteModel(WriterModel[Source, str]):
    """A blank source gets an empty output."""

    def __init__(self, writer: Writer, search: Search) -> None:
        super().__init__(writer)
        self.search = search

    def predict(self, instances: Sequence[Source]) -> list[str]:
        alike: dict[RewriteParameters, list[int]] = defaultdict(list)
        for i, source in enumerate(instances):
            if source.text.strip():
                alike[source.parameters].append(i)
        outputs = [""] * len(instances)
        for parameters, rows in alike.items():
            sources = self.writer.source_tokens([instances[i].text for i in rows])
            for i, tokens in zip(rows, self._write(sources, parameters), strict=True):
                outputs[i] = self.writer.text(tokens).strip()
        return outputs

    def attention(self, instance: Source) -> Attention | None:
        """Each token of the output against the source, as it was read when that token was chosen."""
        writer = self.writer
        [source] = writer.source_tokens([instance.text])
        output = self._write([source], instance.parameters)[0] or [writer.end]
        layers = attention_layers(writer, [writer.start, *output[:-1]], source)
        return Attention(writer.pieces(output), writer.pieces(source), layers) if layers else None

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _FILE).write_text(self.search.model_dump_json())

    def _write(self, sources: Sequence[Sequence[int]], asked: RewriteParameters) -> list[list[int]]:
        limits = None if asked.max_new_tokens else [self.search.limit(source) for source in sources]
        return decode(self.writer, [()] * len(sources), sources, self.search.options(asked), limits)

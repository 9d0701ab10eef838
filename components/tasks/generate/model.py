"""The `Model` of the `generate` task: a trained causal writer that continues and scores text."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import pairwise

import numpy as np

from seqarena.components.core.task import Attention
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import decode, detokenize, stream
from seqarena.components.decoding.writer import Writer
from seqarena.components.tasks.generate.schema import Continuation, Prompt
from seqarena.components.writing import teacher_forcing
from seqarena.components.writing.learner import WriterModel
from seqarena.components.writing.teacher_forcing import Example

_OVERLAP = 64  # tokens; more context than this lowers the score little, and every window pays for it


class GenerateModel(WriterModel[Prompt, Continuation]):
    """Generates with the shared decoder, and scores text in overlapping windows."""

    def predict(self, instances: Sequence[Prompt]) -> list[Continuation]:
        return list(map(Continuation, self._write(instances), self._bits(instances)))

    def stream(self, instance: Prompt) -> Generator[str, None, None]:
        if instance.parameters:
            [prompt] = self.writer.tokens([instance.text])
            options = instance.parameters.decoding(self.writer.rules, len(prompt))
            yield from detokenize(self.writer, prompt, stream(self.writer, prompt, options))

    def attention(self, instance: Prompt) -> Attention | None:
        """Return the self-attention over the prompt, or over as much of its end as fits in one window."""
        writer = self.writer
        ids = [writer.start, *writer.tokens([instance.text])[0][1 - writer.max_length :]]
        layers = teacher_forcing.attention_layers(writer, ids, None)
        return Attention(writer.pieces(ids), writer.pieces(ids), layers) if layers else None

    def _write(self, instances: Sequence[Prompt]) -> list[str]:
        writer, texts = self.writer, [""] * len(instances)
        prompts = writer.tokens([prompt.text if prompt.parameters else "" for prompt in instances])
        alike: dict[Decoding, list[int]] = defaultdict(list)
        for i, prompt in enumerate(instances):
            if prompt.parameters:
                alike[prompt.parameters.decoding(writer.rules, len(prompts[i]))].append(i)
        for options, rows in alike.items():
            for i, new in zip(rows, decode(writer, [prompts[i] for i in rows], None, options), strict=True):
                texts[i] = "".join(detokenize(writer, prompts[i], new))
        return texts

    def _bits(self, instances: Sequence[Prompt]) -> list[float]:
        owned = [(i, window) for i, prompt in enumerate(instances) for window in windows(self.writer, prompt)]
        totals = np.zeros(len(instances))
        np.add.at(totals, [i for i, _ in owned], teacher_forcing.bits(self.writer, [window for _, window in owned]))
        return list(map(float, totals))


def windows(writer: Writer, prompt: Prompt) -> Iterator[Example]:
    """Yield windows that score each passage token once. They overlap by at least `_OVERLAP` or half a window."""
    if not prompt.passage:
        return
    before, passage = writer.tokens([prompt.text, prompt.passage])
    tokens, size = before + passage, writer.max_length
    count = math.ceil(len(passage) / (size - min(_OVERLAP, size // 2)))
    for start, end in pairwise(np.linspace(len(before), len(tokens), count + 1).round().astype(int).tolist()):
        first = max(end - size, 0)
        yield Example(tokens[first:end], context=start - first)

"""The entry points of decoding: batched beam search, greedy search or sampling, and detokenization."""

from collections.abc import Iterable, Iterator, Sequence

import torch

from seqarena.components.decoding.beam import beam_search
from seqarena.components.decoding.group import greedy_or_sample
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.processors import Processors
from seqarena.components.decoding.state import Row
from seqarena.components.decoding.writer import Writer

_BATCH_HYPOTHESES = 256
_BATCH_POSITIONS = 16_384  # the most positions that a batch's cache may grow to
_PROMPT_SPREAD = 32  # most difference in a batch's prompt lengths: tokens past the shortest are read one at a time
_CONTEXT_TOKENS = 8  # how many of the prompt's last tokens are decoded as context for the first new one
_PART_OF_A_CHARACTER = "\ufffd"


def decode(
    writer: Writer,
    prompts: Sequence[Sequence[int]],
    sources: Sequence[Sequence[int]] | None,
    options: Decoding,
    limits: Sequence[int] | None = None,
) -> list[list[int]]:
    """The tokens that follow each prompt, without the start or end token. `limits` caps each row further.

    No output depends on another row. A causal writer slides its window over whatever exceeds its `max_length`; an
    encoder-decoder stops there.
    """
    rows = [
        new_row(writer, prompt, source, min(limit, options.max_new_tokens), options)
        for prompt, source, limit in zip(
            prompts,
            [None] * len(prompts) if sources is None else sources,
            [options.max_new_tokens] * len(prompts) if limits is None else limits,
            strict=True,
        )
    ]
    return decode_rows(writer, rows, options)


@torch.no_grad()
def decode_rows(writer: Writer, rows: Sequence[Row], options: Decoding) -> list[list[int]]:
    search = beam_search if options.beam_size > 1 else greedy_or_sample
    outputs: list[list[int]] = [[] for _ in rows]
    was_training = writer.training
    writer.eval()
    try:
        for batch in _batches(rows, options.beam_size):
            for i, tokens in zip(batch, search(writer, [rows[i] for i in batch], options), strict=True):
                outputs[i] = tokens
    finally:
        writer.train(was_training)
    return outputs


def new_row(writer: Writer, prompt: Sequence[int], source: Sequence[int] | None, limit: int, options: Decoding) -> Row:
    """The row that follows `prompt` with at most `limit` tokens, both cut to fit the writer."""
    if source is None:
        prompt = prompt[max(len(prompt) - (writer.max_length - 1), 0) :]
    else:
        limit = min(limit, writer.max_length - len(prompt))
    opened = [writer.start, *prompt]
    if options.rules is None:
        return Row(opened, source, limit)
    return Row(
        opened, source, limit, Processors(options.rules, opened, source, limit, next(writer.parameters()).device)
    )


def _batches(rows: Sequence[Row], beam_size: int) -> Iterator[list[int]]:
    """The rows that have anything to write, in batches of similar lengths."""
    spread = 0 if beam_size > 1 else _PROMPT_SPREAD
    lengths = {i: (len(row.prompt), len(row.source or ()), row.limit) for i, row in enumerate(rows) if row.limit > 0}
    batch: list[int] = []
    longest = 0
    for i in sorted(lengths, key=lengths.__getitem__):
        longest = max(longest, sum(lengths[i]))
        hypotheses = (len(batch) + 1) * beam_size
        full = hypotheses > _BATCH_HYPOTHESES or hypotheses * longest > _BATCH_POSITIONS
        if batch and (full or lengths[i][0] - lengths[batch[0]][0] > spread):
            yield batch
            batch, longest = [], sum(lengths[i])
        batch.append(i)
    if batch:
        yield batch


class Detokenizer:
    """Turns the tokens that follow `prompt` into text. A piece comes as soon as it ends on a whole character."""

    def __init__(self, writer: Writer, prompt: Sequence[int]) -> None:
        self._writer, self._before = writer, list(prompt[-_CONTEXT_TOKENS:])
        self._pending: list[int] = []

    def add(self, token: int) -> str:
        self._pending.append(token)
        if not (piece := self.flush()) or piece.endswith(_PART_OF_A_CHARACTER):
            return ""
        self._before, self._pending = self._pending, []
        return piece

    def flush(self) -> str:
        """The text of the tokens that are still held back."""
        # Alone, the new tokens might lose their leading space, as the start of a text does.
        head, whole = self._writer.text(self._before), self._writer.text([*self._before, *self._pending])
        return whole.removeprefix(head) if whole.startswith(head) else self._writer.text(self._pending)


def detokenize(writer: Writer, prompt: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
    """The text of `tokens` after `prompt`, in the pieces of a `Detokenizer`."""
    detokenizer = Detokenizer(writer, prompt)
    yield from filter(None, map(detokenizer.add, tokens))
    if rest := detokenizer.flush():
        yield rest

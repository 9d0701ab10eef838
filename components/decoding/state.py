"""The outputs to write, and the state of a beam search over them: its tokens, cache and next-token logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from seqarena.components.base.cancellation import raise_if_cancelled
from seqarena.components.decoding.processors import Processors
from seqarena.components.decoding.writer import Cache, Writer
from seqarena.components.training.batches import pad


@dataclass(frozen=True)
class Row:
    """One output to write. `prompt` begins with the start token and fits the writer's window."""

    prompt: list[int]
    source: Sequence[int] | None
    limit: int
    processors: Processors | None = None


def begin(writer: Writer, rows: Sequence[Row]) -> Cache:
    """A cache that holds the sources of `rows`, if they have any."""
    if not (sources := [row.source for row in rows if row.source is not None]):
        return writer.begin(None, None)
    source, mask = (tensor.to(next(writer.parameters()).device) for tensor in pad(sources))
    return writer.begin(source, mask)


class DecodingState:
    """Feeds a batch to a writer. The prompts are all of one length."""

    def __init__(self, writer: Writer, rows: Sequence[Row]) -> None:
        self.writer, self.device = writer, next(writer.parameters()).device
        self.window = torch.tensor([row.prompt for row in rows], device=self.device)  # [rows, time]
        self.logits, self.cache = writer.step(self.window, begin(writer, rows))  # [rows, vocabulary]

    def advance(self, rows: Sequence[int], tokens: Sequence[int]) -> None:
        """Keep only `rows`, which may repeat, and feed each its next token from `tokens`."""
        raise_if_cancelled()
        if list(rows) != list(range(len(self.window))):
            kept = torch.tensor(rows, device=self.device)
            self.window, self.cache = self.window[kept], self.cache.select(kept)
        unread: Tensor = torch.tensor(tokens, device=self.device)[:, None]
        self.window = torch.cat([self.window, unread], dim=1)
        if self.window.shape[1] > self.writer.max_length:
            # It slides as the window of a `Draft` does.
            recent = self.window[:, -(self.writer.max_length // 2) :]
            unread = self.window = torch.cat([self.window[:, :1], recent], dim=1)
            self.cache = self.writer.begin(None, None)
        self.logits, self.cache = self.writer.step(unread, self.cache)

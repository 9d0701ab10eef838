"""Beam search over a batch, in which each row keeps a beam of its own."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.reading import Reading, Row
from seqarena.components.writer import Writer


class _Hypothesis(NamedTuple):
    log_probability: float
    tokens: list[int]
    parent: int
    """Its place in the batch before its last token."""


class _Beam:
    """One row's open hypotheses, likeliest first, and the best of those that have ended."""

    def __init__(self, limit: int, end: int, options: Decoding) -> None:
        self.limit, self.end, self.options = limit, end, options
        self.open = [_Hypothesis(0.0, [], 0)]
        self.best: list[int] = []
        self.best_score, self.ended = -math.inf, 0

    def extend(self, first: int, continuations: Iterable[tuple[float, int, int]]) -> None:
        """Take (log-probability, open hypothesis, token), likeliest first. This beam's places start at `first`."""
        size, length = self.options.beam_size, len(self.open[0].tokens) + 1
        penalty = length**self.options.length_penalty
        before, self.open = self.open, []
        for rank, (log_probability, parent, token) in enumerate(continuations):
            tokens = before[parent].tokens + ([] if token == self.end else [token])
            if token != self.end and length < self.limit:
                self.open.append(_Hypothesis(log_probability, tokens, first + parent))
            elif rank < size:
                self.ended += 1
                if log_probability / penalty > self.best_score:
                    self.best, self.best_score = tokens, log_probability / penalty
            if len(self.open) == size:
                break
        # Short hypotheses end first, so their number alone is no reason to give up one that is doing better.
        if self.open and self.ended >= size and self.open[0].log_probability / penalty <= self.best_score:
            self.open = []


def beam_search(writer: Writer, rows: Sequence[Row], options: Decoding) -> list[list[int]]:
    """Each row's best output. The prompts are all of one length."""
    reading = Reading(writer, rows)
    live = beams = [_Beam(row.limit, writer.end, options) for row in rows]
    while True:
        so_far = torch.tensor([[h.log_probability for h in beam.open] for beam in live], device=reading.device)
        width, vocabulary = so_far.shape[1], reading.logits.shape[1]
        totals = reading.logits.float().log_softmax(-1).view(-1, width, vocabulary) + so_far[..., None]
        # Each hypothesis ends in one way only, so twice the beam's size always holds enough that go on.
        values, indices = totals.flatten(1).topk(min(2 * options.beam_size, width * vocabulary))
        ranked = zip(values.tolist(), (indices // vocabulary).tolist(), (indices % vocabulary).tolist(), strict=True)
        for place, (beam, columns) in enumerate(zip(live, ranked, strict=True)):
            beam.extend(place * width, zip(*columns, strict=True))

        live = [beam for beam in live if beam.open]
        if not live:
            return [beam.best for beam in beams]
        going_on = [hypothesis for beam in live for hypothesis in beam.open]
        reading.advance([h.parent for h in going_on], [h.tokens[-1] for h in going_on])

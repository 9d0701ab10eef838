"""Beam search over a batch, in which each row keeps a beam of its own."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch

from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.state import DecodingState, Row
from seqarena.components.decoding.writer import Writer


class _Hypothesis(NamedTuple):
    log_probability: float
    tokens: list[int]
    parent: int
    """The batch index of the hypothesis that this one extends."""


class _Beam:
    """One row's open hypotheses, likeliest first, and the best of those that have ended."""

    def __init__(self, row: Row, ends: tuple[int, ...], options: Decoding) -> None:
        self.row, self.ends, self.options = row, ends, options
        self.open = [_Hypothesis(0.0, [], 0)]
        self.best: list[int] = []
        self.scores: list[float] = []
        """The scores of the finished hypotheses, best first."""

    def extend(self, first: int, continuations: Iterable[tuple[float, int, int]]) -> None:
        """Extend by (log-probability, parent, token) candidates, likeliest first. `first` is its batch offset."""
        size, length = self.options.beam_size, len(self.open[0].tokens) + 1
        before, self.open = self.open, []
        for rank, (log_probability, parent, token) in enumerate(continuations):
            ended = token in self.ends
            tokens = before[parent].tokens + ([] if ended and not self.options.rules else [token])
            if not ended and length < self.row.limit:
                self.open.append(_Hypothesis(log_probability, tokens, first + parent))
            elif rank < size and log_probability > -math.inf:
                score = log_probability / length**self.options.length_penalty
                if not self.scores or score > self.scores[0]:
                    self.best = tokens
                self.scores = sorted([*self.scores, score], reverse=True)[:size]
            if len(self.open) == size:
                break
        if self.open and len(self.scores) == size and self._is_done(length):
            self.open = []

    def _is_done(self, length: int) -> bool:
        """Whether to drop the open hypotheses, now that `beam_size` hypotheses have finished."""
        rules, penalty, likeliest = self.options.rules, self.options.length_penalty, self.open[0].log_probability
        if rules is None:
            # Short hypotheses end first, so their number alone is no reason to give up one that is doing better.
            return bool(likeliest / length**penalty <= self.scores[0])
        hoped_length = self.row.limit if rules.early_stopping == "never" and penalty > 0 else length
        return rules.early_stopping is True or bool(likeliest / hoped_length**penalty <= self.scores[-1])


def beam_search(writer: Writer, rows: Sequence[Row], options: Decoding) -> list[list[int]]:
    """Each row's best output. The prompts are all of one length."""
    state = DecodingState(writer, rows)
    ends = options.ends(writer.end)
    live = beams = [_Beam(row, ends, options) for row in rows]
    while True:
        so_far = torch.tensor([[h.log_probability for h in beam.open] for beam in live], device=state.device)
        width, vocabulary = so_far.shape[1], state.logits.shape[1]
        scores = state.logits.float().log_softmax(-1).view(-1, width, vocabulary)
        for place, beam in enumerate(live):
            if beam.row.processors:
                scores[place] = beam.row.processors([h.tokens for h in beam.open], scores[place])
        # Each hypothesis has at most `len(ends)` end tokens, so this many candidates include a full beam of open ones.
        kept = min((1 + len(ends)) * options.beam_size, width * vocabulary)
        values, indices = (scores + so_far[..., None]).flatten(1).topk(kept)
        ranked = zip(values.tolist(), (indices // vocabulary).tolist(), (indices % vocabulary).tolist(), strict=True)
        for place, (beam, columns) in enumerate(zip(live, ranked, strict=True)):
            beam.extend(place * width, zip(*columns, strict=True))

        live = [beam for beam in live if beam.open]
        if not live:
            return [beam.best for beam in beams]
        going_on = [hypothesis for beam in live for hypothesis in beam.open]
        state.advance([h.parent for h in going_on], [h.tokens[-1] for h in going_on])

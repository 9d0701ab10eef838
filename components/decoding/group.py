"""Greedy decoding and sampling, for outputs that share one cache and one pass through the network at each step."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from seqarena.components.base.cancellation import raise_if_cancelled
from seqarena.components.decoding.generation import FinishReason
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.sampling import sample, sample_stably
from seqarena.components.decoding.state import Row, begin
from seqarena.components.decoding.writer import Cache, Writer


class Draft:
    """One output in progress, with its own options and random numbers."""

    def __init__(self, writer: Writer, row: Row, options: Decoding) -> None:
        self.row, self.options = row, options
        self.tokens: list[int] = []
        self.finish_reason: FinishReason | None = None if row.limit > 0 else "length"
        self.error: Exception | None = None
        self.window = list(row.prompt)
        """The tokens from which the next is predicted."""
        self.cached = 0
        """How many of them the writer has read."""
        self.draws = random.Random(options.seed)
        self.noise: np.random.Generator | None = None
        """If set, it takes the place of `draws`, for `sample_stably`."""
        self._ends, self._max_length = options.ends(writer.end), writer.max_length

    @property
    def unread(self) -> int:
        return len(self.window) - self.cached

    def append(self, token: int) -> None:
        if token not in self._ends or self.options.rules:
            self.tokens.append(token)
        if token in self._ends:
            self.finish_reason = "stop"
        elif len(self.tokens) >= self.row.limit:
            self.finish_reason = "length"
        else:
            self.window.append(token)
        if len(self.window) > self._max_length:
            # Every cached position shifts, so the window is read anew. Dropping half of it makes that rare.
            self.window, self.cached = [self.window[0], *self.window[-(self._max_length // 2) :]], 0

    def complete(self, tokens: list[int]) -> None:
        """Take the whole output of a beam search."""
        has_ended = len(tokens) < self.row.limit or tokens[-1] in self._ends
        self.tokens, self.finish_reason = tokens, "stop" if has_ended else "length"


class Group:
    """Drafts that are the rows of one cache. One with a longer prompt keeps reading it while the others write."""

    def __init__(self, writer: Writer, drafts: Sequence[Draft], cache: Cache | None = None) -> None:
        self.writer, self.drafts, self.cache = writer, list(drafts), cache
        self._device = next(writer.parameters()).device

    @classmethod
    def merge(cls, groups: Sequence[Self]) -> Self:
        """One group in place of several that have all taken a step."""
        writer, caches = groups[0].writer, [group.cache for group in groups if group.cache is not None]
        return cls(writer, [draft for group in groups for draft in group.drafts], writer.merge(caches))

    def keep(self, drafts: Sequence[Draft]) -> None:
        """Drop all but these of its drafts."""
        if self.cache is not None and 0 < len(drafts) < len(self.drafts):
            places = {draft: place for place, draft in enumerate(self.drafts)}
            self.cache = self.cache.select(torch.tensor([places[draft] for draft in drafts], device=self._device))
        self.drafts = list(drafts)

    def step(self, most: int | None = None) -> None:
        """Read as many tokens as every draft has, or at `most` so many. Each draft that has no more gets a new one."""
        raise_if_cancelled()
        drafts = self.drafts
        count = min(min(draft.unread for draft in drafts), most or self.writer.max_length)
        ids = torch.tensor([draft.window[draft.cached : draft.cached + count] for draft in drafts], device=self._device)
        cache = begin(self.writer, [draft.row for draft in drafts]) if self.cache is None else self.cache
        logits, self.cache = self.writer.step(ids, cache)
        for draft in drafts:
            draft.cached += count
        # A draft draws only when it writes, or the others' prompts would change its random numbers.
        places = [place for place, draft in enumerate(drafts) if not draft.unread]
        writing = [drafts[place] for place in places]
        for draft, token in zip(writing, _choose(logits[places], writing), strict=True):
            draft.append(token)


def greedy_or_sample(writer: Writer, rows: Sequence[Row], options: Decoding) -> list[list[int]]:
    """Each row's new tokens."""
    live = drafts = [Draft(writer, row, options) for row in rows]
    group = Group(writer, drafts)
    while live := [draft for draft in live if not draft.finish_reason]:
        if live[0].cached:
            group.keep(live)
        else:  # they have all read equally many tokens, so their windows slide together
            group = Group(writer, live)
        group.step()
    return [draft.tokens for draft in drafts]


def _choose(logits: Tensor, drafts: Sequence[Draft]) -> list[int]:
    """The next token of each draft, from its row of `logits`. Those with the same settings are sampled at once."""
    alike: dict[object, list[int]] = defaultdict(list)
    for place, draft in enumerate(drafts):
        if processors := draft.row.processors:
            logits[place] = processors([draft.tokens], logits[place, None])[0]
        if (options := draft.options).do_sample:
            alike[options.temperature, options.top_k, options.top_p, draft.noise is None].append(place)
    chosen = logits.argmax(-1)
    for places in alike.values():
        own = [drafts[place] for place in places]
        if generators := [draft.noise for draft in own if draft.noise is not None]:
            chosen[places] = sample_stably(logits[places], generators, own[0].options)
        else:
            chosen[places] = sample(logits[places], [draft.draws.random() for draft in own], own[0].options)
    return chosen.tolist()

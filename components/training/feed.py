"""What one worker computes in each step."""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from seqarena.components.training.batches import Batch, Batches, Indices
from seqarena.components.training.context import Stream, TrainConfig
from seqarena.components.training.process_group import Team

Lessons: TypeAlias = Callable[[pd.DataFrame], Batches]
"""Makes a training set of some rows, as the first was made of the sample."""


class Step(NamedTuple):
    passes: list[tuple[Batch, float]]
    """Each batch with its weight. Every worker has as many."""
    examples: int
    """Over all workers."""


class Feed:
    """Every worker draws the same batches, and collates only its share of each."""

    def __init__(self, batches: Batches, config: TrainConfig, team: Team) -> None:
        self.batches, self.config, self.team = batches, config, team
        plan = batches.epoch(config.batch_size, np.random.default_rng(0))
        self._first, self.steps = plan[0], len(plan)
        """In an epoch."""

    def probe(self) -> Batch:
        """A small batch, the same on every worker."""
        return self.batches.collate(self._first[:2])

    def epoch(self, rng: np.random.Generator, start: int) -> Iterator[Step]:
        """The steps of an epoch, but for the first `start`."""
        team = self.team
        for indices in self.batches.epoch(self.config.batch_size, rng)[start:]:
            count = min(self.config.accumulate, math.ceil(len(indices) / team.size))
            yield Step(_passes(self.batches, indices[team.rank :: team.size], count, indices), len(indices))


class StreamFeed(Feed):
    """Every worker batches rows of its own. An epoch is the steps that the whole stream would take, by the sample's."""

    def __init__(self, batches: Batches, config: TrainConfig, team: Team, stream: Stream, lessons_of: Lessons) -> None:
        super().__init__(batches, config, team)
        self.stream, self.lessons_of = stream, lessons_of
        self.steps = round(self.steps * stream.scale)
        self._steps: Iterator[Step] | None = None

    def epoch(self, rng: np.random.Generator, start: int) -> Iterator[Step]:
        """A stream cannot be wound forward, so a resumed training reads its shards in a new order."""
        seed = int(rng.integers(2**31)) + start
        self._steps = self._steps or self._endless(seed)
        return islice(self._steps, self.steps - start)

    def _endless(self, seed: int) -> Iterator[Step]:
        team, rng = self.team, np.random.default_rng([seed, self.team.rank])
        for batches in map(self.lessons_of, self.stream.frames(team.rank, team.size, seed)):
            whole = batches.epoch(self.config.batch_size, rng)
            shares = [indices[first :: team.size] for indices in whole for first in range(min(team.size, len(indices)))]
            for place in rng.permutation(len(shares)):
                mine = shares[place]
                yield Step(_passes(batches, mine, self.config.accumulate, mine), len(mine) * team.size)


def _passes(batches: Batches, mine: Indices, count: int, spare: Indices) -> list[tuple[Batch, float]]:
    # A worker left without examples must still join the gradient exchange: it borrows one, at no weight.
    parts = np.array_split(mine, count)
    return [(batches.collate(part), 1.0) if len(part) else (batches.collate(spare[:1]), 0.0) for part in parts]

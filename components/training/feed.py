"""Split each training step's examples among the workers and their gradient-accumulation passes."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from seqarena.components.base.errors import SkippedError, WorkerError
from seqarena.components.training.batches import Batch, Batches, Indices
from seqarena.components.training.context import Stream, TrainConfig
from seqarena.components.training.distributed.process_group import ProcessGroup

_PREFETCHED_STEPS = 4

Passes: TypeAlias = list[tuple[Batch, float]]
BatchesFactory: TypeAlias = Callable[[pd.DataFrame], Batches]
"""Builds a training set from a chunk of streamed rows, in the same way as the one built from the in-memory sample."""


class Step(NamedTuple):
    passes: Passes
    """The micro-batches, each with its loss weight. Every worker has the same number of them."""
    examples: int
    """The number of examples in the step, over all workers."""
    divide: Callable[[int], Passes]
    """Given a number of passes that ran out of memory, returns the same examples in more."""


class Feed:
    """Every worker draws the same batches, and collates only its share of each."""

    def __init__(self, batches: Batches, config: TrainConfig, process_group: ProcessGroup) -> None:
        self.batches, self.config, self.process_group = batches, config, process_group
        self.accumulate = config.accumulate
        plan = batches.epoch(config.batch_size, np.random.default_rng(0))
        self._first, self.steps = plan[0], len(plan)
        """`steps` is the number of steps in an epoch."""

    def probe(self) -> Batch:
        """A small batch, the same on every worker."""
        return self.batches.collate(self._first[:2])

    def epoch(self, rng: np.random.Generator, start: int) -> Generator[Step, None, None]:
        """Yield the steps of an epoch, skipping the first `start`."""
        steps = self._epoch(rng, start)
        yield from prefetch(steps) if self.process_group.device.type == "cuda" else steps

    def _epoch(self, rng: np.random.Generator, start: int) -> Iterator[Step]:
        rank, size = self.process_group.rank, self.process_group.size
        for indices in self.batches.epoch(self.config.batch_size, rng)[start:]:
            mine, count = indices[rank::size], min(self.accumulate, math.ceil(len(indices) / size))
            yield Step(
                _passes(self.batches, mine, count, indices), len(indices), partial(self._divide, self.batches, mine)
            )

    def _divide(self, batches: Batches, mine: Indices, tried: int) -> Passes:
        """Double the passes of this step and of all later ones."""
        possible = tried < len(mine) and not getattr(batches, "carries_state", False)
        message = f"the GPU ran out of memory on {math.ceil(len(mine) / tried):,} examples at a time"
        if self.process_group.size > 1:
            raise WorkerError(message, {"accumulate": 2 * self.accumulate} if possible else None)
        if not possible:
            raise SkippedError(f"{message}; lower 'batch_size' or the length of an example, or use a larger GPU")
        self.accumulate = max(self.accumulate, 2 * tried)
        return _passes(batches, mine, min(self.accumulate, len(mine)), mine)


class StreamFeed(Feed):
    """Every worker batches its own rows. An epoch's steps are the sample's, scaled up to the size of the stream."""

    def __init__(
        self,
        batches: Batches,
        config: TrainConfig,
        process_group: ProcessGroup,
        stream: Stream,
        make_batches: BatchesFactory,
    ) -> None:
        super().__init__(batches, config, process_group)
        self.stream, self.make_batches = stream, make_batches
        self.steps = round(self.steps * stream.scale)
        self._steps: Iterator[Step] | None = None

    def _epoch(self, rng: np.random.Generator, start: int) -> Iterator[Step]:
        """A stream cannot seek, so a resumed training reads its shards in a new order."""
        seed = int(rng.integers(2**31)) + start
        self._steps = self._steps or self._endless(seed)
        return islice(self._steps, self.steps - start)

    def _endless(self, seed: int) -> Iterator[Step]:
        process_group, rng = self.process_group, np.random.default_rng([seed, self.process_group.rank])
        for batches in map(self.make_batches, self.stream.frames(process_group.rank, process_group.size, seed)):
            whole = batches.epoch(self.config.batch_size, rng)
            shares = [
                indices[first :: process_group.size]
                for indices in whole
                for first in range(min(process_group.size, len(indices)))
            ]
            for place in rng.permutation(len(shares)):
                mine = shares[place]
                passes = _passes(batches, mine, self.accumulate, mine)
                yield Step(passes, len(mine) * process_group.size, partial(self._divide, batches, mine))


def prefetch(steps: Iterator[Step]) -> Generator[Step, None, None]:
    """Collate the next steps on another thread, while this one keeps the GPU's queue full."""
    with ThreadPoolExecutor(1, "collate") as pool:
        ahead = deque(pool.submit(next, steps, None) for _ in range(_PREFETCHED_STEPS))
        while (step := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, steps, None))
            yield step


def _passes(batches: Batches, mine: Indices, count: int, spare: Indices) -> Passes:
    # A worker left without examples must still join the gradient all-reduce, so it runs one with a weight of zero.
    parts = np.array_split(mine, count)
    return [(batches.collate(part), 1.0) if len(part) else (batches.collate(spare[:1]), 0.0) for part in parts]

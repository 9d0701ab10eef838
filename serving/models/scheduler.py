"""Runs one version's concurrent generations in one batch, which they join and leave between its steps."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seqarena.components.base.cancellation import cancel_when
from seqarena.components.decoding.generation import FinishReason, Generation
from seqarena.serving.models.batching import MAX_BATCH, Batcher

MAX_POSITIONS = 32_768
"""The most positions that the running generations may come to hold in the cache. A longer one runs alone."""


class Piece(NamedTuple):
    choice: int
    """Which of its request's generations it continues."""
    text: str
    finish_reason: FinishReason | None


@dataclass(eq=False)
class _Request:
    waiting: deque[tuple[int, Generation]]
    pieces: asyncio.Queue[Piece | Exception] = field(default_factory=asyncio.Queue)
    left: bool = False
    """Whether nobody reads its pieces any more."""


class _Running(NamedTuple):
    request: _Request
    choice: int
    generation: Generation


class GenerationScheduler:
    """Each step runs in the thread of `batcher`, and so takes turns with its batches. It never waits for a client."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher, self._batch = batcher, batcher.bundle.model.generation_batch()
        self._waiting: deque[_Request] = deque()
        self._worker: asyncio.Task[None] | None = None

    async def run(self, generations: Sequence[Generation]) -> AsyncGenerator[Piece, None]:
        """The pieces of one request's `generations`, as they are written. Closing it stops them at the next step."""
        self._waiting.append(request := _Request(deque(enumerate(generations))))
        self._worker = self._worker or asyncio.create_task(self._work())
        unfinished = len(generations)
        try:
            while unfinished:
                if isinstance(piece := await request.pieces.get(), Exception):
                    raise piece
                unfinished -= piece.finish_reason is not None
                yield piece
        finally:
            request.left = True
            if request.waiting:
                self._waiting.remove(request)

    async def _work(self) -> None:
        running: list[_Running] = []
        try:
            while running or self._waiting:
                running = [one for one in running if not (one.request.left or one.generation.finish_reason)]
                self._admit(running)
                # A step with no generation frees the cache, so the last one is followed by such a step.
                outcomes = await asyncio.wrap_future(self._batcher.thread.submit(self._step, running))
                self._deliver(running, outcomes)
        finally:
            self._worker = None

    def _admit(self, running: list[_Running]) -> None:
        """Move generations into `running` while there is room. Requests take turns, however many each has."""
        positions = sum(one.generation.positions for one in running)
        while self._waiting and len(running) < MAX_BATCH:
            request = self._waiting[0]
            positions += request.waiting[0][1].positions
            if running and positions > MAX_POSITIONS:
                return
            running.append(_Running(request, *request.waiting.popleft()))
            self._waiting.popleft()
            if request.waiting:
                self._waiting.append(request)

    def _step(self, running: Sequence[_Running]) -> Sequence[str | Exception]:
        began = time.perf_counter()
        try:
            with cancel_when(lambda: all(one.request.left for one in running)):
                return self._batch.step([one.generation for one in running])
        except Exception as error:
            return [error] * len(running)
        except BaseException as error:  # `Cancelled`, or a panic in a Rust tokenizer
            return [RuntimeError(type(error).__name__)] * len(running)
        finally:
            self._batcher.busy_seconds += time.perf_counter() - began

    def _deliver(self, running: Sequence[_Running], outcomes: Sequence[str | Exception]) -> None:
        self._batcher.uncounted_batches += bool(running)
        for (request, choice, generation), outcome in zip(running, outcomes, strict=True):
            if isinstance(outcome, Exception):
                request.left = True
                request.pieces.put_nowait(outcome)
            elif outcome or generation.finish_reason:
                request.pieces.put_nowait(Piece(choice, outcome, generation.finish_reason))

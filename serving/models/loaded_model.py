"""One version of a model, loaded and warmed up."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple, TypeAlias

from seqarena.components import export
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction
from seqarena.components.decoding.generation import Generation
from seqarena.components.drift import Monitor, Signal
from seqarena.runtime.in_use import hold
from seqarena.runtime.models import ModelLocation
from seqarena.serving.base.options import SMALL_BODY, Options
from seqarena.serving.models.batching import Batcher, Predicted, answer_together
from seqarena.serving.models.scheduler import GenerationScheduler, Piece
from seqarena.serving.monitoring.status import RuntimeStatus

_WARM_UP_TOKENS = 8
_DRIFT_SAMPLE = 1024  # the most instances kept between two drift measurements


class Reply(NamedTuple):
    """The body that a client is sent, and the predictions in it."""

    predictions: list[Prediction]
    body: bytes


class Answer(NamedTuple):
    version: int | None
    predictions: list[Prediction]
    body: bytes
    seconds: float


Ask: TypeAlias = Callable[["LoadedModel"], Awaitable[Reply]]
"""A request, which any version can be asked to reply to."""


class LoadedModel:
    def __init__(self, located: ModelLocation, options: Options) -> None:
        """Blocks until the model has made a real prediction, and raises if it cannot."""
        self.name, self.version, self.folder = located.name, located.version, located.folder
        self.latencies: deque[float] = deque(maxlen=100)
        self.release = hold(self.folder.parent, self)
        bundle = located.load(options.device)
        self.batcher = Batcher(bundle, self.name)
        self._scheduler = GenerationScheduler(self.batcher)
        self.use(bundle)
        neural = catalog.learner(bundle.task, bundle.manifest.family).kind in ("neural", "pretrained", "zero_shot")
        self.runtime = (
            RuntimeStatus(name="pytorch", reason=f"It runs on the device {options.device}.")
            if neural
            else RuntimeStatus(name="native", reason=f"The family {bundle.manifest.family} runs its own code.")
        )
        self.exportable = export.supports(bundle)
        self._monitor = Monitor.of(self.folder, bundle)
        self.drift: list[Signal] | None = None if self._monitor is None else []
        self.warned_of_drift = False
        self.uncounted_tokens = 0
        self._unseen: tuple[list[Any], list[Prediction]] = ([], [])

    @property
    def bundle(self) -> Bundle:
        return self.batcher.bundle

    @property
    def label(self) -> str:
        return f"{self.name} version {self.version}" if self.version else self.name

    def use(self, bundle: Bundle) -> None:
        """Warm `bundle` up in the model's own thread, and answer with it from then on. Blocks."""
        instances = bundle.parse([bundle.task.Request.warm_up(bundle.task.spec)], token_limit=_WARM_UP_TOKENS)
        (outcome,) = self.batcher.thread.submit(answer_together, bundle, [instances]).result()
        if isinstance(outcome, Exception):
            raise outcome
        self.batcher.bundle = bundle

    async def answer(self, ask: Ask) -> Answer:
        began = time.perf_counter()
        predictions, body = await ask(self)
        self.latencies.append(seconds := time.perf_counter() - began)
        return Answer(self.version, predictions, body, seconds)

    async def predict(self, instances: list[Any], size: int) -> Predicted:
        """Predict the parsed `instances` of a body of `size` bytes."""
        predicted = await self.batcher.predict(instances, large_body=size > SMALL_BODY)
        self._keep_for_drift(instances, predicted.predictions)
        return predicted

    async def write(self, instances: list[Any], generations: Sequence[Generation]) -> AsyncGenerator[Piece, None]:
        """The pieces of the `generations` of parsed `instances`. They share their steps with other requests'."""
        try:
            async with aclosing(self._scheduler.run(generations)) as pieces:
                async for piece in pieces:
                    yield piece
        finally:
            self.uncounted_tokens += sum(generation.completion_tokens for generation in generations)
        self._keep_for_drift(instances, [{"text": generation.text} for generation in generations])

    async def measure_drift(self) -> None:
        """Feed the drift monitor what was answered since the last call. It is done here so that no request waits."""
        if self._monitor is None or not self._unseen[0]:
            return
        unseen, self._unseen = self._unseen, ([], [])
        await asyncio.to_thread(self._monitor.observe, *unseen)
        self.drift = [one for one in await asyncio.to_thread(self._monitor.signals) if math.isfinite(one.score)]

    def _keep_for_drift(self, instances: list[Any], predictions: list[Prediction]) -> None:
        if self._monitor is not None and (room := _DRIFT_SAMPLE - len(self._unseen[0])):
            self._unseen[0].extend(instances[:room])
            self._unseen[1].extend(predictions[:room])

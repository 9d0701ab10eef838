"""Test a challenger on live requests, and withdraw it if it fails too often or is too slow."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from statistics import median

from seqarena.components.base.errors import InputError
from seqarena.serving.base.background import log_failure
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import Answer, Ask, LoadedModel
from seqarena.serving.monitoring.recorder import Recorder

TIMEOUT = 2.0  # seconds
_WINDOW = 100  # requests
_LEAST_ERRORS = 3
_LEAST_TIMINGS = 10
_SLOWER_BY_FACTOR, _SLOWER_BY_SECONDS = 3, 0.05


class ChallengerRollout(ABC):
    def __init__(
        self, challenger: LoadedModel, options: Options, recorder: Recorder, withdraw: Callable[[str], None]
    ) -> None:
        self.challenger = challenger
        self._options, self._recorder, self._withdraw = options, recorder, withdraw
        self._timeout = max(TIMEOUT, 2 * (options.max_latency_ms or 0) / 1000)
        self._faults: deque[str | None] = deque(maxlen=_WINDOW)
        self._latencies: deque[float] = deque(maxlen=_WINDOW)

    @abstractmethod
    async def answer(self, ask: Ask, champion: LoadedModel) -> Answer:
        """Return the answer for the client. It fails only if the champion does."""

    def _passed(self, seconds: float, champion: LoadedModel) -> None:
        self._count("ok")
        self._faults.append(None)
        self._latencies.append(seconds)
        if len(self._latencies) < _LEAST_TIMINGS:
            return
        # Medians, so that one pause of the machine does not withdraw the challenger.
        own = median(self._latencies)
        took = f"Its median latency was {1000 * own:.1f} ms"
        if (limit := self._options.max_latency_ms) is not None:
            if 1000 * own > limit:
                self._withdraw(f"{took}, and the limit is {limit:g} ms.")
        elif len(champion.latencies) >= _LEAST_TIMINGS:
            usual = median(champion.latencies)
            if own > max(_SLOWER_BY_FACTOR * usual, usual + _SLOWER_BY_SECONDS):
                self._withdraw(f"{took}, against the champion's {1000 * usual:.1f} ms.")

    def _failed(self, error: BaseException | None) -> None:
        """Count a request that the champion could answer and the challenger did not; None means a timeout."""
        self._count("error" if error else "late")
        if error and not isinstance(error, InputError):
            log_failure(self.challenger.label, error)
        self._faults.append(fault := type(error).__name__ if error else "no answer in time")
        errors, seen = len(self._faults) - self._faults.count(None), len(self._faults)
        if errors >= _LEAST_ERRORS and errors > self._options.max_error_rate * seen:
            self._withdraw(f"It failed {errors} of its last {seen} requests, most recently with {fault}.")

    def _count(self, outcome: str) -> None:
        self._recorder.count("challenger_requests", self.challenger.name, self.challenger.version, outcome)


class Canary(ChallengerRollout):
    """Sends a share of the requests to the challenger, and falls back to the champion if it fails or is late."""

    async def answer(self, ask: Ask, champion: LoadedModel) -> Answer:
        if random.random() >= (self._options.canary or 0):
            return await champion.answer(ask)
        own = asyncio.ensure_future(self.challenger.answer(ask))
        runners = [own]
        try:
            await asyncio.wait(runners, timeout=self._timeout)
            if not _succeeded(own):
                # A late canary keeps running: the request may simply be large, and the champion no quicker.
                runners.append(backup := asyncio.ensure_future(champion.answer(ask)))
                await asyncio.wait(runners, return_when=asyncio.FIRST_COMPLETED)
                if not _succeeded(own):
                    answer = await backup  # a request that both fail is not held against the canary
                    self._failed(own.exception() if own.done() else None)
                    return answer
            self._passed(own.result().seconds, champion)
            return own.result()
        finally:
            for runner in runners:
                if not runner.cancel() and not runner.cancelled():
                    runner.exception()  # or asyncio logs it, message and all


def _succeeded(task: asyncio.Future[Answer]) -> bool:
    return task.done() and task.exception() is None

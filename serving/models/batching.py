"""Dynamic batching: concurrent requests share a batch, and one request's failure never fails another."""

import asyncio
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction

MAX_BATCH = 64  # requests
_FULL_BATCH = 256  # instances; beyond this many, a larger batch only makes each request wait longer

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Predicted(NamedTuple):
    predictions: list[Prediction]
    json: bytes


def answer_together(bundle: Bundle, requests: Sequence[list[Any]]) -> list[Predicted | Exception]:
    """Predict all requests in one batch. If that fails, each half is retried, until only the bad requests fail.

    JSON encoding happens here too, so a NaN counts as a failure of the model and not of the response.
    """
    try:
        predictions = iter(bundle.predict([instance for request in requests for instance in request]))
        parts = [[next(predictions) for _ in request] for request in requests]
        return [Predicted(part, _encode(part).encode()) for part in parts]
    except StopIteration:  # asyncio cannot carry this one to a caller
        error: Exception = RuntimeError("The model gave fewer predictions than it was asked for.")
    except Exception as raised:
        error = raised
    half = len(requests) // 2
    return answer_together(bundle, requests[:half]) + answer_together(bundle, requests[half:]) if half else [error]


class Batcher:
    """Runs one Bundle in one thread. A lone request goes at once, and those that come meanwhile form the next batch.

    `serve.batch` would need one queue for all versions, and hands an error to every caller in the batch.
    """

    def __init__(self, bundle: Bundle, name: str) -> None:
        self.bundle = bundle
        self.thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self.uncounted_batches = 0
        self.busy_seconds = 0.0
        self._waiting: dict[asyncio.Future[Predicted], list[Any]] = {}
        self._running = False

    async def predict(self, instances: list[Any]) -> Predicted:
        future = asyncio.get_running_loop().create_future()
        self._waiting[future] = instances
        if not self._running:
            self._start_batch()
        try:
            return await future  # type: ignore[no-any-return]
        finally:
            self._waiting.pop(future, None)  # nothing is computed for a client that has left

    def _start_batch(self) -> None:
        batch: dict[asyncio.Future[Predicted], list[Any]] = {}
        size = 0
        while self._waiting and len(batch) < MAX_BATCH and size < _FULL_BATCH:
            future = next(iter(self._waiting))
            batch[future] = self._waiting.pop(future)
            size += len(batch[future])
        self._running = bool(batch)
        if batch:
            running = asyncio.get_running_loop().run_in_executor(self.thread, self._run, list(batch.values()))
            running.add_done_callback(partial(self._deliver, list(batch)))

    def _run(self, requests: list[list[Any]]) -> list[Predicted | Exception]:
        began = time.perf_counter()
        try:
            return answer_together(self.bundle, requests)
        except BaseException as error:  # a panic in a Rust tokenizer is no Exception
            return [RuntimeError(type(error).__name__)] * len(requests)
        finally:
            self.busy_seconds += time.perf_counter() - began

    def _deliver(
        self, futures: list[asyncio.Future[Predicted]], ran: asyncio.Future[list[Predicted | Exception]]
    ) -> None:
        self.uncounted_batches += 1
        self._start_batch()
        for future, outcome in zip(futures, ran.result(), strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

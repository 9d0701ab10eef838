"""Dynamic batching: small requests share a batch, a large one is split, and one's failure never fails another."""

import asyncio
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from seqarena.components.base.cancellation import cancel_when
from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction
from seqarena.serving.base.background import lower_priority

MAX_BATCH = 64  # requests
MAX_REPLY_MIB = 512
_SMALL_REQUEST = 8  # instances
_SLICE_SECONDS = 0.025
_SLICE_GROWTH = 4

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Predicted(NamedTuple):
    predictions: list[Prediction]
    json: bytes
    """The items of their JSON array, without its brackets."""
    seconds: float = 0.0
    """What their whole batch took."""


@dataclass
class _Queue:
    """A lone request goes at once, and those that come while it runs form the next batch."""

    thread: ThreadPoolExecutor
    batch_size: int
    waiting: dict[asyncio.Future[Predicted], list[Any]] = field(default_factory=dict)
    running: bool = False


def answer_together(bundle: Bundle, requests: Sequence[list[Any]]) -> list[Predicted | Exception]:
    """Predict all requests in one batch. If that fails, each half is retried, until only the bad requests fail.

    JSON encoding happens here too, so a NaN counts as a failure of the model and not of the response.
    """
    began = time.perf_counter()
    try:
        predictions = iter(bundle.predict([instance for request in requests for instance in request]))
        parts = [[next(predictions) for _ in request] for request in requests]
        encoded = [_encode(part)[1:-1].encode() for part in parts]
        return [Predicted(*pair, time.perf_counter() - began) for pair in zip(parts, encoded, strict=True)]
    except StopIteration:  # asyncio cannot carry this one to a caller
        error: Exception = RuntimeError("The model gave fewer predictions than it was asked for.")
    except Exception as raised:
        error = raised
    half = len(requests) // 2
    return answer_together(bundle, requests[:half]) + answer_together(bundle, requests[half:]) if half else [error]


class Batcher:
    """Runs one Bundle. Small requests are batched, and a large one runs in slices, so that it holds up no small one.

    `serve.batch` would need one queue for all versions, and hands an error to every caller in the batch.
    """

    def __init__(self, bundle: Bundle, name: str) -> None:
        self.bundle = bundle
        self.thread = ThreadPoolExecutor(1, thread_name_prefix=name)
        self.uncounted_batches = 0
        self.busy_seconds = 0.0
        # One long text can take a network many seconds. In a shared thread, slices and batches take turns.
        beside = ThreadPoolExecutor(1, f"{name}-large", lower_priority) if bundle.model.thread_safe else self.thread
        self._small, self._slices = _Queue(self.thread, MAX_BATCH), _Queue(beside, 1)

    async def predict(self, instances: list[Any], *, large_body: bool) -> Predicted:
        """Predict a request's instances. If the caller is cancelled, the work stops."""
        if large_body or len(instances) > _SMALL_REQUEST:
            return await self._predict_in_slices(instances)
        return await self._submit(self._small, instances)

    async def _predict_in_slices(self, instances: list[Any]) -> Predicted:
        """Size each slice by the last one's time. It may take twice as long as the first instance, so batching pays."""
        last = await self._submit(self._slices, instances if self.bundle.model.joint else instances[:1])
        predictions, encoded = list(last.predictions), bytearray(last.json)
        allowed = max(_SLICE_SECONDS, 2 * last.seconds)
        while len(predictions) < len(instances) and len(encoded) <= MAX_REPLY_MIB * 2**20:
            size = max(int(len(last.predictions) * allowed / max(last.seconds, allowed / _SLICE_GROWTH)), 1)
            last = await self._submit(self._slices, instances[len(predictions) : len(predictions) + size])
            predictions += last.predictions
            encoded += b"," + last.json
        if len(encoded) > MAX_REPLY_MIB * 2**20:
            raise InputError(f"The reply is over the limit of {MAX_REPLY_MIB} MiB. Send fewer instances at a time.")
        return Predicted(predictions, bytes(encoded))

    async def _submit(self, queue: _Queue, instances: list[Any]) -> Predicted:
        future: asyncio.Future[Predicted] = asyncio.get_running_loop().create_future()
        queue.waiting[future] = instances
        if not queue.running:
            self._start_batch(queue)
        try:
            return await future
        finally:
            queue.waiting.pop(future, None)

    def _start_batch(self, queue: _Queue) -> None:
        futures = list(islice(queue.waiting, queue.batch_size))
        queue.running = bool(futures)
        if futures:
            requests = [queue.waiting.pop(future) for future in futures]
            running = asyncio.get_running_loop().run_in_executor(queue.thread, self._run, futures, requests)
            running.add_done_callback(partial(self._deliver, queue, futures))

    def _run(self, futures: list[asyncio.Future[Predicted]], requests: list[list[Any]]) -> list[Predicted | Exception]:
        began = time.perf_counter()
        try:
            with cancel_when(lambda: all(future.cancelled() for future in futures)):
                return answer_together(self.bundle, requests)
        except BaseException as error:  # `Cancelled`, or a panic in a Rust tokenizer
            return [RuntimeError(type(error).__name__)] * len(requests)
        finally:
            self.busy_seconds += time.perf_counter() - began

    def _deliver(
        self, queue: _Queue, futures: list[asyncio.Future[Predicted]], ran: asyncio.Future[list[Predicted | Exception]]
    ) -> None:
        self.uncounted_batches += 1
        self._start_batch(queue)
        for future, outcome in zip(futures, ran.result(), strict=True):
            if future.cancelled():
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

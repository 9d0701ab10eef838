"""One model behind the server: concurrent requests share a batch, and never each other's failures."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ray import serve

from seqarena.components.bundle import Bundle
from seqarena.components.task import Prediction
from seqarena.runtime.models import Located

MAX_BATCH = 64  # requests

Answer: TypeAlias = list[Prediction] | Exception


class Served:
    def __init__(self, located: Located) -> None:
        self.version = located.version
        self.bundle = Bundle.load(located.folder)

        # No waiting for company: a lone request goes at once, and those that arrive meanwhile form the next batch.
        @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0)
        async def answer(requests: list[list[Any]]) -> list[Answer]:
            return await asyncio.to_thread(answer_together, self.bundle, requests)

        self._answer: Callable[[list[Any]], Awaitable[Answer]] = answer

    async def predict(self, instances: Sequence[object], parameters: Mapping[str, Any] | None) -> list[Prediction]:
        # Parsed instances carry their parameters, so requests need not agree to share a batch.
        answer = await self._answer(self.bundle.parse(instances, parameters))
        if isinstance(answer, Exception):
            raise answer
        return answer


def answer_together(bundle: Bundle, requests: Sequence[list[Any]]) -> list[Answer]:
    """Each request's predictions from one pass. If that fails, each is tried alone, so that only the culprit fails.

    Errors are returned, because Serve would hand a raised one to every caller in the batch.
    """
    try:
        predictions = iter(bundle.predict([instance for request in requests for instance in request]))
    except Exception as error:
        return [error] if len(requests) == 1 else [answer_together(bundle, [request])[0] for request in requests]
    return [[next(predictions) for _ in request] for request in requests]

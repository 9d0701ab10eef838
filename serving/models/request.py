"""Parse a request's body into a model's instances, off the event loop, and enforce the server's limits."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import Bundle
from seqarena.serving.base.options import SMALL_BODY, Options

T = TypeVar("T")

# Large bodies have a thread of their own, so they hold up no small one, and only one at a time is decoded in memory.
_SMALL_PARSER, _LARGE_PARSER = ThreadPoolExecutor(1, "parse-small"), ThreadPoolExecutor(1, "parse-large")


class _Body(Settings):
    instances: list[Any]
    parameters: dict[str, Any] | None = None


class PredictRequest(NamedTuple):
    """A request that no task has checked yet."""

    instances: list[Any]
    parameters: dict[str, Any] | None
    size: int
    """The size of the body, in bytes."""


async def in_parser_thread(size: int, work: Callable[[], T]) -> T:
    """Do `work` on a body of `size` bytes."""
    return await asyncio.wrap_future((_LARGE_PARSER if size > SMALL_BODY else _SMALL_PARSER).submit(work))


async def instances_in(body: bytes, bundle: Bundle, options: Options) -> list[Any]:
    """The instances that a JSON `body` asks `bundle` to predict."""
    return await in_parser_thread(len(body), lambda: parse(read(body, options), bundle, options))


def decode_json(body: bytes) -> object:
    try:
        return from_json(body, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None


def read(body: bytes, options: Options) -> PredictRequest:
    """Decode a JSON `body`, and check its shape against `options`."""
    document = decode_json(body)
    if not isinstance(document, dict):
        raise InputError('The body must be an object: {"instances": [...]}.')
    asked = _Body.parse(document)
    if not 1 <= len(asked.instances) <= options.max_instances:
        raise InputError(f"A request takes from 1 to {options.max_instances} instances, not {len(asked.instances)}.")
    return PredictRequest(asked.instances, asked.parameters, len(body))


def parse(asked: PredictRequest, bundle: Bundle, options: Options) -> list[Any]:
    """Parse the instances for the task. Each carries its parameters, so requests that differ can share a batch."""
    if asked.size > options.max_text_length:
        for index, instance in enumerate(asked.instances):
            if (length := bundle.task.Request.characters(instance)) > options.max_text_length:
                raise InputError(
                    f"instances[{index}]: It has {length:,} characters, and the limit is {options.max_text_length:,}."
                )
    return bundle.parse(bundle.without_missing(asked.instances), asked.parameters, token_limit=options.max_new_tokens)

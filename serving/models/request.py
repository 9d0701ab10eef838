"""Parse a request's body into a model's instances, and enforce the server's limits."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import Bundle
from seqarena.serving.base.options import Options

T = TypeVar("T")

_LARGE_BODY = 64 * 1024  # for a smaller one, switching threads costs more than the parsing


class _Body(Settings):
    instances: list[Any]
    parameters: dict[str, Any] | None = None


class PredictRequest(NamedTuple):
    """A request that no task has checked yet."""

    instances: list[Any]
    parameters: dict[str, Any] | None
    size: int
    """The size of the body, in bytes."""


async def offload_if_large(size: int, step: Callable[..., T], *arguments: object) -> T:
    """Call `step` with `arguments`, in a thread if the body's `size` would hold up the event loop."""
    return await asyncio.to_thread(step, *arguments) if size > _LARGE_BODY else step(*arguments)


def read(body: bytes, options: Options) -> PredictRequest:
    """Decode a JSON `body`, and check its shape against `options`."""
    try:
        document = from_json(body, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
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

"""Validate lists of raw instances, and predict them in batches."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Prediction

BATCH = 2048
"""The most instances in a batch. A prediction, such as a vector, can be far larger than its instance."""
RAY_BATCH = 256
"""Batches on Ray are smaller, so that a short file for a slow model still keeps every actor busy."""


class Pool(Settings):
    """The Ray cluster to predict on, the maximum number of actors, and each actor's share of a GPU."""

    address: str
    workers: int | None = Field(None, ge=1)
    gpus_per_worker: float = Field(0.0, ge=0, le=1)


def predict_batches(
    bundle: Bundle,
    folder: Path,
    lists: Iterable[list[object]],
    parameters: Mapping[str, Any] | None,
    pool: Pool | None,
) -> Iterator[list[Prediction]]:
    """One prediction for each instance, in order. `bundle` was loaded from `folder`."""
    if bundle.task.predicts_together:
        if pool is not None:
            raise InputError(
                "This model predicts all of a file's instances together. Leave out --address and its flags."
            )
        return map(bundle.predict, _together(bundle, lists, parameters))
    if pool is None:
        return map(bundle.predict, _checked(bundle, lists, parameters, BATCH))
    from seqarena.pipelines.bulk.on_ray import predict_on_ray

    return predict_on_ray(folder, _checked(bundle, lists, parameters, RAY_BATCH), pool)


def _together(
    bundle: Bundle, lists: Iterable[list[object]], parameters: Mapping[str, Any] | None
) -> Iterator[list[Any]]:
    """Batches of parsed instances, from all the `lists` as one request."""
    checked = bundle.check([], parameters)
    for instances in lists:
        checked += bundle.check(instances, parameters, start=len(checked))
    parsed = bundle.resolve(checked, extend=True)
    return (parsed[start : start + BATCH] for start in range(0, len(parsed), BATCH))


def _checked(
    bundle: Bundle, lists: Iterable[list[object]], parameters: Mapping[str, Any] | None, size: int
) -> Iterator[list[Any]]:
    """Batches of at most `size` parsed instances with their `parameters`. Errors number instances across all lists.

    A list is checked before any of it is passed on, so a small file with a fault gives no prediction at all.
    """
    bundle.parse([], parameters)
    size = min(size, bundle.task.batch_limit())
    count, waiting = 0, []
    for instances in lists:
        parsed = bundle.resolve(bundle.check(instances, parameters, start=count))
        count += len(parsed)
        # Only single documents are held back to fill a batch: a few long series may be all that memory should hold.
        waiting += parsed
        if len(parsed) > 1 or len(waiting) >= size or not bundle.task.layout.by_row:
            yield from (waiting[start : start + size] for start in range(0, len(waiting), size))
            waiting = []
    if waiting:
        yield waiting

"""A fixed sample of a sequence."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def evenly_spaced(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, evenly spaced and in order."""
    count = min(max(count, 1), len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]

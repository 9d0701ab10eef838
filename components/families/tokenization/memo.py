"""A small LRU cache with explicit keys, so that a reused process does not recompute a vocabulary in every trial."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class KeyedCache(Generic[T]):
    """Keeps the `size` values last asked for. Unlike `functools.lru_cache`, it holds no corpus alive as a key."""

    def __init__(self, size: int = 4) -> None:
        self.size = size
        self.values: dict[Hashable, T] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.values.pop(key) if key in self.values else make()
        self.values[key] = value
        if len(self.values) > self.size:
            del self.values[next(iter(self.values))]
        return value

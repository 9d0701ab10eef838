"""The chunk size for large files, and splitting a stream into chunks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from seqarena.components.data.files.compression import opened

LARGE_BYTES = 2**24
"""A file of at most this size, once decompressed, is read whole."""
CHUNK_BYTES = 2**20


def blocks(path: Path) -> Iterator[bytes]:
    with opened(path) as (stream, _):
        yield from iter(partial(stream.read, CHUNK_BYTES), b"")


def in_chunks(
    items: Iterable[tuple[int, Any]], size: Callable[[Any], int], may_end: Callable[[Any], bool]
) -> Iterator[list[tuple[int, Any]]]:
    """Group numbered items into chunk-sized lists. The remainder joins the last list, so a footer is never split."""
    done: list[tuple[int, Any]] = []
    part: list[tuple[int, Any]] = []
    held = 0
    for item in items:
        part.append(item)
        if (held := held + size(item[1])) >= CHUNK_BYTES and may_end(item[1]):
            if done:
                yield done
            done, part, held = part, [], 0
    if done or part:
        yield done + part

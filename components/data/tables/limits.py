"""Limits on input size, far above real use, that turn a mistake into a quick error."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from seqarena.components.base.errors import InputError

MAX_FIELD_CHARACTERS = 10_000_000
MAX_ROWS = 50_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_JSON_DEPTH = 64

LARGE_BYTES = 2**24
"""Where a file may be read in chunks, one of at most this size, once decompressed, is still a single chunk."""
CHUNK_BYTES = 2**20

_SIZE_VARIABLE = "SEQARENA_MAX_FILE_MB"
_DEFAULT_MEGABYTES = 1024
_lifted = ContextVar("lifted", default=False)


def max_bytes() -> int:
    """The size limit of one input, on disk or decompressed."""
    if _lifted.get():
        return sys.maxsize
    setting = os.environ.get(_SIZE_VARIABLE, str(_DEFAULT_MEGABYTES))
    if not setting.isdecimal():
        raise InputError(f"{_SIZE_VARIABLE} must be a whole number of megabytes, not '{setting}'.")
    return int(setting) * 2**20


@contextmanager
def no_size_limit(streamed: bool = True) -> Iterator[None]:
    """Lift the size limit if `streamed`, to find and copy data that will be read in chunks."""
    token = _lifted.set(streamed)
    try:
        yield
    finally:
        _lifted.reset(token)


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn `MemoryError` into `InputError`. A file within the limits may still be too large for a small machine."""
    try:
        yield
    except MemoryError:
        raise InputError("There is too little memory to read the data whole. Give a part of it.") from None


def check_size(size: int, name: str) -> None:
    if size > (limit := max_bytes()):
        raise InputError(f"{name} is over the limit of {limit // 2**20} MB. Set {_SIZE_VARIABLE} to raise it.")


def check_shape(rows: int, columns: int, cells: int = 0) -> None:
    """Refuse too many rows, columns or cells. `cells` gives the count when a cell can hold several values."""
    for count, limit, noun in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (max(cells, rows * columns), MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"The table is over the limit of {limit:,} {noun}.")

"""Parquet. Its library is imported only when such a file turns up."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.streams.compression import opened
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables import limits
from seqarena.components.data.tables.table import Table

SIGNATURE = b"PAR1"

_ROWS = 256  # at a time: a value that repeats is stored once, so a row's size shows only when it is read


def read_parquet(path: Path, is_divided: bool) -> Iterator[Table]:
    """Yield the file's rows in chunks, or else as one table."""
    with _parquet_file(path) as file:
        first = 1
        for rows in _chunks(file) if is_divided else [_whole(file)]:
            yield typed_table(rows.to_pandas(), np.arange(first, first + len(rows)))
            first += len(rows)


def expanded_size(path: Path, enough: int) -> int:
    """The size of the rows, counted no further than just past `enough`.

    Parquet stores a repeated value once, so a small file can hold any amount of data.
    """
    with _parquet_file(path) as file:
        facts = file.metadata
    groups, leaves = range(facts.num_row_groups), [facts.schema.column(leaf) for leaf in range(facts.num_columns)]
    stored = sum(facts.row_group(group).total_byte_size for group in groups)
    texts, size = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"], 0
    with _parquet_file(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(columns=texts) if texts and stored <= enough else ():
            for cells in _dictionaries(batch.columns):
                size += pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
            if size > enough:
                break
    return int(max(stored, size))


def _whole(file: Any) -> pa.Table:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    values = sum(group.column(leaf).num_values for group in groups for leaf in range(group.num_columns))
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns, values)
    return file.read()


def _chunks(file: Any) -> Iterator[pa.Table]:
    batches, size = [], 0
    for batch in file.iter_batches(_ROWS, use_threads=False):
        batches.append(batch)
        if (size := size + batch.nbytes) >= limits.CHUNK_BYTES:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


def _dictionaries(arrays: list[Any]) -> Iterator[Any]:
    """The dictionary-encoded arrays within lists and objects."""
    for array in arrays:
        if hasattr(array, "dictionary"):
            yield array
        elif hasattr(array, "values"):
            yield from _dictionaries([array.values])
        elif hasattr(array, "field"):
            yield from _dictionaries(array.flatten())


@contextmanager
def _parquet_file(path: Path, **options: Any) -> Iterator[Any]:
    import pyarrow.parquet as pq

    with opened(path) as (stream, _):
        # Parquet is read out of order, which a decompressing stream does slowly.
        source = path if isinstance(stream, BufferedReader) else pa.BufferReader(stream.read())
    try:
        with pq.ParquetFile(source, pre_buffer=False, buffer_size=limits.CHUNK_BYTES, **options) as file:
            yield file
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"The Parquet file is damaged or cut short: {cause}") from None

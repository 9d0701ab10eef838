"""A large Parquet file, a few rows at a time. Its library is imported only when such a file turns up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from seqarena.components.data.files.binary import PARQUET, damaged_parquet
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.large.parts import CHUNK_BYTES, in_chunks
from seqarena.components.data.tables.table import Table

_ROWS = 256  # at a time: a value that repeats is stored once, so a row's size shows only when it is read


def unpacked_size(path: Path) -> int:
    """The file's estimated size once decompressed, or 0 if it is inside an archive and cannot be read in chunks."""
    with path.open("rb") as raw:
        if raw.read(len(PARQUET)) != PARQUET:
            return 0
    with _opened(path) as file:
        size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
        first = next(file.iter_batches(_ROWS, use_threads=False), None)
        return int(max(size, file.metadata.num_rows * first.nbytes // len(first))) if first else 0


def read_tables(path: Path) -> Iterator[Table]:
    import pyarrow as pa

    with _opened(path) as file:
        first, batches = 1, enumerate(file.iter_batches(_ROWS, use_threads=False))
        for part in in_chunks(batches, lambda batch: batch.nbytes, bool):
            frame = pa.Table.from_batches([batch for _, batch in part]).to_pandas()
            yield typed_table(frame, np.arange(first, first + len(frame)))
            first += len(frame)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=CHUNK_BYTES) as file:
            yield file
    except (pa.ArrowException, OSError, LookupError) as error:
        raise damaged_parquet(error) from None

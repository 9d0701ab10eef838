"""Divide data that does not fit in memory into a sample that does, and shards of all the rest."""

import hashlib
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core import catalog
from seqarena.components.core.layout import Layout, Streaming
from seqarena.components.data.tables.dataset import Dataset
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.reading.reader import read_chunks
from seqarena.components.splitting.corpus.overlap import unseen_text
from seqarena.components.splitting.hashing import places
from seqarena.components.splitting.overlap import row_groups, unseen_rows
from seqarena.pipelines.experiment.config import Data
from seqarena.pipelines.experiment.project import STREAMED, Streamed
from seqarena.pipelines.experiment.tables import frame_of

_RANK = "rank"
_BUCKETS = 128  # each is an open file, and one at a time is sorted in memory
_HELD_BYTES = 32 * 2**20
_COMPARED_BYTES = 4 * 2**20  # at least; and as much as the sample, which each batch is compared with
_SHARD_BYTES = 2 * 2**20
_TEXTS_OF_A_LABEL = 10  # so that the split is all but sure to leave one in training
_WARNINGS = 10


def shard(
    source: Path,
    data: Data,
    task: str,
    folder: Path,
    held_out: Callable[[Dataset], Mapping[str, Dataset]] = lambda _: {},
) -> Dataset:
    """Return the sample, and write the shards and their record to `folder`.

    No shard keeps a near copy of the sample, or of the files that `held_out` reads in the way of the sample.
    """
    streaming = (layout := catalog.layout(task)).streaming
    assert streaming
    assert data.stream
    folder.mkdir(parents=True, exist_ok=True)
    summary, writer, dropped = _ChunkSummary(), _ShardWriter(folder, data.stream), 0
    frames = map(summary.count, read_chunks(source, data, task, summary.diagnostics))
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        rest = _Spool(Path(scratch))
        if streaming.is_corpus:
            table, cutoff = _keep_the_end(map(_table, frames), data.stream, rest), None
        else:
            buckets = _by_rank(frames, streaming, Path(scratch))
            table, cutoff = _keep_the_lowest(buckets, data.stream, layout, streaming.label_column, rest)
        sample = summary.dataset(frame_of(table))
        # Any row of the sample may be held out. Its copies have mostly joined it, but not the copies of those copies.
        seen = [dataset.frame for dataset in (sample, *held_out(sample).values())]
        for batch in _rebatched(rest.tables(), max(_COMPARED_BYTES, table.nbytes)):
            rows = frame_of(batch)
            if streaming.is_corpus:
                kept = unseen_text(rows, seen, keep_frequent=True)
            else:
                kept = unseen_rows(layout, rows, seen)
            dropped += len(batch) - len(kept)
            writer.add(pa.Table.from_pandas(kept, batch.schema, preserve_index=False).replace_schema_metadata())
    writer.flush()
    record = Streamed(sampled=len(table), rows=writer.rows, cutoff=cutoff, digest=writer.digest.hexdigest())
    (folder / STREAMED).write_text(record.model_dump_json(), encoding="utf-8")
    note = f"Dropped {counted(dropped, 'streamed row')} with a duplicate or near copy in the sample or a held-out file."
    return replace(sample, notes=[*sample.notes, record.sentence, *([note] if dropped else [])])


def _table(frame: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()


class _ChunkSummary:
    """Accumulates the chunks' row counts, notes and warnings, as the reader would report them for the whole file."""

    def __init__(self) -> None:
        self.diagnostics, self._rows = Diagnostics(), 0
        self._first: Dataset | None = None
        self._warnings: dict[str, None] = {}

    def count(self, chunk: Dataset) -> pd.DataFrame:
        self._first, self._rows = self._first or chunk, self._rows + chunk.rows
        self._warnings |= dict.fromkeys(chunk.warnings)
        return chunk.frame

    def dataset(self, sample: pd.DataFrame) -> Dataset:
        assert self._first
        warnings = [*self.diagnostics.warnings, *self._warnings]
        more = [f"There are {len(warnings) - _WARNINGS:,} more such warnings."] * (len(warnings) > _WARNINGS)
        notes = [*dict.fromkeys([*self.diagnostics.notes, *self._first.notes])]
        return replace(self._first, frame=sample, rows=self._rows, notes=notes, warnings=warnings[:_WARNINGS] + more)


class _Spool:
    """The rows outside the sample, on disk until the sample is complete."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, list[Path]()

    def add(self, table: pa.Table) -> None:
        if len(table):
            self._files.append(self._folder / f"rest-{len(self._files)}")
            pq.write_table(table, self._files[-1])

    def tables(self) -> Iterator[pa.Table]:
        """Yield the tables in order, deleting each file once it has been read."""
        for file in self._files:
            yield pq.read_table(file)
            file.unlink()


class _ShardWriter:
    """Writes shards that are small enough to tokenise between two steps, and to hold in memory beside the sample."""

    def __init__(self, folder: Path, most_rows: int) -> None:
        self.folder, self.most_rows = folder, most_rows
        self.rows, self.digest, self._written = 0, hashlib.sha256(), 0
        self._held: list[pa.Table] = []

    def add(self, table: pa.Table) -> None:
        step = min(max(len(table) * _SHARD_BYTES // max(table.nbytes, 1), 1), self.most_rows)
        for start in range(0, len(table), step):
            self._held.append(table.slice(start, step))
            size, rows = sum(part.nbytes for part in self._held), sum(map(len, self._held))
            if 2 * size > _SHARD_BYTES or 2 * rows >= self.most_rows:
                self.flush()

    def flush(self) -> None:
        if self._held:
            table = pa.concat_tables(self._held)
            pq.write_table(table, self.folder / f"{self._written:07d}.parquet")
            self.digest.update(repr(table.drop_columns("line").to_pydict()).encode())
            self.rows, self._written, self._held = self.rows + len(table), self._written + 1, []


def _keep_the_end(tables: Iterable[pa.Table], count: int, rest: _Spool) -> pa.Table:
    """Keep the last `count` rows as the sample, since a running text's held-out parts are its last rows."""
    last: deque[pa.Table] = deque()
    for table in filter(len, tables):
        last.append(table)
        while sum(map(len, last)) - len(last[0]) >= count:
            rest.add(last.popleft())
    if not last:
        raise InputError("The data has no text.")
    end = pa.concat_tables(last)
    rest.add(end.slice(0, surplus := max(len(end) - count, 0)))
    return end.slice(surplus)


def _keep_the_lowest(
    buckets: Iterable[pa.Table], count: int, layout: Layout, label_column: str | None, rest: _Spool
) -> tuple[pa.Table, float]:
    """About `count` rows, in the groups of near copies that have the lowest ranks; and the highest such rank.

    A rare label keeps some groups of higher rank too.
    """
    sample, cutoff = list[pa.Table](), 1.0
    for batch in _rebatched(buckets, _COMPARED_BYTES, count):
        rows = pa.concat_tables([*sample, batch])
        (group,) = row_groups(layout, frame := frame_of(rows))
        rank = pd.Series(rows[_RANK].to_numpy()).groupby(group).transform("min").to_numpy()
        if len(rows) >= count:
            cutoff = min(cutoff, float(np.partition(rank, count - 1)[count - 1]))
        kept = rank <= cutoff
        if label_column:
            kept |= np.isin(rank, _lowest_of_each_label(frame[label_column], rank, count))
        sample = [rows.filter(kept)]
        rest.add(rows.filter(~kept).drop_columns(_RANK))
    if not sample:
        raise InputError("The data has no rows.")
    return sample[0].drop_columns(_RANK).sort_by("line"), cutoff


def _lowest_of_each_label(column: pd.Series, rank: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The ranks of a few texts for each label or tag. A model cannot learn one that its sample lacks."""
    labels = pd.DataFrame({"label": column, _RANK: rank}).explode("label").drop_duplicates()
    if labels["label"].nunique() > count:
        raise InputError(
            f"The data has more labels than the {count:,} rows that --stream holds in memory. Raise --stream, "
            "or if that is the wrong column, name the right one with --target."
        )
    return np.asarray(labels.sort_values(_RANK).groupby("label").head(_TEXTS_OF_A_LABEL)[_RANK], dtype=np.float64)


def _by_rank(frames: Iterable[pd.DataFrame], streaming: Streaming, scratch: Path) -> Iterator[pa.Table]:
    """An external sort by a hash, which shuffles: a file that is sorted by label must not be learnt in that order."""

    def ranked(frame: pd.DataFrame) -> pa.Table:
        # Duplicates share a rank. The prefix makes the hash independent of the split's.
        return _table(frame.assign(**{_RANK: places([f"sample {text}" for text in streaming.texts(frame)])}))

    with ExitStack() as stack:
        files: dict[int, pq.ParquetWriter] = {}
        for table in _rebatched(map(ranked, filter(len, frames)), _HELD_BYTES):
            buckets = (table[_RANK].to_numpy() * _BUCKETS).astype(int)
            for bucket in np.unique(buckets).tolist():
                if bucket not in files:
                    files[bucket] = stack.enter_context(pq.ParquetWriter(scratch / str(bucket), table.schema))
                files[bucket].write_table(table.take(np.flatnonzero(buckets == bucket)))
    for bucket in sorted(files):
        yield pq.read_table(scratch / str(bucket)).sort_by(_RANK)
        (scratch / str(bucket)).unlink()


def _rebatched(tables: Iterable[pa.Table], size: int, rows: int = 0) -> Iterator[pa.Table]:
    """The tables, joined until each has `size` bytes and `rows` rows."""
    held: list[pa.Table] = []
    for table in chain(tables, [None]):
        held += [] if table is None else [table]
        if held and (table is None or (sum(part.nbytes for part in held) > size and sum(map(len, held)) >= rows)):
            yield pa.concat_tables(held).combine_chunks()
            held = []

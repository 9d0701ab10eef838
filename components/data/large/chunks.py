"""Read a source of any size as chunks of training rows, each of which can become a small `Dataset`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from seqarena.components.data.files import formats
from seqarena.components.data.large.file import LargeFile
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.reading import reader


@dataclass(frozen=True)
class Chunk:
    """Some rows of a file, with the task and options that another process needs to read them like the rest."""

    table: Table
    task: str
    options: ReadOptions

    def dataset(self) -> Dataset:
        """The rows as the canonical table of their task."""
        return reader.read_tabulated(lambda *_: self.table, None, self.options, self.task, None)


def read_chunks(source: Path, options: ReadOptions, task: str, diagnostics: Diagnostics) -> Iterator[Chunk]:
    """Yield the training rows in order, with the roles inferred from the first chunk. A small source is one chunk.

    A chunk may end within a series. `diagnostics` is filled as the chunks are consumed.
    """
    file = LargeFile.open(source, options)
    tables = file.tables(task, diagnostics) if file else [formats.read_table(source, options, task, diagnostics)]
    for place, table in enumerate(tables):
        if place == 0 and table.task is None:
            options = options.model_copy(update=Chunk(table, task, options).dataset().roles.model_dump())
        yield Chunk(table, task, options)

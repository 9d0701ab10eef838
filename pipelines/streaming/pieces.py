"""A source of any size as a sequence of small datasets."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.columns.labels import relabelled, settle_labels
from seqarena.components.data.files.lines import parallel_table
from seqarena.components.data.large.chunks import Chunk, read_chunks
from seqarena.components.data.large.file import LargeFile
from seqarena.components.data.large.text import LargeText
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.parallel import parallel_files
from seqarena.components.data.tables.dataset import CORPUS_TASKS, Dataset, ReadOptions
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.reading.reader import read_dataset

_PAIRS_AT_ONCE = 20_000


def read_pieces(source: Path, options: ReadOptions, task: str, diagnostics: Diagnostics) -> Iterator[Dataset]:
    """Read the source as small datasets, in order, each with the column roles found in the first.

    Labelled text is read twice, because what a label means depends on all the others and on how common they are.
    """
    if catalog.layout(task) != "classify":
        return _pieces(source, options, task, diagnostics)
    written = Counter(
        label for piece in _pieces(source, options, task, Diagnostics()) for label in piece.frame["label"]
    )
    classes = settle_labels(task, written, options.missing, (), diagnostics)
    return (relabelled(piece, classes) for piece in _pieces(source, options, task, diagnostics))


def _pieces(source: Path, options: ReadOptions, task: str, diagnostics: Diagnostics) -> Iterator[Dataset]:
    if pair := parallel_files(source):
        yield from _parallel_pieces(source, pair, options, task)
        return
    files = files_in(source) if source.is_dir() else [source]
    if task not in CORPUS_TASKS and source.is_dir() and all(file.suffix == ".txt" for file in files):
        files = [source]  # the labels may be folder or file names, so the folder is read as a whole
    for file in files:
        for chunk in read_chunks(file, options, task, diagnostics):
            yield (piece := chunk.dataset())
            options = options.model_copy(update=piece.roles.model_dump())


def _parallel_pieces(source: Path, pair: list[Path], options: ReadOptions, task: str) -> Iterator[Dataset]:
    if not any(LargeFile.open(file, options) for file in pair):
        yield read_dataset(source, options, task)
        return
    pairs, done = zip_longest(*(LargeText.open(file, options.encoding, aligned=True).each_line() for file in pair)), 0
    while part := list(islice(pairs, _PAIRS_AT_ONCE)):
        if None in part[-1]:
            raise InputError(f"{pair[0].name} and {pair[1].name} do not have the same number of lines.")
        table = parallel_table(["".join(side) for side in zip(*part, strict=True)], [file.name for file in pair])
        yield Chunk(replace(table, lines=table.lines + done), task, options).dataset()
        done += len(part)

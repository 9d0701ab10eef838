"""The instances of a file, as the reader would give them, in lists of a bounded size."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.data.files import formats
from seqarena.components.data.files.annotations import plain_record
from seqarena.components.data.large.file import LargeFile
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.parallel import parallel_files
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.data.tables.table import Diagnostics
from seqarena.components.reading import inputs, reader
from seqarena.components.reading.unused_options import refuse_unused, without_unused
from seqarena.pipelines.bulk.series import whole_series


def read_instances(location: str, task: str, trained: Roles, options: ReadOptions) -> Iterator[list[object]]:
    with parse_source(location).readable() as path:
        refuse_unused(options, task, [path], predicting=True)
        yield from _of_path(path, catalog.layout(task), trained, options)


def _of_path(path: Path, task: str, trained: Roles, options: ReadOptions) -> Iterator[list[object]]:
    if path.is_dir() and task != "forecast" and not parallel_files(path):
        if not (files := files_in(path)):
            raise InputError(f"The folder {path.name} is empty.")
        for member in files:
            if formats.is_document(member):
                yield [formats.read_document(member, options, diagnostics := Diagnostics())]
                Diagnostics(warnings=diagnostics.warnings).tell()
            else:
                yield from _of_path(member, task, trained, without_unused(options, task, [member], predicting=True))
        return
    lists = None
    if file := LargeFile.open(path, options):
        lists = whole_series(file, trained) if task == "forecast" else _texts(file, task, trained)
    yield from lists or [reader.read_instances(path, task, trained, options)]


def _texts(file: LargeFile, task: str, trained: Roles) -> Iterator[list[object]]:
    expected = [name for name in (trained.text_column, trained.text_pair_column, trained.target) if name]
    if file.head.is_json:
        if _are_instances((plain_record(record) for found, _ in file.records() for record in found), task):
            return (list(map(plain_record, found)) for found, _ in file.records())
    elif inputs.is_plain_text(file.head, task, expected, file.options):
        return (list(text.removesuffix("\n").split("\n")) for text, _ in file.text.lines())
    return _rows(file, task, trained, expected)


def _are_instances(records: Iterable[object], task: str) -> bool:
    """Whether the JSON Lines records are already request instances, rather than the rows of a table."""
    as_asked = True
    for record in records:
        if not isinstance(record, dict):
            return True
        as_asked = as_asked and inputs.is_instance(record, task)
    return as_asked


def _rows(file: LargeFile, task: str, trained: Roles, expected: list[str]) -> Iterator[list[object]]:
    given, diagnostics = file.options, Diagnostics()
    for place, table in enumerate(file.tables(task, diagnostics, expected)):
        yield inputs.table_texts(table, task, trained, given)
        if place == 0 and len(table.columns) > 1 and table.task is None and task != "answer":
            # The columns could be guessed differently in a later chunk, so the first chunk's guess is kept.
            text, pair = inputs.input_columns(table, task, inputs.applicable(trained, given, table.columns))
            given = given.model_copy(update={"text_column": text, "text_pair_column": pair})
    diagnostics.tell()

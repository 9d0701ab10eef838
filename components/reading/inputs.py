"""Read the instances to predict. Unlike training data they need no target, and none may be dropped or merged."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.layout import Layout
from seqarena.components.core.row_requests import Identified
from seqarena.components.data.columns.texts import refuse_second_text
from seqarena.components.data.files import sources
from seqarena.components.data.files.annotations import plain_record
from seqarena.components.data.files.file import DataFile
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.sources.source import parallel_files, parse_source
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.data.tables.limits import within_memory
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.reading.layouts.conversations import as_texts
from seqarena.components.reading.row_columns import RowColumns, under_model
from seqarena.components.reading.unused_options import refuse_unused, without_unused

_Chunks = Iterator[list[object]]


@within_memory()
def read_instances(source: Path, task: str, trained: Roles, options: ReadOptions) -> list[object]:
    """A raw instance for each input of a source, in order.

    Args:
        source: A file, a folder or a pair of parallel texts, within the size limit.
        task: The model's task.
        trained: The roles that the model was trained with.
        options: What the user gave.
    """
    return [instance for chunk in _of_source(source, task, trained, options, chunked=False) for instance in chunk]


def instance_chunks(location: str, task: str, trained: Roles, options: ReadOptions) -> _Chunks:
    """As `read_instances`, for DATA of any kind and size, in lists of a bounded size."""
    with parse_source(location).readable() as source:
        yield from _of_source(source, task, trained, options, chunked=True)


def frame_instances(frame: pd.DataFrame, task: str, trained: Roles, options: ReadOptions | None = None) -> list[object]:
    """As `read_instances`, for a DataFrame."""
    if len(frame) == 0:
        return []
    table, options, diagnostics = typed_table(frame), options or ReadOptions(), Diagnostics()
    refuse_unused(options, task, [Format.FRAME], predicting=True)
    (instances,) = _of_tables([table], catalog.layout(task), trained, options, diagnostics)
    diagnostics.emit()
    return instances


def _of_source(source: Path, task: str, trained: Roles, options: ReadOptions, *, chunked: bool) -> _Chunks:
    refuse_unused(options, task, [source], predicting=True)
    diagnostics = Diagnostics()
    layout, is_pair = catalog.layout(task), bool(parallel_files(source))
    if is_pair and Format.PARALLEL not in layout.formats:
        raise InputError(f"SOURCE,TARGET is parallel text, which the task {task} does not read. Give one file.")
    if is_pair or (source.is_dir() and not layout.by_row):
        tables = sources.read_tables(source, options, layout.formats, diagnostics, chunked=chunked and is_pair)
        yield from _of_tables(tables, layout, trained, options, diagnostics)
    elif source.is_dir():
        for file in sources.folder_files(source, chunked=chunked):
            if layout.takes_plain_text and sources.is_document(file):
                yield [sources.read_document(file, options, messages := Diagnostics())]
                diagnostics.include(messages)
            else:
                own = without_unused(options, task, [file], predicting=True)
                yield from _of_file(DataFile.open(file, own, diagnostics, chunked=chunked), task, trained, diagnostics)
    else:
        yield from _of_file(DataFile.open(source, options, diagnostics, chunked=chunked), task, trained, diagnostics)
    diagnostics.emit()


def _of_file(file: DataFile, task: str, trained: Roles, diagnostics: Diagnostics) -> _Chunks:
    layout, options = catalog.layout(task), file.options
    expected = [name for name in (trained.text_column, trained.text_pair_column, trained.target) if name]
    if file.is_json:
        names_an_id = layout.has_row_columns and options.id not in (None, "id")
        if not names_an_id and layout.are_instances(plain_record(one) for found, _ in file.records() for one in found):
            if not layout.by_row:  # such instances have no columns for an option to name
                refuse_unused(options, task, [Format.INSTANCES], predicting=True)
            options = options.remembering(trained)
            return (layout.from_records(list(map(plain_record, found)), options) for found, _ in file.records())
    elif _is_plain_text(file, layout, expected):
        return (list(lines.split()) for lines in file.lines())
    if file.is_divided and not layout.by_row:
        if (groups := layout.grouped_instances(file, trained, diagnostics)) is not None:
            return groups
        file = DataFile.open(file.path, options, Diagnostics())
    tables = file.tables(layout.formats, diagnostics, _with_parts(expected) if layout.by_row else None)
    return _of_tables(tables, layout, trained, options, diagnostics)


def _is_plain_text(file: DataFile, layout: Layout, expected: list[str]) -> bool:
    if not layout.takes_plain_text or file.options.text_column or file.has_columns(_with_parts(expected[:1])):
        return False
    # Only a file that is plainly CoNLL is read so, since any short lines could pass for it.
    return Format.CONLL not in layout.formats or file.format(None, predicting=True) is not Format.CONLL


def _with_parts(names: list[str]) -> list[str]:
    """`names`, and the columns that any of them lists between commas."""
    return list(dict.fromkeys([*names, *(part for name in names for part in name.split(","))]))


def _of_tables(
    tables: Iterable[Table], layout: Layout, trained: Roles, given: ReadOptions, diagnostics: Diagnostics
) -> _Chunks:
    options, columns = None, None
    for table in filter(len, tables) if layout.by_row else tables:
        table = as_texts(table, diagnostics) if layout.flattens_messages else table
        if options is None:  # a later chunk could be guessed differently, so the first one's roles are kept
            if "text_pair_column" in layout.options:
                refuse_second_text(trained, given, table.columns)
            options = ReadOptions() if table.format else under_model(layout, given, trained, table.columns)
            view = table
            if columns := RowColumns.find(layout, table, options):
                view, options = columns.view(table, options)
            roles = layout.input_roles(view, options, trained, diagnostics)
            options = options.model_copy(update=roles.model_dump(exclude_unset=True))
        instances = layout.instances(*(columns.view(table, options) if columns else (table, options)), diagnostics)
        ids = columns.ids(table) if columns else None
        yield instances if ids is None else list(map(Identified, instances, ids))

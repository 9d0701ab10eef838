"""Read a file or a DataFrame as the `Dataset` of a task. Every command and the Python API come through here.

path --data/files--> Table --the task's Layout--> Dataset
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.layout import Suitability
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import refuse_second_text
from seqarena.components.data.files import sources
from seqarena.components.data.files.annotations import accepted_rows
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.tables.limits import within_memory
from seqarena.components.data.tables.table import Diagnostics, Format, Table, Wanted
from seqarena.components.reading.guessing import (
    guess_prose_task,
    guess_tasks,
    naming_the_guess,
    tasks_reading,
    unrecognized,
)
from seqarena.components.reading.layouts.conversations import as_texts
from seqarena.components.reading.row_columns import RowColumns, under_model
from seqarena.components.reading.unused_options import refuse_unused

_EXCLUSIVE_FORMATS = {Format.PARALLEL: "Parallel text", Format.SQUAD: "SQuAD's format"}
"""The formats that only the tasks which list them can read, with their names for a message."""


@within_memory()
def read_dataset(
    source: Path,
    options: ReadOptions,
    task: str | None = None,
    trained: Roles | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Dataset:
    """Read a source whole, as the canonical table of its task.

    Args:
        source: A file, a folder or a pair of parallel texts.
        options: What the user gave.
        task: Guessed if None.
        trained: A model's roles. They fill in those that `options` leaves unset, wherever the file has such columns.
        spec: A model's spec. Labels are spelled as they are there.
    """
    if task and trained:  # an experiment's options are for all its files, and are checked against them together
        refuse_unused(options, task, [source])
    return _read_whole(source, options, task, trained, spec)


def read_frame(
    frame: pd.DataFrame,
    options: ReadOptions,
    task: str | None = None,
    trained: Roles | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Dataset:
    """As `read_dataset`, for a DataFrame. Line numbers count its rows from 1."""
    if task:
        refuse_unused(options, task, [Format.FRAME])
    return _read_whole(typed_table(frame), options, task, trained, spec)


def read_table(source: Path | Table, options: ReadOptions, task: str, trained: Roles | None = None) -> Dataset:
    """As `read_dataset`, for a table that may be only a part of its file. Its labels stay as they are written."""
    layout, diagnostics = catalog.layout(task), Diagnostics()
    table = _table(source, options, layout.formats, diagnostics)
    if trained:
        if "text_pair_column" in layout.options:
            refuse_second_text(trained, options, table.columns)
        if options.time and layout.has_row_columns:
            raise InputError("--time is for splitting, and this data is scored whole. Leave it out.")
        options = under_model(layout, options, trained, table.columns)
    table = _usable_rows(table, options, diagnostics)
    return _build(task, table, ColumnProfile(table), options, diagnostics, splits=trained is None)


def read_chunks(source: Path, options: ReadOptions, task: str, diagnostics: Diagnostics) -> Iterator[Dataset]:
    """As `read_dataset`, for a source of any size: small datasets in order, all with the roles found in the first.

    What concerns the whole source goes to `diagnostics`, as the chunks are consumed.
    """
    layout = catalog.layout(task)

    def one_pass(messages: Diagnostics) -> Iterator[Dataset]:
        settled = options
        for table in sources.read_tables(source, options, layout.formats, messages, chunked=True):
            yield (chunk := read_table(table, settled, task))
            settled = settled.model_copy(update=chunk.roles.model_dump())

    return layout.normalize_chunks(one_pass, options, diagnostics)


def warn_of(dataset: Dataset) -> None:
    """Raise what was set aside or repaired as Python warnings, and log what was guessed."""
    Diagnostics(dataset.notes, dataset.warnings).emit()


def _read_whole(
    source: Path | Table, options: ReadOptions, task: str | None, trained: Roles | None, spec: Mapping[str, Any] | None
) -> Dataset:
    dataset = read_table(source, options, task, trained) if task else _read_guessing(source, options)
    pa.default_memory_pool().release_unused()  # Arrow would keep the memory of the file's cells for itself
    with naming_the_guess(None if task else dataset.task):
        return catalog.layout(dataset.task).normalize_labels(dataset, spec or {}, guessed=task is None)


def _table(source: Path | Table, options: ReadOptions, wanted: Wanted, diagnostics: Diagnostics) -> Table:
    return source if isinstance(source, Table) else sources.read_table(source, options, wanted, diagnostics)


def _read_guessing(source: Path | Table, options: ReadOptions) -> Dataset:
    """Read as the surest task. If it refuses the data or fits it poorly, read as a task that claims it otherwise."""
    diagnostics, fallback, has_prose = Diagnostics(), None, False
    try:
        table = _usable_rows(_table(source, options, None, diagnostics), options, diagnostics)
        profile = ColumnProfile(table)
        has_prose = not table.format and bool(profile.of_kind("prose"))
        task, fallback = guess_tasks(table, profile, options)
        if task is None:
            raise unrecognized(table)
        with naming_the_guess(task):
            dataset = _build(task, table, profile, options, diagnostics)
    except InputError as refusal:
        if (other := guess_prose_task(source, options) or fallback) is None:
            if has_prose and "--task" not in str(refusal):
                raise InputError(f"{refusal} For text that is not to be classified, give --task.") from None
            raise
        with naming_the_guess(other):
            dataset = read_table(source, options, other)
    else:
        fit = Suitability.CERTAIN if table.format else catalog.layout(task).suitability(dataset)
        other = (guess_prose_task(source, options) if fit is Suitability.DOUBTFUL_TABLE else None) or fallback
        if other and fit is Suitability.PLAUSIBLE:
            dataset.warnings.append(f"The columns suit the task {other} too. If that was meant, give --task {other}.")
        elif other and fit is not Suitability.CERTAIN:
            dataset = read_table(source, options, other)
    return replace(dataset, notes=[f"Took the task to be {dataset.task}; --task changes that.", *dataset.notes])


def _usable_rows(table: Table, options: ReadOptions, diagnostics: Diagnostics) -> Table:
    table = accepted_rows(table, options, diagnostics)
    if len(table) == 0 or not table.columns:
        raise InputError("The data has no rows.")
    return table


def _build(
    task: str,
    table: Table,
    profile: ColumnProfile,
    options: ReadOptions,
    diagnostics: Diagnostics,
    *,
    splits: bool = True,
) -> Dataset:
    layout, format = catalog.layout(task), table.format
    if format in _EXCLUSIVE_FORMATS and format not in layout.formats:
        readers = " or ".join(tasks_reading(format))
        raise InputError(f"{_EXCLUSIVE_FORMATS[format]} is for the task {readers}, not {task}.")
    refuse_unused(options, task)
    if layout.flattens_messages and (texts := as_texts(table, diagnostics)) is not table:
        table, profile = texts, ColumnProfile(texts)
    # Such a format fixes the roles. Any that were given belong to another file, or have already chosen CoNLL's columns.
    given = ReadOptions() if format else options
    if columns := RowColumns.find(layout, table, given):
        dataset = columns.build(table.in_python(), given, diagnostics, splits=splits)
    else:
        dataset = layout.build(table.in_python() if layout.by_row else table, profile, given, diagnostics)
    roles = Roles(target=options.target, text_column=options.text_column) if format else dataset.roles
    return replace(
        dataset, task=task, roles=roles.remembering(options), notes=diagnostics.notes, warnings=diagnostics.warnings
    )

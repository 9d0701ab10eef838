"""Guess which task a file is for, by asking every task and taking the surest. Ties go by the catalog's order."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core import catalog
from seqarena.components.core.layout import Confidence, Layout
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.files import sources
from seqarena.components.data.files.file import DataFile
from seqarena.components.data.files.lines import is_running_prose
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.table import Diagnostics, Format, Table
from seqarena.components.reading.row_columns import RowColumns


def tasks_reading(format: Format) -> list[str]:
    """The tasks that read `format`, which is not a table's, in the catalog's order."""
    return [task for task in catalog.TASKS if format in catalog.layout(task).formats]


def guess_tasks(table: Table, profile: ColumnProfile, options: ReadOptions) -> tuple[str | None, str | None]:
    """The task that is surest of `table`, and the surest of those that claim it only as a fallback."""
    if table.format:
        usual, *others = tasks_reading(table.format)
        claims = (
            task for task in others if catalog.layout(task).recognize(table, profile, options) >= Confidence.CELLS
        )
        return next(claims, usual), None
    sure = {task: _recognize(catalog.layout(task), table, profile, options) for task in catalog.TASKS}
    ranked = sorted(filter(sure.get, sure), key=lambda task: -sure[task])
    return (
        next((task for task in ranked if sure[task] >= Confidence.POSSIBLE), None),
        next((task for task in ranked if sure[task] < Confidence.POSSIBLE), None),
    )


def _recognize(layout: Layout, table: Table, profile: ColumnProfile, options: ReadOptions) -> int:
    """Ask `layout` about the table as it would get it, so that an id or a time is no evidence against text."""
    try:
        if columns := RowColumns.find(layout, table, options):
            table, options = columns.view(table, options)
            profile = ColumnProfile(table)
    except InputError:
        if options.text_column:
            raise
        # Series name their ids and times in more ways. If the table is text after all, building it raises this again.
    return layout.recognize(table, profile, options)


def guess_prose_task(source: Path | Table, options: ReadOptions) -> str | None:
    """The task for running prose, if that is what `source` holds."""
    if isinstance(source, Table) or options.target or options.text_column or options.delimiter:  # all imply a table
        return None
    files = sources.folder_files(source) if source.is_dir() else [source]
    # Folders within a folder are likelier labels, and the reader has said what is wrong with them.
    if not all(file.is_file() and source in (file, file.parent) and sources.is_document(file) for file in files):
        return None
    largest = DataFile.open(max(files, key=lambda file: file.stat().st_size), options, Diagnostics())
    is_prose = largest.is_text and not largest.is_json and is_running_prose(largest.head)
    return tasks_reading(Format.TEXT)[0] if is_prose else None


def unrecognized(table: Table) -> InputError:
    """The refusal of a table that no task claims."""
    return InputError(
        f"Cannot tell what to predict from the columns {listed(table.columns)}. Series need a column of numbers, and "
        "texts a column of labels. Give --task and --target, or --delimiter if the columns are not split right."
    )


@contextmanager
def naming_the_guess(task: str | None) -> Iterator[None]:
    """Add to a refusal of the block that its `task` was a guess. None stands for a task that the user named."""
    try:
        yield
    except InputError as refusal:
        if task is not None and "--task" not in str(refusal):
            refusal.args = (f"{refusal.args[0]} The task was taken to be {task}; --task changes that.",)
        raise

"""Read a file, a parallel pair, a folder of files with the same columns, or a folder of documents for each label."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.data.files import conll, records
from seqarena.components.data.files.file import DELIMITED_EXTENSIONS, DataFile, checked_size
from seqarena.components.data.files.lines import parallel_tables
from seqarena.components.data.files.streams.text import TextFile
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.source import parallel_files
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.tables.limits import check_size
from seqarena.components.data.tables.table import Diagnostics, Format, Table, Wanted, cell_text

_BINARY_EXTENSIONS = (".parquet", ".xlsx", ".xls", ".xlsb", ".ods")
_NOT_DOCUMENTS = {*DELIMITED_EXTENSIONS, *records.EXTENSIONS, *conll.EXTENSIONS, *_BINARY_EXTENSIONS}


def read_table(source: Path, options: ReadOptions, wanted: Wanted, diagnostics: Diagnostics) -> Table:
    """All of `source` as one table. The arguments are those of `read_tables`."""
    (table,) = read_tables(source, options, wanted, diagnostics)
    return table


def read_tables(
    source: Path, options: ReadOptions, wanted: Wanted, diagnostics: Diagnostics, *, chunked: bool = False
) -> Iterator[Table]:
    """Yield the rows of `source` in order, as tables with the same columns.

    Args:
        source: A file, a folder or a parallel pair.
        options: The user's options.
        wanted: The formats that the caller reads besides tables.
        diagnostics: Receives the guesses and the warnings, as the tables are consumed.
        chunked: Whether to divide what is large, which lifts the limit on its size. Otherwise there is one table.
    """
    if pair := parallel_files(source):
        return parallel_tables([_side(file, options, diagnostics, chunked) for file in pair])
    if not source.is_dir():
        return DataFile.open(source, options, diagnostics, chunked=chunked).tables(wanted, diagnostics)
    files = folder_files(source, chunked=chunked)
    nested = [file for file in files if file.parent != source]
    # Streamed files with no extension are the parts of a table, as Spark writes them.
    documents = [file for file in nested if is_document(file) and (file.suffix or not chunked)]
    if (wanted is None or Format.LABEL_FOLDERS in wanted) and len(documents) > len(nested) / 2:
        return iter([_labelled_documents(source, nested, options, diagnostics)])
    wants_documents = Format.TEXT in (wanted or ()) and not options.text_column
    chosen = [file for file in files if is_document(file) == wants_documents] or files
    if others := sorted(file.name for file in {*files} - {*chosen}):
        diagnostics.warnings.append(f"Set aside {counted(len(others), 'file')} of another kind: {listed(others)}.")
    # The names of text files may be their labels, which only the whole folder shows.
    chunked = chunked and (wants_documents or not all(file.suffix == ".txt" for file in chosen))
    tables = _tables_of_files(source, chosen, options, wanted, diagnostics, chunked)
    return tables if chunked else iter([_stacked(list(tables))])


def formats_in(source: Path, options: ReadOptions, wanted: Wanted, predicting: bool) -> set[Format]:
    """The formats of a source's files, judged by one file for each folder and extension."""
    if parallel_files(source):
        return {Format.TEXT}
    found, files = set(), files_in(source) if source.is_dir() else [source]
    for file in {(file.parent, file.suffix): file for file in files if file.stat().st_size}.values():
        is_labelled = Format.LABEL_FOLDERS in (wanted or ()) and file.parent != source
        if file != source and is_document(file) and (predicting or is_labelled):
            found.add(Format.TEXT)
        else:
            found.add(DataFile.open(file, options, Diagnostics(), chunked=True).format(wanted, predicting=predicting))
    return found


def folder_files(folder: Path, *, chunked: bool = False) -> list[Path]:
    if not (files := files_in(folder)):
        raise InputError(f"The folder {folder.name} is empty.")
    check_size(0 if chunked else sum(file.stat().st_size for file in files), f"The folder {folder.name}")
    return files


def is_document(file: Path) -> bool:
    return _NOT_DOCUMENTS.isdisjoint(suffix.lower() for suffix in file.suffixes)


def read_document(file: Path, options: ReadOptions, diagnostics: Diagnostics) -> str:
    """All of a file as one text."""
    with _errors_in(f"{file.parent.name}/{file.name}"):
        checked_size(file)
        return cell_text(next(TextFile.open(file, options.encoding, diagnostics).lines()).text)


def _side(file: Path, options: ReadOptions, diagnostics: Diagnostics, chunked: bool) -> TextFile:
    """One file of a parallel pair. Each has its own encoding."""
    with _errors_in(file.name):
        text = DataFile.open(file, options, messages := Diagnostics(), chunked=chunked).text
    if text is None or not is_document(file):
        raise InputError(f"SOURCE,TARGET takes two files of plain text, a sentence a line, and {file.name} is a table.")
    diagnostics.include(messages, f"In {file.name}: ")
    return replace(text, aligned=True)


def _labelled_documents(folder: Path, files: list[Path], options: ReadOptions, diagnostics: Diagnostics) -> Table:
    if odd := [file.relative_to(folder).as_posix() for file in files if not is_document(file)]:
        raise InputError(
            f"The folders in {folder.name} hold a text in each file, and also tables: {listed(odd)}. "
            "Move those out, or give the files to read as a quoted glob."
        )
    if loose := [file.name for file in folder_files(folder) if file.parent == folder]:
        diagnostics.warnings.append(f"Set aside {counted(len(loose), 'file')} in no label's folder: {listed(loose)}.")
    if deep := next((file for file in files if file.parent.parent != folder), None):
        raise InputError(
            f"{deep.relative_to(folder)} lies more than one folder deep. Give the folder that holds a folder for each "
            "label, and any test folder with --test."
        )
    guesses = Diagnostics()
    texts = [read_document(file, options, guesses) for file in files]
    if guesses.notes:
        diagnostics.notes.append(f"Not UTF-8: {counted(len(guesses.notes), 'file')}. {guesses.notes[0]}")
    diagnostics.notes.append("Each file is a text, labelled by its folder. A line number is its place in name order.")
    cells = pd.DataFrame({"text": texts, "label": [cell_text(file.parent.name) for file in files]}, dtype=object)
    return Table(cells, np.arange(1, len(files) + 1), format=Format.LABEL_FOLDERS)


def _tables_of_files(
    folder: Path, files: list[Path], options: ReadOptions, wanted: Wanted, diagnostics: Diagnostics, chunked: bool
) -> Iterator[Table]:
    """The files' tables under the first one's headers, with a column `file` that can tell series or labels apart."""
    columns: list[str] = []
    for file in files:
        name, messages = file.relative_to(folder).as_posix(), Diagnostics()
        with _errors_in(name):
            for table in read_tables(file, options, wanted, messages, chunked=chunked):
                columns = columns or table.columns
                cells = table.cells.rename(
                    columns={column: headers.lookup(column, columns) for column in table.columns}
                )
                if set(cells.columns) != set(columns):
                    raise InputError(
                        f"{name} has the columns {listed(table.columns)}, unlike {files[0].name}. "
                        "Files that are read together need the same columns."
                    )
                if len(files) > 1 and "file" not in columns and table.format is None:
                    cells["file"] = re.sub(r"\.\w+(\.(gz|bz2|xz|zip))?$", "", name)
                yield replace(table, cells=cells)
        diagnostics.notes += messages.notes if file == files[0] else []
        diagnostics.warnings += [f"In {name}: {warning}" for warning in messages.warnings]
    if len(files) > 1:
        diagnostics.notes.append(f"Read {len(files):,} files as one table. A line number is the row's in its own file.")


@contextmanager
def _errors_in(name: str) -> Iterator[None]:
    """Name the file in an `InputError` that does not already."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if name in str(error) else f"In {name}: {error}") from None


def _stacked(tables: list[Table]) -> Table:
    cells = {}
    for name in tables[0].columns:
        alike = len({table.cells[name].dtype for table in tables}) == 1
        cells[name] = pd.concat(
            [table.cells[name] if alike else table.text(name) for table in tables], ignore_index=True
        )
    return replace(tables[0], cells=pd.DataFrame(cells), lines=np.concatenate([table.lines for table in tables]))

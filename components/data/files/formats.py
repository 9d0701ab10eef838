"""From a path to a table. A file's content decides its format, and its extension helps where content cannot."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, listed
from seqarena.components.data.files import binary, compression, conll, fasttext, lines, records
from seqarena.components.data.files.charsets import decode, evident_encoding
from seqarena.components.data.files.compression import ZIP, load
from seqarena.components.data.files.delimited.arrow_csv import read_with_arrow
from seqarena.components.data.files.delimited.grids import find_pairs, find_table
from seqarena.components.data.files.delimited.parsing import split_rows
from seqarena.components.data.sources.folders import files_in
from seqarena.components.data.sources.parallel import parallel_files
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.dataset import CORPUS_TASKS, PAIR_TASKS, ReadOptions
from seqarena.components.data.tables.limits import check_size
from seqarena.components.data.tables.table import Diagnostics, Table, cell_text

SAMPLE_BYTES = 2**16
"""Enough of a file to tell its format."""

_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_NOT_DOCUMENTS = {*_DELIMITED, *records.EXTENSIONS, *conll.EXTENSIONS, ".parquet", ".xlsx", ".xls", ".xlsb", ".ods"}
_UNSUPPORTED_FORMATS = {
    r"\W*<(!doctype html|html|head|body|meta|table)[\s>]": (
        "a web page. If it was downloaded, use the address of the raw file. If a spreadsheet opens it, save it as CSV"
    ),
    r"\W*<\?xml\b": "XML. Save it as CSV, Excel, Parquet or JSON",
    r"(?s).{257}ustar[ \x00]": "a tar archive. Unpack it, and give the file or folder to read",
    r"ARROW1\x00": "an Arrow or Feather file. Save it as Parquet",
    r"\x80[\x04\x05]\x95": "a pickle, which could run code. Save it as Parquet or CSV",
    r"SQLite format 3\x00": "a database. Export the table as CSV or Parquet",
    r"%PDF-": "a PDF. Save the table as CSV or Excel",
    r"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data",
}


class Format(StrEnum):
    """A data format. Each value is worded for use in error messages."""

    DELIMITED = "delimited text"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    JSON = "JSON"
    FRAME = "a DataFrame"
    INSTANCES = "forecast instances"
    SQUAD = "in SQuAD's format"
    CONLL = "CoNLL, whose columns go by their numbers"
    FASTTEXT = "in fastText's format"
    TEXT = "plain text"


@dataclass(frozen=True)
class Content:
    """An opened file: text, or else the bytes of a workbook or of Parquet."""

    data: str | bytes
    extension: str

    @property
    def is_json(self) -> bool:
        return isinstance(self.data, str) and (self.extension in records.EXTENSIONS or records.is_json(self.data))


def open_file(path: Path, options: ReadOptions, diagnostics: Diagnostics, *, aligned: bool = False) -> Content:
    return as_content(*load(path), path.name, options.encoding, diagnostics, aligned=aligned)


def as_content(
    data: bytes, extension: str, name: str, encoding: str | None, diagnostics: Diagnostics, *, aligned: bool = False
) -> Content:
    if data.startswith((binary.PARQUET, binary.OLD_EXCEL, ZIP)):
        return Content(data, extension)
    for pattern, what in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern.encode(), data[:1024], re.IGNORECASE):
            raise InputError(f"{name} is {what}.")
    text = decode(data, encoding, diagnostics, aligned=aligned)
    if not text or text.isspace():
        raise InputError(f"{name} is empty.")
    return Content(text, extension)


def head_of(start: bytes, name: str, encoding: str | None) -> Content:
    """The first bytes of a file as `Content`, enough to detect its format. The encoding may not be known yet."""
    if not start.startswith((binary.PARQUET, binary.OLD_EXCEL, ZIP)):
        start = start.decode(evident_encoding(start, encoding) or "utf-8", errors="replace")[:SAMPLE_BYTES].encode()
    return as_content(start, compression.extension_of(name), name, "utf-8", Diagnostics())


def format_of(content: Content, options: ReadOptions, task: str | None, *, predicting: bool = False) -> Format:
    """The format in which `as_table` reads `content` for the layout `task`."""
    if isinstance(data := content.data, bytes):
        return Format.PARQUET if data.startswith(binary.PARQUET) else Format.WORKBOOK
    if content.is_json:
        return Format.JSON
    if not options.delimiter and fasttext.is_fasttext(data):
        return Format.FASTTEXT
    if task in CORPUS_TASKS and not predicting and not has_columns(content, options, [options.text_column]):
        return Format.TEXT
    return Format.CONLL if is_conll(content, task) else Format.DELIMITED


def formats_in(source: Path, options: ReadOptions, task: str, predicting: bool) -> set[Format]:
    """The formats of a source's files, judged by the beginning of one file for each folder and extension."""
    if parallel_files(source):
        return {Format.TEXT}
    found, files = set(), files_in(source) if source.is_dir() else [source]
    for file in {(file.parent, file.suffix): file for file in files if file.stat().st_size}.values():
        is_labelled = task == "classify" and file.parent != source
        if file != source and is_document(file) and (predicting or is_labelled):
            found.add(Format.TEXT)
            continue
        with compression.opened(file) as (stream, name):
            head = head_of(stream.read(SAMPLE_BYTES), name, options.encoding)
        is_squad = task == "answer" and head.is_json and '"qas"' in str(head.data)
        found.add(Format.SQUAD if is_squad else format_of(head, options, task, predicting=predicting))
    return found


def as_table(
    content: Content,
    options: ReadOptions,
    task: str | None,
    diagnostics: Diagnostics,
    expected: Sequence[str] | None = None,
) -> Table:
    """Parse `content`. For inputs to predict, `expected` lists the model's columns, and no row is dropped."""
    data, given, every_row = content.data, named_columns(options), expected is not None
    format = format_of(content, options, task, predicting=every_row)
    if isinstance(data, bytes):
        if format is Format.PARQUET:
            return binary.read_parquet(data)
        grid = binary.read_sheet(data, options.sheet, diagnostics)
    elif format is Format.JSON:
        return records.records_table(*records.read_records(data))
    elif format is Format.FASTTEXT:
        return fasttext.read_fasttext(data, every_row=every_row)
    elif format is Format.TEXT:
        return lines.corpus_table(data)
    elif format is Format.CONLL:
        return conll.read_conll(data, options, diagnostics)
    else:
        if (
            task in (None, "forecast")
            and (table := read_with_arrow(data, options.delimiter, diagnostics, given)) is not None
        ):
            return table
        grid = split_rows(data, options.delimiter, diagnostics)
    find = find_pairs if task in PAIR_TASKS else find_table
    return find(grid, diagnostics, every_row=every_row, names=[*given, *(expected or ())])


def named_columns(options: ReadOptions) -> list[str]:
    """The columns that the user has named, which help to tell a header from a title."""
    named = [name for name in (options.target, options.time, options.id, options.text_column) if name]
    return named + [name for name, _ in options.covariates]


def has_columns(content: Content, options: ReadOptions, names: Sequence[str | None]) -> bool:
    """Whether `content` is a table. In a text file, commas are punctuation unless a header has one of `names`."""
    if not isinstance(content.data, str) or content.extension in _DELIMITED or options.delimiter:
        return True
    if fasttext.is_fasttext(content.data):
        return True
    first = lines.first_cells(content.data)
    return len(first) > 1 and any(name and headers.lookup(name, first) for name in names)


def is_conll(content: Content, task: str | None) -> bool:
    if not isinstance(content.data, str) or task not in (None, "tag"):
        return False
    return content.extension in conll.EXTENSIONS or conll.is_conll(content.data, expected=task == "tag")


def read_table(source: Path, options: ReadOptions, task: str | None, diagnostics: Diagnostics) -> Table:
    """Read a file, a parallel pair, a folder of files with the same columns, or a folder of documents per label."""
    if pair := parallel_files(source):
        return lines.parallel_table(
            [_read_side(file, options, diagnostics) for file in pair], [file.name for file in pair]
        )
    if not source.is_dir():
        return as_table(open_file(source, options, diagnostics), options, task, diagnostics)
    files = folder_files(source)
    nested = [file for file in files if file.parent != source]
    if task in (None, "classify") and sum(map(is_document, nested)) > len(nested) / 2:
        if odd := [file.relative_to(source).as_posix() for file in nested if not is_document(file)]:
            raise InputError(
                f"The folders in {source.name} hold a text in each file, and also tables: {listed(odd)}. "
                "Move those out, or give the files to read as a quoted glob."
            )
        if loose := [file.name for file in files if file.parent == source]:
            diagnostics.warnings.append(
                f"Set aside {counted(len(loose), 'file')} in no label's folder: {listed(loose)}."
            )
        return _labelled_documents(source, nested, options, diagnostics)
    wants_documents = task in CORPUS_TASKS and not options.text_column
    tables = [file for file in files if is_document(file) == wants_documents] or files
    if others := sorted(file.name for file in {*files} - {*tables}):
        diagnostics.warnings.append(f"Set aside {counted(len(others), 'file')} of another kind: {listed(others)}.")
    return _stacked(source, tables, options, task, diagnostics)


def folder_files(folder: Path) -> list[Path]:
    if not (files := files_in(folder)):
        raise InputError(f"The folder {folder.name} is empty.")
    check_size(sum(file.stat().st_size for file in files), f"The folder {folder.name}")
    return files


def is_document(file: Path) -> bool:
    return _NOT_DOCUMENTS.isdisjoint(suffix.lower() for suffix in file.suffixes)


def read_document(file: Path, options: ReadOptions, diagnostics: Diagnostics) -> str:
    try:
        return cell_text(decode(load(file)[0], options.encoding, diagnostics))
    except InputError as error:
        raise InputError(f"In {file.parent.name}/{file.name}: {error}") from None


def _read_side(file: Path, options: ReadOptions, diagnostics: Diagnostics) -> str:
    """One file of a parallel pair. Each has its own encoding."""
    said = Diagnostics()
    try:
        text = open_file(file, options, said, aligned=True).data
    except InputError as error:
        raise InputError(str(error) if file.name in str(error) else f"In {file.name}: {error}") from None
    if not isinstance(text, str) or not is_document(file):
        raise InputError(f"SOURCE,TARGET takes two files of plain text, a sentence a line, and {file.name} is a table.")
    diagnostics.notes += [f"In {file.name}: {note}" for note in said.notes]
    diagnostics.warnings += [f"In {file.name}: {warning}" for warning in said.warnings]
    return text


def _labelled_documents(folder: Path, files: list[Path], options: ReadOptions, diagnostics: Diagnostics) -> Table:
    if deep := next((file for file in files if file.parent.parent != folder), None):
        raise InputError(
            f"{deep.relative_to(folder)} lies more than one folder deep. Give the folder that holds a folder for each "
            "label, and any test folder with --test."
        )
    guesses = Diagnostics()
    texts = [read_document(file, options, guesses) for file in files]
    diagnostics.warnings += guesses.warnings[:1]
    if guesses.notes:
        diagnostics.notes.append(f"Not UTF-8: {counted(len(guesses.notes), 'file')}. {guesses.notes[0]}")
    diagnostics.notes.append("Each file is a text, labelled by its folder. A line number is its place in name order.")
    cells = pd.DataFrame({"text": texts, "label": [cell_text(file.parent.name) for file in files]}, dtype=object)
    return Table(cells, np.arange(1, len(files) + 1), task="classify")


def _stacked(
    folder: Path, files: list[Path], options: ReadOptions, task: str | None, diagnostics: Diagnostics
) -> Table:
    """Concatenate the files' tables, adding a column `file` that can tell series or labels apart."""
    tables: list[Table] = []
    for file in files:
        name, said = file.relative_to(folder).as_posix(), Diagnostics()
        try:
            table = read_table(file, options, task, said)
        except InputError as error:
            raise InputError(f"In {name}: {error}") from None
        columns = (tables[0] if tables else table).columns
        cells = table.cells.rename(columns={column: headers.lookup(column, columns) for column in table.columns})
        if len(files) > 1 and "file" not in table.columns and table.task is None:
            cells["file"] = re.sub(r"\.\w+(\.(gz|bz2|xz|zip))?$", "", name)
        if tables and set(cells.columns) != set(columns):
            raise InputError(
                f"{name} has the columns {listed(table.columns)}, unlike {files[0].name}. "
                "Files that are read together need the same columns."
            )
        if not tables:
            diagnostics.notes += said.notes
        tables.append(replace(table, cells=cells))
        diagnostics.warnings += [f"In {name}: {warning}" for warning in said.warnings]
    if len(tables) > 1:
        diagnostics.notes.append(f"Read {len(files):,} files as one table. A line number is the row's in its own file.")
    stacked = {column: _stacked_column(tables, column) for column in tables[0].columns}
    return replace(tables[0], cells=pd.DataFrame(stacked), lines=np.concatenate([table.lines for table in tables]))


def _stacked_column(tables: list[Table], column: str) -> pd.Series:
    alike = len({table.cells[column].dtype for table in tables}) == 1
    return pd.concat([table.cells[column] if alike else table.text(column) for table in tables], ignore_index=True)

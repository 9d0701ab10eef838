"""Write predictions to a file or the terminal. They come in batches, and only one is in memory at a time."""

import json
import os
import pickle
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from seqarena.components.base.errors import InputError, failing_as_input
from seqarena.components.core.responses import Response
from seqarena.components.data.sources.source import parse_source
from seqarena.runtime.files import replacing

T = TypeVar("T")
Batch: TypeAlias = list[dict[str, Any]]
_Labeller: TypeAlias = Callable[[pd.DataFrame], pd.DataFrame]
"""Adds the user's own columns to a table of predictions."""

TABLE_FORMATS = (".csv", ".tsv", ".parquet")
ROW_FORMATS = (*TABLE_FORMATS, ".jsonl", ".json")
_FORMATS = (*ROW_FORMATS, ".txt")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_GROUP_ROWS, _GROUP_BYTES = 2**14, 2**26  # a row group of Parquet ends on reaching either


class Spool(Generic[T]):
    """Buffers `items` in a temporary file in `folder`, so that they can be iterated more than once."""

    def __init__(self, items: Iterable[T], folder: Path | None = None) -> None:
        self._file, self._count = tempfile.TemporaryFile(dir=folder), 0  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        for item in items:
            pickle.dump(item, self._file)
            self._count += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


def check_output(
    path: Path, data: str | None, model: Path, flag: str = "--output", formats: Sequence[str] = _FORMATS
) -> None:
    """Refuse, before any work is done, a file that could not or should not be written.

    `model` is the folder of the Bundle, or of its registered version. `flag` is the one that named the file.
    """
    if path.suffix.lower() not in formats:
        raise InputError(f"{flag} must end in one of {', '.join(formats)}, and '{path.name}' does not.")
    target = Path(os.path.realpath(path))  # as it will be written, even past a folder that does not exist
    if not os.path.exists(target):  # noqa: PTH110 (Path raises for a long name)
        return
    if target.is_relative_to(model.resolve()):
        raise InputError(f"{flag} would overwrite {path}, a file in the model's folder. Write to another place.")
    if data and any(map(target.samefile, parse_source(data).local_files())):
        raise InputError(f"{flag} would overwrite the data: {path} is read as input. Write to another place.")
    if not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")


def write_predictions(
    heading: dict[str, Any],
    batches: Iterable[Batch],
    response: type[Response],
    path: Path,
    labelled: _Labeller = pd.DataFrame,
) -> int:
    """Write atomically, in the format that `path`'s suffix names, and return the number of predictions."""
    written = 0

    def counted() -> Iterator[Batch]:
        nonlocal written
        for batch in batches:
            written += len(batch)
            yield batch

    with failing_as_input(f"Cannot write {path}"), replacing(path) as draft:
        if (ending := path.suffix.lower()) == ".parquet":
            _write_parquet(map(labelled, map(response.parquet_table, filter(None, counted()))), draft)
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                file.writelines(_pieces(heading, counted(), response, ending, labelled))
    return written


def write_rows(rows: pd.DataFrame, path: Path) -> None:
    """Write a table atomically, in one of the `ROW_FORMATS`. One without rows keeps its header."""
    with failing_as_input(f"Cannot write {path}"), replacing(path) as draft:
        match ending := path.suffix.lower():
            case ".parquet":
                rows.to_parquet(draft, index=False)
            case ".json":
                draft.write_text(json.dumps(rows.to_dict("records"), ensure_ascii=False), encoding="utf-8")
            case ".jsonl":
                lines = _pieces({}, [rows.to_dict("records")], Response, ending, pd.DataFrame)
                draft.write_text("".join(lines), encoding="utf-8")
            case _:
                delimiter = "\t" if ending == ".tsv" else ","
                rows.map(_as_text).to_csv(draft, index=False, sep=delimiter, lineterminator="\n")


def json_document(heading: dict[str, Any], batches: Iterable[Batch], *, ascii_only: bool) -> Iterator[str]:
    """Yield the pieces of one JSON document: `heading`, with all the predictions."""
    yield json.dumps({**heading, "predictions": []}, ensure_ascii=ascii_only).removesuffix("]}")
    for place, batch in enumerate(filter(None, batches)):
        yield ", " * (place > 0) + json.dumps(batch, ensure_ascii=ascii_only)[1:-1]
    yield "]}"


def print_predictions(batches: Iterable[Batch], response: type[Response], labelled: _Labeller = pd.DataFrame) -> None:
    """Print the predictions in `batches` as their `response` model shows them."""
    parts = response.printed(filter(None, batches), terminal=sys.stdout.isatty())
    sys.stdout.writelines(_delimited(parts, ",", labelled))


def _pieces(
    heading: dict[str, Any], batches: Iterable[Batch], response: type[Response], ending: str, labelled: _Labeller
) -> Iterator[str]:
    match ending:
        case ".json":
            return json_document(heading, batches, ascii_only=False)
        case ".jsonl":
            return (json.dumps(prediction, ensure_ascii=False) + "\n" for batch in batches for prediction in batch)
        case ".txt":
            return (response.line(prediction) for batch in batches for prediction in batch)
    return _delimited(map(response.table, filter(None, batches)), "\t" if ending == ".tsv" else ",", labelled)


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Spool the batches to disk until the schema is known, since the first may hold only empty ids or empty lists."""
    try:
        tables = Spool((pa.Table.from_pandas(frame, preserve_index=False) for frame in frames), path.parent)
        schema = pa.schema([])
        for table in tables:
            schema = pa.unify_schemas([schema, table.schema], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        raise InputError(
            "Parquet cannot mix types, such as dates and numbers, in a column. Write .jsonl or .csv."
        ) from None
    with pq.ParquetWriter(path, schema) as writer:
        for group in _row_groups(table.cast(schema) for table in tables):
            writer.write_table(group)
            del group  # or it would be held while the next one is gathered


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables. Until a file is closed, its writer holds a record for each column of each row group."""
    waiting, rows, size = [], 0, 0
    for table in tables:
        waiting.append(table)
        rows, size = rows + len(table), size + table.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def _delimited(parts: Iterable[str | pd.DataFrame], delimiter: str, labelled: _Labeller) -> Iterator[str]:
    """Write the tables among `parts` under one header, and pass text through."""
    header = True
    for part in parts:
        if isinstance(part, str):
            yield part
        elif len(part):
            yield labelled(part).map(_as_text).to_csv(index=False, header=header, sep=delimiter, lineterminator="\n")
            header = False


def _as_text(cell: object) -> object:
    """Escape a cell such as =A1, which a spreadsheet would run as a formula. Signed numbers such as -1 are kept."""
    if isinstance(cell, str) and "\r" in cell:  # it would go unquoted, and end the row
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_MARKS)
    return f"'{cell}" if is_formula and not str(cell)[1:].replace(".", "", 1).isdecimal() else cell

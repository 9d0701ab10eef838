"""Write predictions to a file or the terminal. They come in batches, and only one is in memory at a time."""

import json
import os
import pickle
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from seqarena.components.base.errors import InputError
from seqarena.components.core.responses import Response
from seqarena.components.data.sources.source import parse_source
from seqarena.runtime.files import replacing

Batch: TypeAlias = list[dict[str, Any]]

_FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".json", ".txt")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, data: str | None, model: Path) -> None:
    """Refuse, before any work is done, a file that could not or should not be written.

    `model` is the folder of the Bundle, or of its registered version.
    """
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--output must end in one of {', '.join(_FORMATS)}, and '{path.name}' does not.")
    target = Path(os.path.realpath(path))  # as it will be written, even past a folder that does not exist
    if not os.path.exists(target):  # noqa: PTH110 (Path raises for a long name)
        return
    if target.is_relative_to(model.resolve()):
        raise InputError(f"--output would overwrite {path}, a file in the model's folder. Write to another place.")
    if data and any(map(target.samefile, parse_source(data).local_files())):
        raise InputError(f"--output would overwrite the data: {path} is read as input. Write to another place.")
    if not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")


def write_predictions(heading: dict[str, Any], batches: Iterable[Batch], response: type[Response], path: Path) -> int:
    """Write atomically, in the format that `path`'s suffix names, and return the number of predictions."""
    written = 0

    def counted() -> Iterator[Batch]:
        nonlocal written
        for batch in batches:
            written += len(batch)
            yield batch

    try:
        with replacing(path) as draft:
            if (ending := path.suffix.lower()) == ".parquet":
                _write_parquet(counted(), response, draft)
            else:
                with draft.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(_pieces(heading, counted(), response, ending))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return written


@contextmanager
def printed_as_json(heading: dict[str, Any], batches: Iterable[Batch], stdout: TextIO) -> Iterator[Iterator[Batch]]:
    """Pass the batches through, and print them as one JSON document on exit.

    They are spooled to disk, so that a failure never prints a partial document.
    """
    with tempfile.TemporaryFile("w+", encoding="ascii") as spool:

        def kept() -> Iterator[Batch]:
            for batch in batches:
                print(json.dumps(batch), file=spool)
                yield batch

        yield (passing := kept())
        deque(passing, maxlen=0)
        spool.seek(0)
        stdout.writelines(_document(heading, (line.rstrip() for line in spool), ascii_only=True))
        print(file=stdout, flush=True)


def print_predictions(batches: Iterable[Batch], response: type[Response]) -> None:
    """Print the predictions in `batches` as their `response` model shows them."""
    sys.stdout.writelines(_delimited(response.printed(filter(None, batches), terminal=sys.stdout.isatty()), ","))


def _pieces(heading: dict[str, Any], batches: Iterable[Batch], response: type[Response], ending: str) -> Iterator[str]:
    match ending:
        case ".json":
            return _document(heading, (json.dumps(batch, ensure_ascii=False) for batch in batches), ascii_only=False)
        case ".jsonl":
            return (json.dumps(prediction, ensure_ascii=False) + "\n" for batch in batches for prediction in batch)
        case ".txt":
            return (response.line(prediction) for batch in batches for prediction in batch)
    return _delimited(map(response.table, filter(None, batches)), "\t" if ending == ".tsv" else ",")


def _document(heading: dict[str, Any], arrays: Iterable[str], *, ascii_only: bool) -> Iterator[str]:
    """Yield the pieces of one JSON document: `heading`, with the items of all the JSON `arrays` as its predictions."""
    yield json.dumps({**heading, "predictions": []}, ensure_ascii=ascii_only).removesuffix("]}")
    for place, items in enumerate(filter(None, (array[1:-1] for array in arrays))):
        yield ", " * (place > 0) + items
    yield "]}"


def _write_parquet(batches: Iterable[Batch], response: type[Response], path: Path) -> None:
    """Spool the batches to disk until the schema is known, since the first may hold only empty ids or empty lists."""
    schema, parts = pa.schema([]), 0
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        try:
            for frame in map(response.parquet_table, filter(None, batches)):
                pickle.dump(table := pa.Table.from_pandas(frame, preserve_index=False), spool)
                schema = pa.unify_schemas([schema, table.schema.remove_metadata()], promote_options="permissive")
                parts += 1
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise InputError(
                "Parquet cannot hold both dates and step numbers as times. Write .jsonl or .csv."
            ) from None
        spool.seek(0)
        with pq.ParquetWriter(path, schema) as writer:
            for _ in range(parts):
                writer.write_table(pickle.load(spool).cast(schema))


def _delimited(parts: Iterable[str | pd.DataFrame], delimiter: str) -> Iterator[str]:
    """Write the tables among `parts` under one header, and pass text through."""
    header = True
    for part in parts:
        if isinstance(part, str):
            yield part
        elif len(part):
            yield part.map(_as_text).to_csv(index=False, header=header, sep=delimiter, lineterminator="\n")
            header = False


def _as_text(cell: object) -> object:
    """Escape a cell such as =A1, which a spreadsheet would run as a formula. Signed numbers such as -1 are kept."""
    if isinstance(cell, str) and "\r" in cell:  # it would go unquoted, and end the row
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_MARKS)
    return f"'{cell}" if is_formula and not str(cell)[1:].replace(".", "", 1).isdecimal() else cell

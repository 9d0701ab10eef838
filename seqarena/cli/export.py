"""Predictions as a file, or as a table on the terminal."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.errors import InputError
from seqarena.runtime.workspace import write_whole

_FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".json")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, data: str | None) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--output must end in one of {', '.join(_FORMATS)}, and '{path.name}' does not.")
    if data and path.exists() and Path(data).exists() and path.samefile(data):
        raise InputError(f"--output would overwrite the data, {data}.")


def write_predictions(document: dict[str, Any], path: Path | None) -> None:
    """Write in the format of `path`'s ending, or as CSV to standard output."""
    predictions = document["predictions"]
    content: str | bytes
    match path.suffix.lower() if path else ".csv":
        case ".json":
            content = json.dumps(document, ensure_ascii=False)
        case ".jsonl":
            content = "".join(json.dumps(prediction, ensure_ascii=False) + "\n" for prediction in predictions)
        case ".parquet":
            content = _table(predictions).to_parquet(index=False)
        case ending:
            table = _table(predictions).map(_as_text)
            content = table.to_csv(index=False, sep="\t" if ending == ".tsv" else ",", lineterminator="\n")
    if path is None:
        sys.stdout.write(str(content))
        return
    try:
        write_whole(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _table(predictions: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each prediction, or for each step of a forecast. Scores and quantiles get a column each."""
    table = pd.json_normalize(predictions, sep="_")
    if "forecast" in table:
        return table.explode([column for column in table if column != "id"], ignore_index=True).infer_objects()
    return table.map(lambda cell: json.dumps(cell, ensure_ascii=False) if isinstance(cell, list) else cell)


def _as_text(cell: object) -> object:
    """A spreadsheet would run a label such as =A1 as a formula. Signed numbers, such as the label -1, are harmless."""
    is_formula = isinstance(cell, str) and len(cell) > 1 and cell.startswith(_FORMULA_MARKS)
    return f"'{cell}" if is_formula and not str(cell)[1:].replace(".", "", 1).isdecimal() else cell

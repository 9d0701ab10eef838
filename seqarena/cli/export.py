"""Predictions as a file, or on the terminal."""

import json
import sys
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.data.parallel import sides
from seqarena.components.errors import InputError
from seqarena.runtime.workspace import write_whole

_FORMATS = (".csv", ".tsv", ".parquet", ".jsonl", ".json", ".txt")
_SHOWN = 6  # of a vector's numbers
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, data: str | None) -> None:
    """Refuse, before any work is done, a file that could not or should not be written."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"--output must end in one of {', '.join(_FORMATS)}, and '{path.name}' does not.")
    if data and path.exists() and any(Path(side).exists() and path.samefile(side) for side in sides(data)):
        raise InputError(f"--output would overwrite the data, {data}.")


def write_predictions(document: dict[str, Any], task: str, path: Path) -> None:
    """Write in the format of `path`'s ending."""
    predictions = document["predictions"]
    content: str | bytes
    match path.suffix.lower():
        case ".json":
            content = json.dumps(document, ensure_ascii=False)
        case ".jsonl":
            content = "".join(json.dumps(prediction, ensure_ascii=False) + "\n" for prediction in predictions)
        case ".txt":
            content = _lines(predictions, task)
        case ".parquet":
            content = (pd.DataFrame(predictions) if task == "embed" else _table(predictions)).to_parquet(index=False)
        case ending:
            content = _delimited(predictions, "\t" if ending == ".tsv" else ",")
    try:
        write_whole(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def print_predictions(predictions: list[dict[str, Any]], task: str) -> None:
    """Written text as text, and the rest as CSV."""
    if task in ("translate", "summarize"):
        sys.stdout.write(_lines(predictions, task))
    elif task == "generate":
        print(*(prediction["text"] for prediction in predictions), sep="\n\n---\n\n")
    elif task == "fill":
        rows = [{"input": place, **one} for place, found in enumerate(predictions, 1) for one in found["candidates"]]
        sys.stdout.write(_delimited(rows, ","))
    elif task == "embed" and sys.stdout.isatty():
        for prediction in predictions:
            print(_glimpse(prediction["vector"]))
            for word in prediction.get("words", ()):
                print(f"  {_glimpse(word['vector'])}  {word['text']}")
        print("--json or --output gives every number.")
    else:
        sys.stdout.write(_delimited(predictions, ","))


def _glimpse(vector: list[float]) -> str:
    return f"{' '.join(f'{number:7.4f}' for number in vector[:_SHOWN])} ... ({len(vector):,} numbers)"


def _lines(predictions: list[dict[str, Any]], task: str) -> str:
    """Exactly one line for each, so that the file pairs with its input."""
    return "".join(" ".join(_gist(prediction, task).splitlines()) + "\n" for prediction in predictions)


def _gist(prediction: dict[str, Any], task: str) -> str:
    if task == "fill":
        return "".join(candidate["text"] for candidate in prediction["candidates"][:1])
    value = prediction[
        {"forecast": "forecast", "classify": "label", "tag": "tags", "embed": "vector"}.get(task, "text")
    ]
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def _delimited(predictions: list[dict[str, Any]], delimiter: str) -> str:
    return str(_table(predictions).map(_as_text).to_csv(index=False, sep=delimiter, lineterminator="\n"))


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

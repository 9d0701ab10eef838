"""JSON and JSON Lines, SQuAD's format among them."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.data.files.annotations import plain_record
from seqarena.components.data.files.streams.text import Lines
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.limits import MAX_JSON_DEPTH, check_shape
from seqarena.components.data.tables.table import Format, Table, is_prose, unique_names
from seqarena.components.data.times.dates import is_date

EXTENSIONS = (".json", ".jsonl", ".ndjson")

_BLANK = re.compile(r"[\s\ufeff]*")
_TOO_DEEP = f"The JSON is nested deeper than the limit of {MAX_JSON_DEPTH} levels."
_WRAPPERS = ("instances", "data", "records", "rows", "items", "results", "examples", "observations")


def is_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*)*\{\s*"[^"\n]*"\s*:', text[:10_000]) is not None


def is_json_lines(start: str) -> bool:
    """Whether JSON that begins with `start` has a value on each line, and so can be divided."""
    first, _, rest = start.lstrip().partition("\n")
    try:
        json.loads(first, strict=False)
    except (ValueError, RecursionError):
        return False
    return bool(rest.strip())


def read_records(chunk: Lines) -> tuple[list[Any], np.ndarray]:
    """Parse JSON or JSON Lines into records and their line numbers. A document's records are numbered from 1."""
    values, lines = _values(chunk.text, chunk.first)
    _check_depth(values)
    if len(values) == 1 and chunk.first == 1 and chunk.is_last:
        values = _unwrap(values[0])
        lines = list(range(1, len(values) + 1))
    return values, np.array(lines, dtype=np.int64)


def records_tables(chunks: Iterable[tuple[list[Any], np.ndarray]]) -> Iterator[Table]:
    """A table for each chunk of `read_records`. If the first record is a header, it names the columns of all."""
    header: list[Any] = []
    for place, (records, lines) in enumerate(chunks):
        if records or place == 0:
            yield _table(header + records, np.append(lines[: len(header)], lines))
        if place == 0 and _is_header(records[0]):
            header = records[:1]


def _table(records: list[Any], lines: np.ndarray) -> Table:
    if not records:
        raise InputError("The file has no data rows.")
    if _is_squad(records):
        questions = _squad_questions(records)
        return replace(_table(questions, np.arange(1, len(questions) + 1)), format=Format.SQUAD)
    records = [_flat(plain_record(record)) for record in records]
    if _is_header(records[0]) and len(records) > 1 and all(type(record) is list for record in records):
        names, lines = unique_names(records[0]), lines[1:]
        check_shape(len(lines), len(names))
        if long := [line for record, line in zip(records[1:], lines, strict=True) if len(record) > len(names)]:
            raise InputError(f"Record {long[0]} has more items than the {len(names)} of the header.")
        records = [dict(zip(names, record, strict=False)) for record in records[1:]]
    kind = type(records[0])
    if kind in (dict, list):
        if odd := next((line for record, line in zip(records, lines, strict=True) if type(record) is not kind), None):
            raise InputError(f"Record {odd} is not a JSON {'object' if kind is dict else 'array'} as the first is.")
        check_shape(len(records), len(set().union(*records)) if kind is dict else max(map(len, records)))
    frame = pd.DataFrame(records if kind in (dict, list) else {"": records}, dtype=object)
    return typed_table(frame if kind is dict else frame.rename(columns=lambda _: ""), lines)


def _is_header(record: Any) -> bool:
    is_words = type(record) is list and all(isinstance(cell, str) for cell in record)
    return is_words and sum(map(headers.is_known, record)) >= max(1, len(record) / 2) and not any(map(is_prose, record))


def _flat(record: Any) -> Any:
    """A forecast instance keeps its covariates under one key; in a table each is a column."""
    if type(record) is not dict or type(record.get("covariates")) is not dict:
        return record
    return record["covariates"] | {key: value for key, value in record.items() if key != "covariates"}


def _values(text: str, first: int) -> tuple[list[Any], list[int]]:
    decoder = json.JSONDecoder(strict=False)
    values, lines, line, seen, position = [], [], first, 0, 0
    while (blank := _BLANK.match(text, position)) and (start := blank.end()) < len(text):
        line, seen = line + text.count("\n", seen, start), start
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = first + error.lineno - 1
            raise InputError(f"Line {line} is not valid JSON: {error.msg} at column {error.colno}.") from None
        except RecursionError:
            raise InputError(_TOO_DEEP) from None
        except ValueError:
            raise InputError(f"The JSON that starts on line {line} holds a number with too many digits.") from None
        values.append(value)
        lines.append(line)
    return values, lines


def _check_depth(values: list[Any]) -> None:
    level = values
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = [value.values() if type(value) is dict else value for value in level if type(value) in (dict, list)]
        if not nested:
            return
        level = [item for items in nested for item in items]
    raise InputError(_TOO_DEEP)


def _unwrap(document: Any) -> list[Any]:
    """The records of a whole document, in any of the shapes that pandas and web services write."""
    match document:
        case [dict(), [dict(), *_] as records] | {"majorDimension": "ROWS", "values": list(records)}:
            return list(records)  # behind the World Bank's page numbers, or Google Sheets' range
        case {"name": name, "index": list(times), "data": list(cells)} if len(times) == len(cells):
            return [{"index": label, str(name or "value"): cell} for label, cell in zip(times, cells, strict=True)]
        case list():
            return document
        case {"messages": [{"role": _}, *_]} | {"conversations": [{"from": _} | {"role": _}, *_]}:
            return [document]
    if not isinstance(document, dict) or not document or "tokens" in document or "values" in document:
        return [document]
    if document.keys() == {"translation"} or _is_squad([document]):
        return [document]
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
            raise InputError("Each row of 'data' must be an array with an item for each of 'columns'.")
        index = document.get("index")
        labels = [{"index": label} for label in index] if isinstance(index, list) else []
        labels += [{}] * (len(rows) - len(labels))
        return [label | dict(zip(map(str, names), row, strict=True)) for label, row in zip(labels, rows, strict=False)]
    if wrapper := next((key for key in _WRAPPERS if isinstance(document.get(key), list)), None):
        return list(document[wrapper])
    columns = list(document.values())
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{"index": key} | {name: column[key] for name, column in document.items()} for key in columns[0]]
    if any(headers.is_called(key, (*headers.TEXT[:2], *headers.QUESTION)) for key in document):
        return [document]
    # The table is one member, under any name, beside a few facts about it.
    members = [_by_time(member) or _unwrap(member) for member in columns if isinstance(member, dict | list)]
    tables = [rows for rows in members if len(rows) > 1 and all(isinstance(row, dict | list) for row in rows)]
    return tables[0] if len(tables) == 1 else [document]


def _by_time(member: Any) -> list[Any]:
    """The records of an object that maps each time to a record, or an empty list for anything else."""
    is_so = isinstance(member, dict) and all(is_date(key) and isinstance(row, dict) for key, row in member.items())
    return [{"index": time} | row for time, row in member.items()] if is_so else []


def _is_squad(records: list[Any]) -> bool:
    paragraphs = records[0].get("paragraphs") if isinstance(records[0], dict) else None
    return isinstance(paragraphs, list) and any(isinstance(one, dict) and "qas" in one for one in paragraphs)


def _squad_questions(articles: list[Any]) -> list[dict[str, Any]]:
    """A flat record for each question of each paragraph of each article, in order."""
    questions: list[dict[str, Any]] = []
    for number, article in enumerate(articles, 1):
        for paragraph in _member(article, "paragraphs", list, f"Article {number}"):
            context = _member(paragraph, "context", str, f"A paragraph of article {number}")
            for asked in _member(paragraph, "qas", list, f"A paragraph of article {number}"):
                question = _member(asked, "question", str, f"Question {len(questions) + 1}")
                answers = [] if asked.get("is_impossible") else asked.get("answers") or []
                title = article.get("title") or ""
                questions.append({"title": title, "context": context, "question": question, "answers": answers})
    if not questions:
        raise InputError("The SQuAD file has no questions.")
    return questions


def _member(holder: object, key: str, kind: type, what: str) -> Any:
    if not (isinstance(holder, dict) and isinstance(holder.get(key), kind)):
        raise InputError(f"{what} needs {'an array' if kind is list else 'a string'} '{key}', as in SQuAD's format.")
    return holder[key]

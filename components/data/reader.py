"""The one reader behind every command."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.data.calendar import format_times
from seqarena.components.data.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.schemes import to_iob2


def read_dataset(source: Path, options: ReadOptions, task: str | None = None) -> Dataset:
    """The file as the canonical table of its task."""
    if ".conll" not in source.suffixes:
        return read_frame(pd.read_csv(source, dtype=str, keep_default_na=False), options, task)
    blocks = [[row.split() for row in b.split("\n") if row] for b in source.read_text().split("\n\n") if b.strip()]
    frame = pd.DataFrame(
        {"tokens": [[r[0] for r in b] for b in blocks], "tags": [to_iob2([r[-1] for r in b]) for b in blocks]}
    )
    frame["line"] = np.cumsum([1] + [len(b) + 1 for b in blocks[:-1]])
    return Dataset("tag", frame, Roles(), ["tokens", "tags"], len(frame))


def read_frame(frame: pd.DataFrame, options: ReadOptions, task: str | None = None) -> Dataset:
    """A DataFrame as the canonical table of its task."""
    columns, lines = list(frame.columns), np.arange(len(frame)) + 2
    text = options.text_column or "text"
    if task == "classify" or (task is None and text in columns):
        roles = Roles(text_column=text, target=options.target or "label")
        table = pd.DataFrame({"text": frame[text], "label": frame[roles.target], "line": lines})
        return Dataset("classify", table, roles, columns, len(frame))
    key = options.id or (columns[0] if len(columns) == 3 else None)
    roles = Roles(id=key, time=options.time or columns[bool(key)], target=options.target or columns[-1])
    times = frame[roles.time].astype(str)
    steps = times.str.isdecimal().all()
    times = times.astype("int64") if steps else pd.to_datetime(times)
    values = pd.to_numeric(frame[roles.target], errors="coerce").astype(float)
    table = pd.DataFrame({"id": frame[key] if key else roles.target, "time": times, "value": values, "line": lines})
    frequency = None if steps else pd.infer_freq(times[:12]) or "B"
    return Dataset("forecast", table, roles, columns, len(frame), frequency)


def read_instances(source: Path, task: str, roles: Roles, options: ReadOptions) -> list[object]:
    """One raw instance for each input, in order."""
    if source.suffix == ".jsonl":
        return [json.loads(line) for line in source.read_text().splitlines()]
    if source.suffix == ".txt":
        return list(source.read_text().splitlines())
    return frame_instances(pd.read_csv(source, dtype=str, keep_default_na=False), task, roles)


def frame_instances(frame: pd.DataFrame, task: str, roles: Roles) -> list[object]:
    """One raw instance for each row, or for each series."""
    if task == "forecast":
        return list(series_instances(read_frame(frame, ReadOptions(**roles.model_dump()), task).frame))
    return list(frame[roles.text_column or "text"])


def series_instances(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Each series of a canonical table as a forecast instance."""
    return [
        {
            "id": key,
            "time": format_times(rows["time"].to_numpy()),
            "values": [None if v != v else v for v in rows["value"]],
        }
        for key, rows in frame.groupby("id", sort=False)
    ]

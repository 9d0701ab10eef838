"""Canonical tables and datasets as the files that pass between stages."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.task import Task
from seqarena.components.data.tables.canonical import grouped, stacked, with_future, without_future
from seqarena.components.data.tables.dataset import Dataset, Roles
from seqarena.pipelines.experiment.project import DATASETS, TASK, Project

_TABLES = ("frame", "future")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path, index=False)


def read_table(path: Path) -> pd.DataFrame:
    return frame_of(pq.read_table(path, read_dictionary=["id"] if "id" in pq.read_schema(path).names else None))


def frame_of(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas()
    for column in table.schema:
        if pa.types.is_list(column.type):  # Arrow would hand these back as arrays
            frame[column.name] = pd.Series(table[column.name].to_pylist(), dtype=object)
    return frame


def frame_bytes(frame: object) -> bytes:
    """A user's DataFrame or Series as a Parquet file. An index that holds times or has a name becomes a column."""
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise InputError(f"The data must be a path, an address or a DataFrame, not a {type(frame).__name__}.")
    table = pd.DataFrame(frame)
    meaningful = any(table.index.names) or isinstance(table.index, pd.DatetimeIndex | pd.PeriodIndex)
    try:
        table = table.reset_index(drop=not meaningful).rename(columns=str)
        periods = {name: str for name, kind in table.dtypes.items() if isinstance(kind, pd.PeriodDtype)}
        return bytes(table.astype(periods).to_parquet(index=False))
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"The DataFrame cannot be stored: {error}") from None


def write_dataset(dataset: Dataset, stem: Path) -> None:
    write_table(with_future(dataset.frame, dataset.future), stem.with_suffix(".parquet"))
    facts = {field.name: getattr(dataset, field.name) for field in fields(dataset) if field.name not in _TABLES}
    stem.with_suffix(".json").write_text(json.dumps({**facts, "roles": dataset.roles.model_dump()}))


def read_dataset_file(stem: Path) -> Dataset:
    facts = json.loads(stem.with_suffix(".json").read_text())
    frame, future = without_future(read_table(stem.with_suffix(".parquet")))
    return Dataset(**{**facts, "roles": Roles(**facts["roles"])}, frame=frame, future=future)


def history(project: Project, rows: pd.DataFrame) -> pd.DataFrame | None:
    """The table that the task stores beside a version that was fitted on all `rows`, if any."""
    folder, parts = project.root / DATASETS, project.experiment.data.locations
    return read_task(project).history(rows, lambda: {part: read_dataset_file(folder / part) for part in parts})


def read_task(project: Project) -> Task[Any, Any, Any]:
    document = project.read(TASK)
    task = catalog.task_class(document["task"]).restore(document["spec"])
    return task.with_metric(project.experiment.search.custom_metric())


def joined(*parts: pd.DataFrame) -> pd.DataFrame:
    """Consecutive parts as one canonical table, in which the rows of a series lie together."""
    filled = [part for part in parts if len(part)]
    return grouped(stacked(filled)) if "id" in filled[0] else pd.concat(filled, ignore_index=True)

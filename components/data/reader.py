"""The one reader behind every command and the Python API.

    path -> formats -> Table -> series | labelled | tagged -> Dataset

`formats` knows files and nothing of tasks. The three builders know a task and nothing of files.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.data import formats, headers, inputs
from seqarena.components.data.calendar import format_times
from seqarena.components.data.canonical import COVARIATE, spans_by_id
from seqarena.components.data.covariates import refuse_for_text
from seqarena.components.data.dataset import Dataset, ReadOptions, Roles
from seqarena.components.data.labelled import guess_text, label_candidates, read_labelled
from seqarena.components.data.series import read_series
from seqarena.components.data.series_roles import guess_time, time_headers
from seqarena.components.data.survey import Survey
from seqarena.components.data.table import Remarks, Table, listed, typed_table
from seqarena.components.data.tagged import guess_tags, read_tagged
from seqarena.components.errors import InputError, suggest

_BUILDERS = {"forecast": read_series, "classify": read_labelled, "tag": read_tagged}


def read_dataset(source: Path, options: ReadOptions, task: str | None = None, trained: Roles | None = None) -> Dataset:
    """A file or a folder as the canonical table of its task, which is guessed if None.

    A model's `trained` roles stand in for those that `options` leaves open, wherever the file has such columns.
    """
    remarks = Remarks()
    table = formats.read_table(source, options, task, remarks)
    return _build(table, _under(trained, options, table), task, remarks)


def read_frame(
    frame: pd.DataFrame, options: ReadOptions, task: str | None = None, trained: Roles | None = None
) -> Dataset:
    """A DataFrame as the canonical table of its task. A line number is a row's place from 1."""
    table = typed_table(frame)
    return _build(table, _under(trained, options, table), task, Remarks())


def read_instances(source: Path, task: str, roles: Roles, options: ReadOptions) -> list[object]:
    """One raw instance for each input of a file, in order. `roles` are those that the model was trained with."""
    refuse_for_text(options, task)
    if task != "forecast":
        return inputs.read_texts(source, task, roles, options)
    remarks = Remarks()
    if source.is_dir():
        table = formats.read_table(source, options, task, remarks)
    else:
        content = formats.open_file(source, options, remarks)
        if (ready := inputs.ready_series(content)) is not None:
            return ready
        table = formats.as_table(content, options, task, remarks)
    return _series_of(table, roles, options, remarks)


def frame_instances(frame: pd.DataFrame, task: str, roles: Roles, options: ReadOptions | None = None) -> list[object]:
    """One raw instance for each row of a DataFrame, or for each series in it."""
    if len(frame) == 0:
        return []
    table, options = typed_table(frame), options or ReadOptions()
    refuse_for_text(options, task)
    if task != "forecast":
        return inputs.table_texts(table, task, roles, options)
    return _series_of(table, roles, options, Remarks())


def series_instances(
    frame: pd.DataFrame, roles: Roles | None = None, future: pd.DataFrame | None = None
) -> list[dict[str, Any]]:
    """Each series of a canonical table as a forecast instance, with the covariates of `roles`."""
    codes, distinct = frame["time"].factorize()
    times = np.array(format_times(distinct.to_numpy()), dtype=object)  # series share their times' strings
    values, spans = frame["value"].to_numpy(), spans_by_id(frame)
    instances: list[dict[str, Any]] = [
        {"id": key, "time": times[codes[rows]].tolist(), "values": _cells(values[rows])} for key, rows in spans.items()
    ]
    ahead = {} if future is None else spans_by_id(future)
    for name, kind in roles.covariates if roles else ():
        column = frame[COVARIATE + name].to_numpy()
        later = column[:0] if future is None else future[COVARIATE + name].to_numpy()
        for instance, (key, rows) in zip(instances, spans.items(), strict=True):
            cells = _cells(column[rows]) + (_cells(later[ahead[key]]) if kind == "known" and key in ahead else [])
            instance.setdefault("covariates", {})[name] = cells[0] if kind == "static" else cells
    return instances


def _cells(column: np.ndarray) -> list[Any]:
    return list(np.where(pd.isna(column), np.array(None), column).tolist())


def warn_of(dataset: Dataset) -> None:
    """Raise what was set aside or repaired as Python warnings, where the caller has no report to put it in."""
    for text in dataset.warnings:
        warnings.warn(text, stacklevel=3)


def _series_of(table: Table, trained: Roles, options: ReadOptions, remarks: Remarks) -> list[object]:
    dataset = _build(table, _under(trained, options, table), "forecast", remarks)
    warn_of(dataset)
    return list(series_instances(dataset.frame, dataset.roles, dataset.future))


def _under(trained: Roles | None, options: ReadOptions, table: Table) -> ReadOptions:
    needed = [name for name, _ in trained.covariates] if trained else []
    if absent := [name for name in needed if headers.lookup(name, table.columns) is None]:
        raise InputError(f"The model was trained with covariates that the data has no column for: {listed(absent)}.")
    return options.model_copy(update=inputs.applicable(trained or Roles(), options, table.columns).model_dump())


def _build(table: Table, options: ReadOptions, task: str | None, remarks: Remarks) -> Dataset:
    if task is not None and task not in _BUILDERS:
        raise InputError(f"Unknown task '{task}'. {suggest(task, _BUILDERS)}")
    if len(table) == 0 or not table.columns:
        raise InputError("The data has no rows.")
    survey = Survey(table)
    if task is None:
        task = table.task or _guess_task(table, survey, options)
        remarks.notes.insert(0, f"Took the task to be {task}; --task changes that.")
    refuse_for_text(options, task)
    if table.task is None:
        return _BUILDERS[task](table if task == "forecast" else table.in_python(), survey, options, remarks)
    # The format has settled the roles. Those given belong to another file, or have already chosen CoNLL's columns.
    dataset = _BUILDERS[task](table, survey, ReadOptions(), remarks)
    return replace(dataset, roles=Roles(target=options.target, text_column=options.text_column))


def _guess_task(table: Table, survey: Survey, options: ReadOptions) -> str:
    if options.time or options.id or (options.covariates and guess_time(survey, [])):
        return "forecast"
    target = headers.lookup(options.target, table.columns) if options.target else None
    if (tags := guess_tags(table, survey)) and (target is None or target == tags or table.holds_lists(target)):
        return "tag"
    if options.text_column or options.text_pair_column:
        return "classify"
    numbers = [name for name in survey.of_kind("number") if not survey[name].is_bookkeeping]
    time = guess_time(survey, [target] if target else [])
    values = [name for name in numbers if name not in time and target in (None, name)]
    if time_headers(survey) or headers.called(survey.of_kind("list"), headers.VALUE[1:]):
        return "forecast"
    if (text := guess_text(survey, [target, *time])) is not None:
        labels = [target] if target else label_candidates(survey, [text, *time])
        # Series come with names and remarks too. Those repeat, or stand beside values that no label could be.
        is_writing = headers.is_called(text, headers.TEXT[:1]) or survey[text].distinct > len(survey[text].sample) / 2
        measured = [name for name in values if not survey[name].could_be_label]
        is_labelled = any(name not in measured for name in labels) and not headers.called(values, headers.CLOSE)
        is_prose = survey[text].kind == "prose"
        if (is_labelled and (is_writing or not time)) or (is_prose and not (time and values)) or not (time or values):
            return "classify"
    if values or time or target in numbers or (options.target and target is None):
        return "forecast"
    raise InputError(
        f"Cannot tell what to predict from the columns {listed(table.columns)}. Series need a column of numbers, and "
        "texts a column of labels. Give --task and --target, or --delimiter if the columns are not split right."
    )

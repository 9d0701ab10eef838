"""The one reader behind every command and the Python API.

    path -> formats -> Table -> series | labelled | tagged | pairs | corpus | questions | scored -> Dataset

`formats` handles files. Each builder handles one table layout and knows nothing of files. The modules that this one
calls identify a task by its layout (`catalog.layout`).
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed
from seqarena.components.core import catalog
from seqarena.components.data.calendars.calendar import format_times
from seqarena.components.data.columns.labels import refuse_joined_labels, relabelled, settle_labels, with_usual_types
from seqarena.components.data.columns.profile import ColumnProfile
from seqarena.components.data.columns.texts import refuse_second_text
from seqarena.components.data.files import formats
from seqarena.components.data.files.annotations import accepted
from seqarena.components.data.files.typed import typed_table
from seqarena.components.data.tables import headers
from seqarena.components.data.tables.canonical import COVARIATE, spans_by_id
from seqarena.components.data.tables.dataset import CORPUS_TASKS, PAIR_TASKS, Dataset, ReadOptions, Roles
from seqarena.components.data.tables.limits import within_memory
from seqarena.components.data.tables.table import Diagnostics, Table
from seqarena.components.reading import inputs
from seqarena.components.reading.corpus import read_corpus
from seqarena.components.reading.guessing import guess_from_text, guess_task
from seqarena.components.reading.unused_options import refuse_unused
from seqarena.components.tasks.answer.layout import read_questions
from seqarena.components.tasks.classify.layout import read_labelled
from seqarena.components.tasks.embed.layout import read_scored
from seqarena.components.tasks.forecast.reading.builder import read_series
from seqarena.components.tasks.forecast.reading.missing_values import blank_in_instances
from seqarena.components.tasks.rewrite.layout import read_pairs
from seqarena.components.tasks.tag.layout import read_tagged

_BUILDERS: dict[str, Callable[[Table, ColumnProfile, ReadOptions, Diagnostics], Dataset]] = {
    "forecast": read_series,
    "classify": read_labelled,
    "tag": read_tagged,
    **{task: partial(read_pairs, task) for task in PAIR_TASKS},
    **{task: partial(read_corpus, task) for task in CORPUS_TASKS},
    "answer": read_questions,
    "embed": read_scored,
}
_FORMATS = {"translate": ("Parallel text", PAIR_TASKS), "answer": ("SQuAD's format", ("answer",))}
_TOOK = "Took the task to be {}; --task changes that."


@within_memory()
def read_dataset(
    source: Path,
    options: ReadOptions,
    task: str | None = None,
    trained: Roles | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Dataset:
    """A file, a folder or parallel text as the canonical table of its task, which is guessed if None.

    A model's `trained` roles fill in those that `options` leaves unset, wherever the file has such columns.
    Labels and entity types are spelled as the `labels` and `types` of its `spec` are.
    """
    if task and trained:  # an experiment's options are for all its files, and are checked against them together
        refuse_unused(options, task, [source])
    dataset = read_tabulated(partial(formats.read_table, source, options), source, options, task, trained)
    return _with_labels_settled(dataset, task, spec)


def read_frame(
    frame: pd.DataFrame,
    options: ReadOptions,
    task: str | None = None,
    trained: Roles | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Dataset:
    """A DataFrame as the canonical table of its task. Line numbers count its rows from 1."""
    if task:
        refuse_unused(options, task, [formats.Format.FRAME])
    dataset = read_tabulated(lambda *_: typed_table(frame), None, options, task, trained)
    return _with_labels_settled(dataset, task, spec)


def _with_labels_settled(dataset: Dataset, task: str | None, spec: Mapping[str, Any] | None) -> Dataset:
    if "tags" in dataset.frame:
        return with_usual_types(dataset, (spec or {}).get("types", ()))
    if "label" not in dataset.frame:
        return dataset
    written, diagnostics = Counter(dataset.frame["label"]), Diagnostics(dataset.notes, dataset.warnings)
    if task is None:
        refuse_joined_labels(written)
    classes = settle_labels(dataset.task, written, dataset.roles.missing, (spec or {}).get("labels", ()), diagnostics)
    return relabelled(dataset, classes)


@within_memory()
def read_instances(source: Path, task: str, roles: Roles, options: ReadOptions) -> list[object]:
    """One raw instance for each input of a file, in order. `roles` are those that the model was trained with."""
    refuse_unused(options, task, [source], predicting=True)
    if (layout := catalog.layout(task)) != "forecast":
        return inputs.read_texts(source, layout, roles, options)
    diagnostics = Diagnostics()
    if source.is_dir():
        table = formats.read_table(source, options, layout, diagnostics)
    else:
        content = formats.open_file(source, options, diagnostics)
        if (ready := inputs.ready_series(content)) is not None:
            refuse_unused(options, task, [formats.Format.INSTANCES], predicting=True)
            return blank_in_instances(ready, options.remembering(roles))
        table = formats.as_table(content, options, layout, diagnostics)
    return _series_of(table, roles, options, diagnostics)


def frame_instances(frame: pd.DataFrame, task: str, roles: Roles, options: ReadOptions | None = None) -> list[object]:
    """One raw instance for each row of a DataFrame, or for each series in it."""
    if len(frame) == 0:
        return []
    table, options = typed_table(frame), options or ReadOptions()
    refuse_unused(options, task, [formats.Format.FRAME], predicting=True)
    if (layout := catalog.layout(task)) != "forecast":
        return inputs.table_texts(table, layout, roles, options)
    return _series_of(table, roles, options, Diagnostics())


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
    """Raise what was set aside or repaired as Python warnings, and log what was guessed."""
    Diagnostics(dataset.notes, dataset.warnings).tell()


def _series_of(table: Table, trained: Roles, options: ReadOptions, diagnostics: Diagnostics) -> list[object]:
    dataset = _build(table, _under(trained, options, table), "forecast", diagnostics)
    warn_of(dataset)
    return list(series_instances(dataset.frame, dataset.roles, dataset.future))


def _under(trained: Roles | None, options: ReadOptions, table: Table) -> ReadOptions:
    needed = [name for name, _ in trained.covariates] if trained else []
    if absent := [name for name in needed if headers.lookup(name, table.columns) is None]:
        raise InputError(f"The model was trained with covariates that the data has no column for: {listed(absent)}.")
    return options.under(inputs.applicable(trained or Roles(), options, table.columns))


def read_tabulated(
    tabulate: Callable[[str | None, Diagnostics], Table],
    source: Path | None,
    options: ReadOptions,
    task: str | None,
    trained: Roles | None,
) -> Dataset:
    """Build a `Dataset` from `tabulate`'s table. With no `task`, try series, labels and tags, then other text tasks."""
    diagnostics, table = Diagnostics(), None
    try:
        table = tabulate(task and catalog.layout(task), diagnostics)
        if trained and task and catalog.layout(task) == "classify":
            refuse_second_text(trained, options, table.columns)
        dataset = _build(table, _under(trained, options, table), task, diagnostics)
    except InputError as refusal:
        if task is not None:
            raise
        if (other := guess_from_text(source, table, options)) is None:
            has_prose = (
                table is not None and not table.task and len(table) > 0 and ColumnProfile(table).of_kind("prose")
            )
            if has_prose and "--task" not in str(refusal):
                raise InputError(f"{refusal} For text that is not to be classified, give --task.") from None
            raise
    else:
        if task is not None or dataset.task != "classify" or table.task:
            return dataset
        # One label, or labels that hardly recur, would fail the checks, so nothing is lost by reading them otherwise.
        labels = dataset.frame.loc[dataset.frame["label"] != "", "label"].nunique()
        recur = dataset.frame["label"].nunique() <= len(dataset.frame) / 2
        other, has_labels = guess_from_text(None if recur else source, table, options), recur and labels > 1
        if other and has_labels:
            dataset.warnings.append(f"The columns suit the task {other} too. If that was meant, give --task {other}.")
        if other is None or has_labels:
            return dataset
    dataset = read_tabulated(tabulate, source, options, other, trained)
    return replace(dataset, notes=[_TOOK.format(other), *dataset.notes])


def _build(table: Table, options: ReadOptions, task: str | None, diagnostics: Diagnostics) -> Dataset:
    table = accepted(table, options, diagnostics)
    if len(table) == 0 or not table.columns:
        raise InputError("The data has no rows.")
    profile = ColumnProfile(table)
    if task is None:
        task = table.task or guess_task(table, profile, options)
        diagnostics.notes.insert(0, _TOOK.format(task))
    layout = catalog.layout(task)
    if table.task in _FORMATS and layout not in (tasks := _FORMATS[table.task][1]):
        raise InputError(f"{_FORMATS[table.task][0]} is for the task {' or '.join(tasks)}, not {task}.")
    refuse_unused(options, task)
    if table.task is None:
        dataset = _BUILDERS[layout](table if layout == "forecast" else table.in_python(), profile, options, diagnostics)
        return replace(dataset, task=task, roles=dataset.roles.remembering(options))
    # The format fixes the roles. Any that were given belong to another file, or have already chosen CoNLL's columns.
    dataset = _BUILDERS[layout](table, profile, ReadOptions(), diagnostics)
    roles = Roles(target=options.target, text_column=options.text_column)
    return replace(dataset, task=task, roles=roles.remembering(options))

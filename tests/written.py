"""Saved Bundles of the tasks that write and answer. Only their form matters, so they are hardly trained."""

import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext

LINES = [f"the dog number {n} sleeps in room {7 * n}" for n in range(60)]
_TABLES = {
    "translate": {"text": LINES, "target": [line.upper() for line in LINES]},
    "generate": {"text": LINES * 5},
    "answer": {"question": "Who sleeps?", "context": LINES, "answer": "dog"},
}
_TINY = {"width": 16, "layers": 2, "heads": 2, "epochs": 1}
_FOLDER = tempfile.TemporaryDirectory()


@cache
def prepared(task):
    return catalog.task_class(task).prepare(
        read_frame(pd.DataFrame(_TABLES[task]), ReadOptions(), task), SplitOptions()
    )


@cache
def saved(task, family):
    parts, folder = prepared(task), Path(_FOLDER.name) / f"{task}_{family}"
    settings, fit_context = _TINY if family == "transformer" else {}, FitContext(next(iter(parts.task.metrics)))
    fit(parts.task, family, settings, parts.train, None, fit_context).bundle.save(folder)
    return folder

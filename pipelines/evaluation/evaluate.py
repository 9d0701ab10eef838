"""Score one model on the data that it has not seen."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import Dataset, ReadOptions
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.reading import reader


class Evaluation(dict[str, float]):
    """The task's metrics by name, with what they were measured on."""

    def __init__(
        self, metrics: Mapping[str, float], used: int, dropped: int, notes: Sequence[str], warnings: Sequence[str] = ()
    ) -> None:
        super().__init__(metrics)
        self.scored = {"used": used, "dropped": dropped}
        """The rows, values or characters that were scored, and those left out because the model had seen them."""
        self.notes = list(notes)
        self.warnings = list(warnings)
        """Why it cannot be known what the model has seen, if it cannot."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `seqarena evaluate --json` prints, less the model's name and version."""
        return {"metrics": dict(self), "scored": self.scored, "notes": self.notes, "warnings": self.warnings}


def read_labelled(data: pd.DataFrame | str | os.PathLike[str], options: ReadOptions, manifest: Manifest) -> Dataset:
    """Read a DataFrame, file or address for the model of `manifest`, whose columns it should have."""
    if isinstance(data, pd.DataFrame):
        dataset = reader.read_frame(data, options, manifest.task, manifest.roles, manifest.spec)
    else:
        with parse_source(os.fspath(data)).readable() as path:
            dataset = reader.read_dataset(path, options, manifest.task, manifest.roles, manifest.spec)
    reader.warn_of(dataset)
    return dataset


def evaluate(model: TrainedModel, data: Dataset, custom: CustomMetric | None = None) -> Evaluation:
    """Score `model` on the part of `data` that it has not seen. Raises `InputError` if there is none."""
    evaluator, notes = model.bundle.task.Evaluator(), list[str]()
    for unseen in evaluator.candidates([model], data):
        if evaluator.size(unseen.rows):
            break
        notes += unseen.notes
    else:
        given = counted(evaluator.size(data.frame), evaluator.unit)
        refusal = f"The model has seen this data: it was trained or chosen on all {given}, or on near copies."
        raise InputError(" ".join([refusal, *notes, f"Give {evaluator.remedy}."]))
    (cases,) = evaluator.cases(unseen)
    if not cases.instances:
        raise InputError("The data has no row that can be scored.")
    used = evaluator.used(unseen, cases)
    note = f"Scored {counted(used, evaluator.unit)} {unseen.scope}".rstrip() + "."
    if unseen.dropped:
        note += f" Left out {unseen.dropped:,} that the model has seen."
    metrics = evaluator.metrics(unseen, unseen.bundles[0], cases, custom)
    return Evaluation(metrics, used, unseen.dropped, [note], unseen.warnings)

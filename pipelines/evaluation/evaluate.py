"""Score one model on the data that it has not seen."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.evaluator import Diagnosis, TrainedModel, Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.sources.source import parse_source
from seqarena.components.data.tables.dataset import AbsentCovariatesError, Dataset, ReadOptions
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.reading import reader


class Evaluation(dict[str, float]):
    """The task's metrics by name, with what they were measured on."""

    def __init__(
        self, diagnosis: Diagnosis, used: int, dropped: int, notes: Sequence[str], warnings: Sequence[str] = ()
    ) -> None:
        super().__init__(diagnosis.metrics)
        self.details = diagnosis.details
        """What the task adds. Each key is an attribute too: a classifier has `per_class`, `confusion` and more."""
        vars(self).update(diagnosis.details)
        self.errors = diagnosis.errors
        """A DataFrame of the rows that the model got wrong, or None if the task cannot say which those are."""
        self.scored = {"used": used, "dropped": dropped}
        """The rows, values or characters that were scored, and those left out because the model had seen them."""
        self.notes = [*notes, *diagnosis.notes]
        self.warnings = list(warnings)
        """Why it cannot be known what the model has seen, if it cannot."""

    def to_dict(self) -> dict[str, Any]:
        """The document that `seqarena evaluate --json` prints, less the model's name and version."""
        about = {"scored": self.scored, "notes": self.notes, "warnings": self.warnings}
        return {"metrics": dict(self), **self.details, **about}


def read_labelled(data: pd.DataFrame | str | os.PathLike[str], options: ReadOptions, manifest: Manifest) -> Dataset:
    """Read a DataFrame, file or address for the model of `manifest`, whose columns it should have.

    It may lack covariates, which the task's evaluator then takes from the model's history.
    """
    with ExitStack() as opened:
        if isinstance(data, pd.DataFrame):
            read = partial(reader.read_frame, data)
        else:
            read = partial(reader.read_dataset, opened.enter_context(parse_source(os.fspath(data)).readable()))
        try:
            dataset = read(options, manifest.task, manifest.roles, manifest.spec)
        except AbsentCovariatesError as absent:
            dataset = read(options, manifest.task, manifest.roles.without_covariates(absent.names), manifest.spec)
    reader.warn_of(dataset)
    return dataset


def evaluate(model: TrainedModel, data: Dataset, custom: CustomMetric | None = None) -> Evaluation:
    """Score `model` on the part of `data` that it has not seen. Raises `InputError` if there is none."""
    evaluator, (unseen, cases, note) = model.bundle.task.Evaluator(), unseen_cases(model, data)
    diagnosis = evaluator.diagnose(unseen, cases, custom)
    return Evaluation(diagnosis, evaluator.used(unseen, cases), unseen.dropped, [note], unseen.warnings)


def unseen_cases(model: TrainedModel, data: Dataset | None) -> tuple[Unseen, EvaluationSet[Any], str]:
    """What `model` has not seen of `data`, or else of its own data; the cases in that; and a note that says which."""
    evaluator, notes = model.bundle.task.Evaluator(), list[str]()
    for unseen in evaluator.candidates([model], data):
        if evaluator.size(unseen.rows):
            break
        notes += unseen.notes
    else:
        if data is None:
            refusal = "The model has no held-out data: its run had no test part, or is not in this workspace."
        else:
            given = counted(evaluator.size(data.frame), evaluator.unit)
            refusal = f"The model has seen this data: it was trained or chosen on all {given}, or on near copies."
        raise InputError(" ".join([refusal, *notes, f"Give {evaluator.remedy}."]))
    (cases,) = evaluator.cases(unseen)
    if not cases.instances:
        raise InputError("The data has no row that can be scored.")
    note = f"Scored {counted(evaluator.used(unseen, cases), evaluator.unit)} {unseen.scope}".rstrip() + "."
    if unseen.dropped:
        note += f" Left out {unseen.dropped:,} that the model has seen."
    return unseen, cases, note

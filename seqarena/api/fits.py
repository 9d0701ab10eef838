"""One configuration fitted in the caller's process, for notebooks and studies."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.api.experiments import PathLike, build_experiment, without_search
from seqarena.api.model import Model
from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.task import Prepared
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.pipelines.experiment.config import OPTIONS
from seqarena.pipelines.running.in_process import fit_here
from seqarena.pipelines.search.candidates import metric_of
from seqarena.pipelines.search.records import Trial
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.workspace import BUNDLE, Workspace

_CURVE = ["step", "epoch", "seconds", "train_loss", "validation_loss", "error"]
_OF_THE_SEARCH = ("budget", "metric", "mode", "seed")
_OF_A_RACE = {key for key, part in OPTIONS.items() if part != "data" and key not in _OF_THE_SEARCH}
_NEED_A_RUN = {"families", "stream", "workspace", "set", *_OF_A_RACE}


class Fit:
    """A model fitted on the training part alone, with its held-out scores and its cost. Get one from `fit`."""

    def __init__(
        self,
        model: Model,
        metric: str,
        trial: Trial,
        parts: Prepared,
        test: Scorecard | None,
        findings: Mapping[str, Any],
    ) -> None:
        history = trial.history
        self.model = model
        self.settings: dict[str, Any] = trial.order.settings
        self.metric = metric
        self.validation = trial.validation
        self.test = test.metrics if test else None
        model._scores = {"validation": self.validation, "test": self.test}
        self.test_interval = test.interval(self.metric) if test and self.metric in test.metrics else None
        """The 95% confidence interval of the test score on `metric`."""
        self.parameters = trial.parameters
        self.fit_seconds = trial.fit_seconds
        self.epoch_seconds = history.epoch_seconds if history else None
        self.steps_to_best = history.best.step if history else None
        self.latency_ms = trial.latency_ms
        self.curve = pd.DataFrame([point.model_dump() for point in history.curve] if history else [], columns=_CURVE)
        """The learning curve: a row for each validation. It is empty for a family that does not train in epochs."""
        self.curve[f"validation_{metric}"] = self.curve.pop("error") * parts.task.metrics[metric].error(1)
        self.abstention: dict[str, Any] | None = findings.get("abstention")
        """With `min_precision`: the confidence that was fitted, and the precision and coverage that it reached."""
        self.notes = [*parts.warnings, *trial.notes, *findings.get("warnings", []), *findings.get("notes", [])]

    def __repr__(self) -> str:
        return f"<Fit {self.model.family}: validation {self.metric} {self.validation[self.metric]:.4g}>"


def fit(
    data: PathLike | pd.DataFrame,
    *,
    family: str,
    settings: Mapping[str, Any] | None = None,
    output: PathLike | None = None,
    device: str | None = None,
    **options: Any,
) -> Fit:
    """Check and split `data` as `run` does, and fit `family` with `settings` overriding its defaults.

    Nothing is searched, recorded or registered, and Ray does not start. `options` are the data options of `run`, and
    `task`, `name`, `metric`, `mode`, `seed` and `budget`, which here limits the fit and its validation. `output` is a
    new folder in which to keep the Bundle. `device` is the PyTorch device, by default CUDA if it is available.
    """
    if misplaced := [key for key in options if key in _NEED_A_RUN]:
        raise InputError(f"fit trains one configuration in this process, so it has no '{misplaced[0]}'. Use run.")
    if output is not None and Path(output).expanduser().exists():
        raise InputError(f"{output} exists already. Give a new folder for the Bundle.")
    scratch = Workspace(Path(tempfile.mkdtemp(prefix="seqarena-fit-")))
    try:
        experiment = build_experiment(data, {**options, "families": {family: settings}, "trials": 1}, None, scratch)
        without_search(experiment, "fit")
        if experiment.data.stream:
            raise InputError("fit holds its data in memory, so the experiment cannot have 'stream'. Use run.")
        if experiment.family_resources:
            raise InputError("fit trains in this process, so a family has no 'resources'. Give its device instead.")
        folder = scratch.root / BUNDLE if output is None else Path(output).expanduser().absolute()
        trial, parts, test = fit_here(experiment, device, folder)
        model = Model(ModelLocation(experiment.name, None, folder), scratch, parts)
    except BaseException:
        shutil.rmtree(scratch.root)
        raise
    weakref.finalize(model, shutil.rmtree, scratch.root, ignore_errors=True)
    findings: dict[str, Any] = {}
    if experiment.data.min_precision:
        findings = parts.task.Report.findings(Manifest.read(folder).calibration, test.breakdown() if test else {})
    return Fit(model, metric_of(parts.task, experiment), trial, parts, test, findings)

"""Check an experiment, or fit and score one configuration, in the caller's process: without Ray, DVC or MLflow."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError, SkippedError, StageError
from seqarena.components.core.bundle import Bundle, copy_bundle
from seqarena.components.core.task import Prepared
from seqarena.components.evaluation.scorecard import Scorecard
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.tables import joined
from seqarena.pipelines.intake.datasets import checked_datasets, data_version, outline, read_files, split
from seqarena.pipelines.search.candidates import candidate_family, check_algorithms, metric_of, requested_families
from seqarena.pipelines.search.pretrained import download_family
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Trial, TrialSpec
from seqarena.pipelines.search.trial import TrialData, run_trial


def fit_here(experiment: Experiment, device: str | None, bundle: Path) -> tuple[Trial, Prepared, Scorecard | None]:
    """Fit the experiment's one family on the training part, and leave its Bundle in the new folder `bundle`.

    Returns its trial, the parts with all the warnings about the data, and the test scores if there is a test part.
    """
    datasets, _ = checked_datasets(experiment)
    prepared = split(experiment, datasets)
    task, metric = prepared.task, metric_of(prepared.task, experiment)
    order = _order(experiment, prepared)
    context = FitContext(metric, device=_device(device) if order.has_network else "cpu")
    with tempfile.TemporaryDirectory() as scratch:
        trial_data = TrialData(task, metric, prepared.train, prepared.validation)
        trial = run_trial(order, trial_data, context, Path(scratch))
        if trial.status != "scored":
            failure = StageError if trial.status == "failed" else InputError
            raise failure(f"{order.family} could not be trained: {str(trial.reason).rstrip('.')}.")
        provenance: dict[str, Any] = {"data_version": data_version(datasets), "roles": datasets["path"].roles}
        copy_bundle(Path(scratch) / TRIAL_BUNDLE, bundle, name=experiment.name, **provenance)
    prepared = replace(prepared, warnings=outline(datasets, prepared)["warnings"])
    if not len(prepared.test):
        return trial, prepared, None
    saved = Bundle.load(bundle, context.device)
    cases = task.cases(prepared.test, joined(prepared.train, prepared.validation))
    outputs = task.predict_lazily(saved.model.predict, cases.instances)
    return trial, prepared, task.score_outputs(outputs, saved.manifest.calibration, cases)


def check_experiment(experiment: Experiment) -> str | None:
    """Check the data, the metric, the families and their settings, so that a mistake does not wait for a later run.

    Streamed data and data at an address are left alone: it may be large, or open only to the cluster. Returns the
    task's name, if that is known.
    """
    data = experiment.data
    data.check()
    if data.stream or data.addresses:
        return experiment.task

    with tempfile.TemporaryDirectory() as scratch:
        task = split(experiment, read_files(experiment, data.fetch(Path(scratch)))).task
    metric_of(task, experiment)
    if experiment.families or experiment.search.searcher or experiment.search.scheduler:  # or spare the imports
        requested = [candidate_family(task, name, own) for name, own in requested_families(task, experiment).items()]
        check_algorithms(experiment, requested, trains_one=False)
    return task.name


def _order(experiment: Experiment, prepared: Prepared) -> TrialSpec:
    ((family, stated),) = (experiment.families or {}).items()
    try:  # outside the budget, and first, because a pretrained model's defaults depend on its size
        overrides = download_family(prepared.task, family, stated, lambda _: None)
    except SkippedError as error:
        raise InputError(f"{family} could not be trained: {error}") from None
    candidate = candidate_family(prepared.task, family, overrides)
    return TrialSpec(
        family=family,
        kind=candidate.kind,
        per_series=candidate.per_series,
        number=0,
        settings=candidate.first,
        seed=experiment.search.seed,
        seconds=experiment.search.budget_seconds,
    )


def _device(name: str | None) -> str:
    import torch

    from seqarena.components.training.devices import require_device

    return str(require_device(name or ("cuda" if torch.cuda.is_available() else "cpu")))

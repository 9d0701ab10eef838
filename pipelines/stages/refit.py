"""Make the Bundle that ships. A forecaster is fitted again on all the data; a text model ships as it was tested."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Bundle, Manifest, copy_bundle
from seqarena.components.core.ensemble import assemble, members_of
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.drift import write_profile
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.config import seconds
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import (
    FINAL,
    OUTLINE,
    STANDINGS,
    TEST,
    TESTED,
    TRAIN,
    TRIALS,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import history, joined, read_table, read_task, write_table
from seqarena.pipelines.search.outbox import Outbox
from seqarena.pipelines.search.records import TRIAL_BUNDLE, TRIAL_FILE, Standings, Trial, TrialSpec
from seqarena.pipelines.search.trial import TrialData, WorkerContext, run_trial
from seqarena.runtime.models import record_companions
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import BUNDLE, HISTORY, TESTED_BUNDLE

_REGISTER_SECONDS = 8
_WORTH_A_WORKER = 4.0  # seconds of fitting; a Ray worker needs about as many to start


def run(project: Project, channel: Channel) -> None:
    task, standings = read_task(project), Standings.model_validate(project.read(STANDINGS))
    outline, tested, final = project.read(OUTLINE), project.root / TESTED, project.root / FINAL
    provenance: dict[str, Any] = {
        "name": project.experiment.name,
        "data_version": outline["data_version"],
        "roles": Roles(**outline["roles"]),
    }
    if not task.refits_on_all_data:
        copy_bundle(tested, final / BUNDLE, **provenance)
        write_profile(final / BUNDLE, read_table(project.root / TRAIN))
        project.write_metrics("refit", {"rows": 0, "cpu_seconds": 0.0})
        return

    rows = joined(*(read_table(project.root / part) for part in (TRAIN, VALIDATION, TEST)))
    channel.say(f"Refitting {standings.winner} on all {len(rows):,} rows.")
    winner, began = standings.finalist(standings.winner), time.time()
    bundles = members_of(tested) if winner.members else {standings.winner: tested}
    learners = [trial for trial in map(standings.finalist, bundles) if trial.order.learns]
    exchange = project.shared / TRIALS / f"refit-{fingerprint(outline['data_version'], task.spec)}"
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        folders = {trial.order.family: Path(scratch) / standings.folder(trial.order.family) for trial in learners}
        _launch(project, channel, learners, TrialData(task, standings.metric, rows, None), folders, exchange)
        cpu_seconds = sum(_refitted(folder).cpu_seconds for folder in folders.values())
        for family, folder in folders.items():
            bundles[family] = _recalibrated(folder, bundles[family], rows)
        if winner.members:
            assemble(final / BUNDLE, Manifest.read(tested).model_copy(update=provenance), winner.members, bundles)
        else:
            copy_bundle(bundles[standings.winner], final / BUNDLE, **provenance)
    copy_bundle(tested, final / TESTED_BUNDLE, **provenance)
    exchange.delete()
    write_profile(final / BUNDLE, rows)
    if (stored := history(project, rows)) is not None:
        write_table(stored, final / HISTORY)
    record_companions(final)
    project.write_metrics("refit", {"rows": len(rows), "seconds": time.time() - began, "cpu_seconds": cpu_seconds})


def _launch(
    project: Project,
    channel: Channel,
    trials: list[Trial],
    trial_data: TrialData,
    folders: Mapping[str, Path],
    exchange: Storage,
) -> None:
    """Leave each trial's refit in its family's folder."""
    experiment, deadline = project.experiment, project.invocation.deadline
    here: list[Trial] = []
    on_train: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: -trial.fit_seconds):
        folders[trial.order.family].mkdir()
        elsewhere = trial.launcher == "train" or trial.device != "cpu" or experiment.resources.address
        (on_train if trial.order.is_neural and elsewhere else here).append(trial)

    if sum(trial.fit_seconds for trial in here[1:]) > _WORTH_A_WORKER:
        from seqarena.pipelines.stages.spreading import run_trials_in_parallel

        channel.join_ray()
        run_trials_in_parallel([_order(trial, deadline) for trial in here], trial_data, folders)
    else:
        for trial in here:
            order = _order(trial, deadline)
            saves = Outbox(exchange / "here").checkpointing(order, seconds(experiment.resources.checkpoint_every))
            run_trial(order, trial_data, WorkerContext(checkpointing=saves), folders[order.family], None)
    if not on_train:
        return
    from seqarena.pipelines.search.capacity import Capacity
    from seqarena.pipelines.search.launch import Launch
    from seqarena.pipelines.search.on_train import run_on_train

    channel.join_ray()
    placement = Capacity(project, channel.say).secure(exchange, on_train=True)
    launch = Launch.of(trial_data, placement, experiment)
    for trial in on_train:
        order = _order(trial, deadline).model_copy(update={"all_cores": placement.can_pool_cores})
        outbox = Outbox(exchange / fingerprint(trial.order.family, trial.order.settings))
        outbox.archive.delete()
        run_on_train(order, launch, outbox)
        outbox.unpack(folders[order.family])


def _order(winner: Trial, deadline: float | None) -> TrialSpec:
    """The winner's spec for a refit without validation: it trains up to the winner's best epoch."""
    settings = winner.order.settings
    if winner.history:
        settings = {**settings, "epochs": winner.history.best.epoch}
    # A refit with less time than the winner had would ship a worse model than the one that was tested.
    least = 1.2 * winner.fit_seconds
    allowed = deadline and max(deadline - time.time() - _REGISTER_SECONDS, least)
    if not winner.history:
        allowed = winner.order.seconds  # the same time limit, so a fit that it cut short is cut short again
    return winner.order.model_copy(update={"settings": settings, "seconds": allowed, "latest": None, "bar": ()})


def _refitted(folder: Path) -> Trial:
    refit = Trial.model_validate_json((folder / TRIAL_FILE).read_bytes())
    if refit.status != "scored":
        raise RuntimeError(f"the refit of {refit.order.family} {refit.status}: {refit.reason}")
    return refit


def _recalibrated(folder: Path, tested: Path, rows: pd.DataFrame) -> Path:
    """The refitted Bundle with the tested one's calibration carried over: no held-out rows are left to fit another."""
    bundle = folder / TRIAL_BUNDLE
    before, after = Bundle.load(tested), Bundle.load(bundle)
    calibration = before.task.refit_calibration(before.manifest.calibration, before.model, after.model, rows)
    Manifest.read(bundle).model_copy(update={"calibration": calibration}).write(bundle)
    return bundle

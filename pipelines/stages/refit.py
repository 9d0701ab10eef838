"""Make the Bundle that ships: the tested one, or its refit on all the data for a forecaster or a small file."""

import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from seqarena.components.core.bundle import Bundle, Manifest, copy_bundle
from seqarena.components.core.ensemble import assemble, members_of
from seqarena.components.core.task import Calibration
from seqarena.components.data.tables.dataset import Roles
from seqarena.components.drift import write_profile
from seqarena.components.fitting import fit
from seqarena.components.training.context import Checkpointing
from seqarena.pipelines.experiment.channel import Channel
from seqarena.pipelines.experiment.config import seconds
from seqarena.pipelines.experiment.fingerprint import fingerprint
from seqarena.pipelines.experiment.project import (
    EVALUATION,
    FINAL,
    OUTLINE,
    TEST,
    TESTED,
    TRAIN,
    TRIALS,
    VALIDATION,
    Project,
)
from seqarena.pipelines.experiment.tables import history, joined, read_table, read_task, write_table
from seqarena.pipelines.search.budget import ships_a_refit
from seqarena.pipelines.search.records import Standings, Trial
from seqarena.pipelines.stages.workers import Worker, WorkItem, resources_for, run_tasks
from seqarena.runtime.models import record_companions
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import BUNDLE, DISK_FULL, HISTORY, TESTED_BUNDLE

_REGISTER_SECONDS = 8
_SMALL_REFIT_ROOM = 2  # times its trial's seconds, which a small file's refit gets however late it is: it has more rows
_WORTH_PARALLEL_SECONDS = 4.0  # of fitting; a Ray worker needs about as many to start
_MOST_ROWS_TO_COPY = 10_000_000  # side by side, each fit has a copy in Ray's store and another in its worker


def run(project: Project, channel: Channel) -> None:
    task, outline, began = read_task(project), project.read(OUTLINE), time.time()
    tested, final = project.root / TESTED, project.root / FINAL
    provenance: dict[str, Any] = {
        "name": project.experiment.name,
        "data_version": outline["data_version"],
        "roles": Roles(**outline["roles"]),
    }
    standings = Standings.of(project)
    is_small = standings.finalist(standings.winner).folds > 0
    if not ships_a_refit(task, project.experiment, outline["split"]["test"], is_small=is_small):
        copy_bundle(tested, final / BUNDLE, **provenance)
        learnt = (TRAIN, VALIDATION) if is_small else (TRAIN,)
        write_profile(final / BUNDLE, joined(*(read_table(project.root / part) for part in learnt)))
        project.write_metrics("refit", {"rows": 0, "cpu_seconds": 0.0})
        return

    rows = joined(*(read_table(project.root / part) for part in (TRAIN, VALIDATION, TEST)))
    checkpoints = project.shared / TRIALS / f"refit-{fingerprint(outline['data_version'], task.spec)}"
    cpu_seconds = _refit_winner(project, channel, rows, checkpoints, provenance)
    copy_bundle(tested, final / TESTED_BUNDLE, **provenance)
    write_profile(final / BUNDLE, rows)
    if (stored := history(project, rows)) is not None:
        write_table(stored, final / HISTORY)
    record_companions(final)
    project.write_metrics("refit", {"rows": len(rows), "seconds": time.time() - began, "cpu_seconds": cpu_seconds})


def _refit_winner(
    project: Project, channel: Channel, rows: pd.DataFrame, checkpoints: Storage, provenance: dict[str, Any]
) -> float:
    """Write the final Bundle, and return the CPU seconds. Of an ensemble, each member that learns is refitted."""
    standings, tested = Standings.of(project), project.root / TESTED
    channel.echo(f"Refitting {standings.winner} on all {len(rows):,} rows.")
    winner, final = standings.finalist(standings.winner), project.root / FINAL / BUNDLE
    bundles = members_of(tested) if winner.members else {standings.winner: tested}
    again = project.read(EVALUATION).get("recalibrated")
    learners = [trial for trial in map(standings.finalist, bundles) if trial.order.learns]
    learners.sort(key=lambda trial: -trial.fit_seconds)
    deadline, every = project.invocation.deadline, seconds(project.experiment.resources.checkpoint_every)
    with tempfile.TemporaryDirectory(dir=project.root) as scratch:
        works = []
        for trial in learners:
            spec = trial.order
            file = checkpoints / f"{fingerprint(spec.family, spec.settings, spec.seed)}.pt"
            checkpointing = Checkpointing(every, partial(_put_checkpoint, file), file.get)
            refit = partial(
                refit_trial, trial, standings.metric, rows, deadline, checkpointing, None if winner.members else again
            )
            (output := Path(scratch) / standings.folder(spec.family)).mkdir()
            works.append(WorkItem(refit, resources_for(trial, project, channel), [bundles[spec.family]], output))
            bundles[spec.family] = output / BUNDLE
        is_slow = sum(trial.fit_seconds for trial in learners[1:]) > _WORTH_PARALLEL_SECONDS
        parallel = is_slow and len(rows) <= _MOST_ROWS_TO_COPY
        cpu_seconds = sum(run_tasks(works, project, channel, parallel=parallel), 0.0)
        # The refit of a single family has taken up any new calibration already.
        changes = provenance | ({"calibration": again} if again and (winner.members or not learners) else {})
        if winner.members:
            assemble(final, Manifest.read(tested).model_copy(update=changes), winner.members, bundles)
        else:
            copy_bundle(bundles[standings.winner], final, **changes)
    checkpoints.delete()
    return cpu_seconds


def refit_trial(
    trial: Trial,
    metric: str,
    rows: pd.DataFrame,
    deadline: float | None,
    checkpointing: Checkpointing | None,
    calibration: Calibration | None,
    inputs: Sequence[Path],
    output: Path,
    worker: Worker,
) -> float:
    """Fit the Bundle in `inputs` again on the `rows`, into `output`, and return the CPU seconds."""
    tested, spec = Bundle.load(inputs[0]), trial.order  # first, so that its imports take none of the time
    settings = tested.manifest.settings | trial.refit_settings
    if trial.folds:
        deadline = deadline and max(deadline - _REGISTER_SECONDS, time.time() + _SMALL_REFIT_ROOM * trial.seconds)
    elif trial.history:
        # A refit with less time than the trial had would ship a worse model than the one that was tested.
        deadline = deadline and max(deadline - _REGISTER_SECONDS, time.time() + 1.2 * trial.fit_seconds)
    else:
        deadline = spec.seconds and time.time() + spec.seconds  # a fit that this cut short is cut short again
    fit_context = worker.resources.fit_context(
        metric, worker.device, seed=spec.seed, deadline=deadline, checkpointing=checkpointing
    )
    began = time.process_time()
    bundle = fit(tested.task, spec.family, settings, rows, None, fit_context).bundle
    cpu_seconds = time.process_time() - began
    if worker.rank == 0:
        # No held-out rows are left to fit a calibration on, so the tested one is carried over.
        calibration = calibration or tested.manifest.calibration
        calibration = tested.task.refit_calibration(calibration, tested.model, bundle.model, rows)
        replace(bundle, manifest=bundle.manifest.model_copy(update={"calibration": calibration})).save(output / BUNDLE)
    return cpu_seconds


def _put_checkpoint(file: Storage, path: Path) -> None:
    try:
        file.put(path)
    except Exception as error:  # a moment's outage of the storage must not cost the run its model
        if DISK_FULL in str(error):
            raise
        print(f"The refit goes on without its checkpoint: {error}", file=sys.stderr)

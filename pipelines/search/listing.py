"""The document of `seqarena trials`."""

from typing import Any

from seqarena.components.base.errors import InputError, failing_as_damaged, suggest
from seqarena.pipelines.experiment.project import EXPERIMENT, STANDINGS, TRIALS, Project
from seqarena.pipelines.search.records import Standings, Trial
from seqarena.pipelines.search.store import latest_records
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace, check_name


def list_trials(workspace: Workspace, name: str, storage: str | None) -> dict[str, Any]:
    """The trials of the last search of `name` that have ended. One that ran elsewhere is read from the storage."""
    project = Project(workspace.experiment(check_name(name)))
    is_here, shared = storage is None and (project.root / EXPERIMENT).exists(), configured(storage)
    if is_here and (project.root / STANDINGS).exists():  # DVC removes it when a search begins
        trials = Standings.of(project).trials
    elif is_here:
        with failing_as_damaged(project.root / EXPERIMENT):
            problems = project.shared / TRIALS
        trials = latest_records(problems)
    elif not (shared and (trials := latest_records(project.place_in(shared) / TRIALS))):
        names = [file.parent.name for file in project.root.parent.glob(f"*/{EXPERIMENT}")]
        cure = suggest(name, names) if names and not shared else "For a job on a cluster, give its --storage."
        raise InputError(f"There are no trials of '{name}' in {shared.location if shared else workspace.root}. {cure}")
    return {"trials": [_row(trial) for trial in trials if not trial.members]}


def _row(trial: Trial) -> dict[str, Any]:
    return {
        "family": trial.order.family,
        "number": trial.order.number + 1,
        "seed": trial.order.seed,
        "settings": trial.order.settings,
        "status": {"scored": "finished", "stopped": "stopped"}.get(trial.status, "failed"),
        "epochs": trial.epochs,
        "validation": trial.validation,
        "seconds": trial.seconds,
        "reason": trial.reason,
    }

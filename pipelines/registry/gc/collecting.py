"""Work out what is still needed, and delete the rest in a safe order."""

import tempfile
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import Timeout
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.project import (
    EXPERIMENTS,
    INPUT,
    RUNS,
    SNAPSHOT,
    TASK,
    TEST,
    TRAIN,
    VALIDATION,
    Project,
)
from seqarena.pipelines.registry.gc import retention
from seqarena.pipelines.registry.gc.collector import GarbageCollector, UnsureError
from seqarena.runtime.storage import Storage
from seqarena.runtime.store import INCOMPLETE, open_store
from seqarena.runtime.workspace import Workspace

_A_VERSION_NEEDS = (INPUT, SNAPSHOT, TASK, TRAIN, VALIDATION, TEST)  # to be reproduced, and compared in a promotion


def collect(
    workspace: Workspace, storage: Storage | None, grace: float, *, versions: bool, dry_run: bool
) -> dict[str, Any]:
    """Delete what neither a version nor the next run needs, and return a document that says what was freed."""
    if not (workspace.has_store and (workspace.exists or storage)):
        cure = " Only the registry knows what a storage must keep: set MLFLOW_TRACKING_URI." if storage else ""
        raise InputError(f"Nothing has been run in the workspace {workspace.root} yet.{cure}")
    client, sweep = open_store(workspace), GarbageCollector(time.time() - grace, dry_run=dry_run)
    if storage:
        _check_owner(storage, client, workspace)
    with workspace.lock("gc"), ExitStack() as held:
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        projects = [Project(file.parent) for file in sorted(workspace.root.glob("experiments/*/invocation.json"))]
        busy = [project.root.name for project in projects if not _try_lock(held, workspace, project)]
        kept, doomed = retention.judge(client, workspace, sweep.before, sweep.notes, old_versions=versions)
        whole = [version for version in kept if INCOMPLETE not in version.tags]
        gone = [folder for version in doomed if (folder := retention.folder_of(workspace, version))]

        # Folders of another store's versions, as after a change of MLFLOW_TRACKING_URI, keep their data too.
        locks = {lock for lock in workspace.root.glob(f"models/*/*/{lineage.LOCK}") if lock.parent not in gone}
        # So does a version whose folder was deleted, since that comes back when it is next used.
        for version in whole:
            if retention.is_only_in_artifacts(workspace, version):
                with suppress(UnsureError):
                    locks.add(retention.lock_of(client, workspace, version, scratch))

        for version in [] if dry_run else doomed:
            retention.delete(client, workspace, version)
        for folder in gone:
            sweep.delete("versions", Storage(str(folder)))
        for project in projects:
            if project.root.name not in busy:
                sweep.trials(project)
        if busy:
            sweep.notes.append(f"'{busy[0]}' is running, so the shared cache was left alone.")
        else:
            sweep.scratch(workspace, projects)
            with sweep.unless_unsure("the cache"):
                needed = _hashes(locks, _A_VERSION_NEEDS) | _hashes(project.root / lineage.LOCK for project in projects)
                sweep.objects("cache", Storage(str(workspace.cache)), needed, time.time())
        if storage:
            last_runs = sweep.stored_trials(storage / EXPERIMENTS, busy, scratch / EXPERIMENTS)
            with sweep.unless_unsure("the DVC remote"):
                locks.update(retention.lock_of(client, workspace, version, scratch) for version in whole)
                needed = _hashes(locks, _A_VERSION_NEEDS) | _hashes(last_runs)
                sweep.objects("storage", lineage.remote_of(storage), needed, sweep.before)
    deleted = [f"{version.name}/{version.version}" for version in doomed]
    return {"dry_run": dry_run, "freed_bytes": dict(sweep.freed), "versions": deleted, "notes": sweep.notes}


def _check_owner(storage: Storage, client: MlflowClient, workspace: Workspace) -> None:
    """Refuse a storage that another MLflow store uses, since that store's versions would look like garbage."""
    storage.check()
    paths = [name.split("/") for name in (storage / EXPERIMENTS).files()]
    if not (runs := [path[2] for path in paths if len(path) == 3 and path[1] == RUNS]):
        raise InputError(f"No run has registered anything from the storage {storage.location}.")
    for run in runs:
        try:
            client.get_run(run)
        except MlflowException:
            raise InputError(
                f"{storage.location} holds the run {run}, which the MLflow store at {workspace.shown_tracking_uri} "
                "does not know. Set MLFLOW_TRACKING_URI to the store that uses this storage."
            ) from None


def _try_lock(held: ExitStack, workspace: Workspace, project: Project) -> bool:
    try:
        held.enter_context(workspace.lock(f"experiment-{project.root.name}").acquire(blocking=False))
    except Timeout:
        return False
    return True


def _hashes(locks: Iterable[Path], only: Collection[str] = ()) -> set[str]:
    found = set()
    for lock in filter(Path.exists, locks):
        try:
            found |= {out["md5"] for path, out in lineage.outputs(lock).items() if not only or path in only}
        except (InputError, KeyError):
            raise UnsureError(f"{lock} is damaged") from None
    return found

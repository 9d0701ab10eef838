"""Work out what is still needed, delete the rest in a safe order, and count what that frees."""

import re
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import Timeout
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment import project as paths
from seqarena.pipelines.gc import retention
from seqarena.pipelines.gc.tally import Tally
from seqarena.pipelines.registry.versions import all_versions, local_folder
from seqarena.runtime import links
from seqarena.runtime.registry import INCOMPLETE, artifact_path, download
from seqarena.runtime.storage import Storage
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace

# To be reproduced, and compared in a promotion.
_A_VERSION_NEEDS = (paths.INPUT, paths.SNAPSHOT, paths.TASK, paths.TRAIN, paths.VALIDATION, paths.TEST)
# A workspace may lie in the user's own folder, so only names that we make are matched.
_SCRATCH = (".restoring-*", *(f"models/*/.{doing}-*" for doing in ("registering", "fetching", "importing", "updating")))
_SCRATCH += (f"cache/{links.SCRATCH}*",)
_COPY = re.compile("(restored-)?[0-9a-f]{32}")


class _UnsureError(Exception):
    """It cannot be determined what is needed, so nothing may be deleted. The message is the first half of a note."""


def collect(
    workspace: Workspace, storage: Storage | None, grace: float, *, versions: bool, dry_run: bool
) -> dict[str, Any]:
    """Delete what neither a version nor the next run needs, and return a document that says what was freed."""
    if not (workspace.has_store and (workspace.exists or storage)):
        cure = " Only the registry knows what a storage must keep: set MLFLOW_TRACKING_URI." if storage else ""
        raise InputError(f"Nothing has been run in the workspace {workspace.root} yet.{cure}")
    collector = _Collector(workspace, time.time() - grace, dry_run=dry_run)
    if storage:
        collector.check_owner(storage)
    with workspace.lock("gc"), ExitStack() as held:
        deleted = collector.run(storage, held, old_versions=versions)
    return {"dry_run": dry_run, "freed_bytes": collector.tally.freed, "versions": deleted, "notes": collector.notes}


class _Collector:
    def __init__(self, workspace: Workspace, before: float, *, dry_run: bool) -> None:
        self.tally = Tally()
        self.notes: list[str] = []
        self._workspace, self._client, self._dry_run = workspace, open_store(workspace), dry_run
        self._before = before
        """What was written after this may belong to a process that holds no lock here."""

    def run(self, storage: Storage | None, held: ExitStack, *, old_versions: bool) -> list[str]:
        """Collect, keeping the experiments' locks in `held`, and return the versions that were deleted."""
        workspace, every = self._workspace, all_versions(self._client)
        scratch = Path(held.enter_context(tempfile.TemporaryDirectory()))
        projects = [paths.Project(file.parent) for file in sorted(workspace.root.glob("experiments/*/invocation.json"))]
        busy = []
        for project in projects:
            try:
                held.enter_context(workspace.lock(f"experiment-{project.root.name}").acquire(blocking=False))
            except Timeout:
                busy.append(project.root.name)

        unneeded = retention.abandoned(workspace, every, self._before)
        unneeded += retention.obsolete(self._client, workspace, every, self.notes) if old_versions else []
        kept = [version for version in every if INCOMPLETE not in version.tags and version not in unneeded]
        gone = [folder for version in unneeded if (folder := local_folder(workspace, version))]
        # Folders of another store's versions, as after a change of MLFLOW_TRACKING_URI, keep their data too.
        locks = {lock for lock in workspace.root.glob(f"models/*/*/{lineage.LOCK}") if lock.parent not in gone}
        # So does a version whose folder was deleted, since that comes back when it is next used.
        for version in kept:
            with suppress(_UnsureError):
                locks.update([self._lock_of(version, scratch)] if retention.has_run(workspace, version) else [])

        for version in unneeded:
            for folder in retention.artifact_folders(self._client, workspace, version):
                self.tally.count("versions", Storage(str(folder)))
            if not self._dry_run:
                retention.delete(self._client, workspace, version)
        for folder in gone:
            self._delete("versions", Storage(str(folder)))
        for project in projects:
            if project.root.name not in busy:
                self._delete_trials(project)
        if busy:
            self.notes.append(f"'{busy[0]}' is running, so the shared cache was left alone.")
        else:
            self._delete_scratch(projects)
            with self._unless_unsure("the cache"):
                needed = _hashes(locks, _A_VERSION_NEEDS) | _hashes(project.root / lineage.LOCK for project in projects)
                self._delete_objects("cache", Storage(str(workspace.cache)), needed, time.time())
        if storage:
            last_runs = self._delete_stored_trials(storage / paths.EXPERIMENTS, busy, scratch / paths.EXPERIMENTS)
            with self._unless_unsure("the DVC remote"):
                locks.update(self._lock_of(version, scratch) for version in kept)
                needed = _hashes(locks, _A_VERSION_NEEDS) | _hashes(last_runs)
                self._delete_objects("storage", lineage.remote_of(storage), needed, self._before)
        return [f"{version.name}/{version.version}" for version in unneeded]

    def check_owner(self, storage: Storage) -> None:
        """Refuse a storage that another MLflow store uses, since that store's versions would look like garbage."""
        storage.check()
        names = [name.split("/") for name in (storage / paths.EXPERIMENTS).files()]
        if not (runs := [name[2] for name in names if len(name) == 3 and name[1] == paths.RUNS]):
            raise InputError(f"No run has registered anything from the storage {storage.location}.")
        for run in runs:
            try:
                self._client.get_run(run)
            except MlflowException:
                raise InputError(
                    f"{storage.location} holds the run {run}, which the MLflow store at "
                    f"{self._workspace.shown_tracking_uri} does not know. Set MLFLOW_TRACKING_URI to its own store."
                ) from None

    def _lock_of(self, version: ModelVersion, scratch: Path) -> Path:
        """The path of the lock file of the run that made the version. For an imported version, no file is there."""
        if folder := local_folder(self._workspace, version):
            return folder / lineage.LOCK
        target = tempfile.mkdtemp(dir=scratch)
        if not (files := self._client.list_artifacts(str(version.run_id), artifact_path(version.version))):
            raise _UnsureError(f"The files of {version.name}/{version.version} cannot be seen from here")
        is_stored = any(Path(file.path).name == lineage.LOCK for file in files)
        return download(self._client, version, target, lineage.LOCK) if is_stored else Path(target, lineage.LOCK)

    def _delete(self, kind: str, place: Storage, size: int | None = None) -> None:
        self.tally.count(kind, place, size)
        if not self._dry_run:
            place.delete()

    @contextmanager
    def _unless_unsure(self, what: str) -> Iterator[None]:
        try:
            yield
        except _UnsureError as doubt:
            self.notes.append(f"{doubt}, so {what} was left alone.")

    def _delete_trials(self, project: paths.Project) -> None:
        trials, name = Storage(str(project.root / paths.TRIALS)), project.root.name
        if (project.root / paths.STANDINGS).exists():  # DVC removes it when a search begins
            self._delete("trials", trials)
        elif trials.files():
            self.notes.append(f"The search of '{name}' did not finish, so it keeps its trials to go on from.")

    def _delete_stored_trials(self, experiments: Storage, busy: Collection[str], scratch: Path) -> list[Path]:
        """Delete the trials of finished searches in the storage, and return the lock file of each last run.

        A run stores its state after all its trials, so a newer trial belongs to an unfinished search.
        """
        locks, files = [], experiments.files()
        for name in (path.partition("/")[0] for path in files if path.partition("/")[2] == paths.STATE):
            (experiments / name / paths.STATE).get_folder(scratch / name)
            locks.append(scratch / name / lineage.LOCK)
            written = [file.modified for path, file in files.items() if path.startswith(f"{name}/{paths.TRIALS}/")]
            if name not in busy and max(written, default=0) <= min(
                files[f"{name}/{paths.STATE}"].modified, self._before
            ):
                self._delete("storage", experiments / name / paths.TRIALS)
        return locks

    def _delete_objects(self, kind: str, store: Storage, needed: set[str], before: float) -> None:
        """Delete unneeded objects of a DVC cache or remote. One that is still linked stays, to be shared again."""
        objects = store / "files" / "md5"
        try:
            needed = lineage.with_contents(store, needed)
        except InputError as error:
            raise _UnsureError(str(error).removesuffix(".")) from None
        for name, file in objects.files().items():
            is_unneeded = name.replace("/", "") not in needed and file.modified <= before
            if is_unneeded and not self.tally.has_other_links(objects / name):
                self._delete(kind, objects / name, file.size)

    def _delete_scratch(self, projects: list[paths.Project]) -> None:
        """Delete what killed processes left behind, and copies of data that no experiment reads any more."""
        laid_out = [project for project in projects if (project.root / lineage.EXPERIMENT).exists()]
        read = [location for project in laid_out for location in project.experiment.data.locations.values()]
        copies = [folder for folder in self._workspace.root.glob("snapshots/*/") if _COPY.fullmatch(folder.name)]
        left = [folder for folder in copies if not any(f"{folder}/" in location for location in read)]
        left += [folder for pattern in _SCRATCH for folder in self._workspace.root.glob(pattern)]
        left += [folder for project in projects for folder in project.root.glob("tmp*")]
        for folder in left:
            if folder.is_dir() and folder.stat().st_mtime < self._before:
                self._delete("scratch", Storage(str(folder)))


def _hashes(locks: Iterable[Path], only: Collection[str] = ()) -> set[str]:
    found = set()
    for lock in filter(Path.exists, locks):
        try:
            found |= {out["md5"] for path, out in lineage.outputs(lock).items() if not only or path in only}
        except (InputError, KeyError):
            raise _UnsureError(f"{lock} is damaged") from None
    return found

"""Deleting each kind of leftover, and counting what that frees."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.experiment.project import STANDINGS, STATE, TRIALS, Project
from seqarena.runtime.storage import Storage
from seqarena.runtime.workspace import Workspace

# A workspace may lie in the user's own folder, so only names that we make are matched.
_SCRATCH = (".restoring-*", *(f"models/*/.{doing}-*" for doing in ("registering", "fetching", "importing")))
_COPY = re.compile("(restored-)?[0-9a-f]{32}")


class UnsureError(Exception):
    """It cannot be determined what is needed, so nothing may be deleted. The message is the first half of a note."""


class GarbageCollector:
    def __init__(self, before: float, *, dry_run: bool) -> None:
        self.before = before
        """What was written after this may belong to a process that holds no lock here."""
        self.freed = Counter(dict.fromkeys(["trials", "cache", "scratch", "versions", "storage"], 0))
        self.notes: list[str] = []
        self._dry_run = dry_run

    def delete(self, kind: str, place: Storage, size: int | None = None) -> None:
        self.freed[kind] += sum(file.size for file in place.files().values()) if size is None else size
        if not self._dry_run:
            place.delete()

    @contextmanager
    def unless_unsure(self, what: str) -> Iterator[None]:
        try:
            yield
        except UnsureError as doubt:
            self.notes.append(f"{doubt}, so {what} was left alone.")

    def trials(self, project: Project) -> None:
        trials, name = Storage(str(project.root / TRIALS)), project.root.name
        if (project.root / STANDINGS).exists():  # DVC removes it when a search begins
            self.delete("trials", trials)
        elif trials.files():
            self.notes.append(f"The search of '{name}' did not finish, so it keeps its trials to go on from.")

    def stored_trials(self, experiments: Storage, busy: Collection[str], scratch: Path) -> list[Path]:
        """Delete the trials of finished searches in the storage, and return the lock file of each last run.

        A run stores its state after all its trials, so a newer trial belongs to an unfinished search.
        """
        locks, files = [], experiments.files()
        for name in (path.partition("/")[0] for path in files if path.partition("/")[2] == STATE):
            (experiments / name / STATE).get_folder(scratch / name)
            locks.append(scratch / name / lineage.LOCK)
            written = [file.modified for path, file in files.items() if path.startswith(f"{name}/{TRIALS}/")]
            if name not in busy and max(written, default=0) <= min(files[f"{name}/{STATE}"].modified, self.before):
                self.delete("storage", experiments / name / TRIALS)
        return locks

    def objects(self, kind: str, store: Storage, needed: set[str], before: float) -> None:
        """Delete unneeded objects of a DVC cache or remote. Both store files by hash, with a listing per folder."""
        objects = store / "files" / "md5"
        listings = [objects / md5[:2] / md5[2:] for md5 in needed if md5.endswith(".dir")]
        needed = needed.union(*map(_listed, listings))
        for name, file in objects.files().items():
            if name.replace("/", "") not in needed and file.modified <= before:
                self.delete(kind, objects / name, file.size)

    def scratch(self, workspace: Workspace, projects: Sequence[Project]) -> None:
        """Delete what killed processes left behind, and copies of data that no experiment reads any more."""
        laid_out = [project for project in projects if (project.root / lineage.EXPERIMENT).exists()]
        read = [location for project in laid_out for location in project.experiment.data.locations.values()]
        copies = [folder for folder in workspace.root.glob("snapshots/*/") if _COPY.fullmatch(folder.name)]
        left = [folder for folder in copies if not any(f"{folder}/" in location for location in read)]
        left += [folder for pattern in _SCRATCH for folder in workspace.root.glob(pattern)]
        left += [folder for project in projects for folder in project.root.glob("tmp*")]
        left += [workspace.root / "ray" / project.root.name for project in projects]  # Tune's, before release 0.3
        for folder in left:
            if folder.is_dir() and folder.stat().st_mtime < self.before:
                self.delete("scratch", Storage(str(folder)))


def _listed(listing: Storage) -> set[str]:
    """The hashes of a folder's files. If its listing is absent, the folder is not in this store."""
    if (content := listing.read()) is None:
        return set()
    try:
        return {file["md5"] for file in json.loads(content)}
    except (ValueError, TypeError, KeyError):
        raise UnsureError(f"{listing.location} is damaged") from None

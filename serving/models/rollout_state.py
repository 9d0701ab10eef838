"""State that outlives a replica: the last version served for each alias, and the withdrawn challengers."""

import json
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.runtime.workspace import Workspace, check_name, write_atomically

FORMAT_VERSION = 1


class Release(NamedTuple):
    """A registered version. The number alone would not do, since an emptied registry counts from 1 again."""

    version: int
    run_id: str
    bundle_key: str | None = None
    """One run can make several Bundles. A record of release 0.3.0 does not say which it was."""


class Record(Settings):
    format_version: int = FORMAT_VERSION
    version: int
    run_id: str
    bundle_key: str | None = None
    registry: str
    time: float
    reason: str | None = None

    @property
    def release(self) -> Release:
        return Release(self.version, self.run_id, self.bundle_key)


def model_folder(workspace: Workspace, name: str) -> Path:
    """Where servers keep their files about a model."""
    return workspace.root / "serving" / "models" / check_name(name)


def newer(records: Mapping[str, Record], than: Mapping[str, Record]) -> dict[str, Record]:
    return {key: record for key, record in records.items() if key not in than or record.time > than[key].time}


class RolloutState:
    """Keeps each record in its own file, so replicas need no lock. The coordinator passes it to other machines."""

    def __init__(self, workspace: Workspace, names: Iterable[str]) -> None:
        self._workspace, self._names = workspace, set(names)
        files = ((name, path) for name in self._names for path in model_folder(workspace, name).glob("[!.]*.json"))
        # A power cut can leave one empty, and that must not keep the server from starting.
        self.all = {f"{name}/{path.stem}": _read(path) for name, path in files if path.stat().st_size}

    def last_served(self, name: str, alias: str) -> Release | None:
        record = self.all.get(f"{name}/alias-{alias}")
        return record.release if record and record.registry == self._workspace.shown_tracking_uri else None

    def record_served(self, name: str, alias: str, release: Release) -> None:
        self._add(f"{name}/alias-{alias}", release)

    def withdrawal(self, name: str, release: Release) -> str | None:
        """Why this challenger was withdrawn, if it was."""
        record = self.all.get(f"{name}/withdrawn-{release.version}")
        return record.reason if record and record.release in (release, release._replace(bundle_key=None)) else None

    def record_withdrawal(self, name: str, release: Release, reason: str) -> None:
        self._add(f"{name}/withdrawn-{release.version}", release, reason)

    def merge(self, records: Mapping[str, Record]) -> bool:
        """Store the `records` that are newer than ours, and return whether there were any."""
        fresh = {key: record for key, record in newer(records, self.all).items() if key.split("/")[0] in self._names}
        self.all = self.all | fresh
        for key, record in fresh.items():
            name, stem = key.split("/")
            with suppress(OSError):  # a full disk must not stop a swap, and the coordinator keeps the record too
                write_atomically(model_folder(self._workspace, name) / f"{stem}.json", record.model_dump_json(indent=1))
        return bool(fresh)

    def _add(self, key: str, release: Release, reason: str | None = None) -> None:
        # The record that this replaces may come from a machine whose clock is ahead.
        now = max(time.time(), self.all[key].time + 1e-3 if key in self.all else 0)
        registry = self._workspace.shown_tracking_uri
        self.merge({key: Record(**release._asdict(), registry=registry, time=now, reason=reason)})


def _read(path: Path) -> Record:
    try:
        document = json.loads(path.read_bytes())
        if document["format_version"] <= FORMAT_VERSION:
            return Record.model_validate(document)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged. Delete it: it holds only what a server remembered.") from None
    raise InputError(f"{path} was written by a newer seqarena. Upgrade seqarena.")

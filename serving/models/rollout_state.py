"""State that outlives a replica: the last version served for each alias, and the withdrawn challengers."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from seqarena.components.base.settings import Settings
from seqarena.components.base.versioned import read_versioned
from seqarena.runtime.workspace import Workspace, check_name, write_atomically

FORMAT_VERSION = 1


class VersionRef(NamedTuple):
    """Identifies a registered version. The number alone would not do, since an emptied registry counts from 1 again."""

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
    def ref(self) -> VersionRef:
        return VersionRef(self.version, self.run_id, self.bundle_key)


def newer(records: Mapping[str, Record], than: Mapping[str, Record]) -> dict[str, Record]:
    return {key: record for key, record in records.items() if key not in than or record.time > than[key].time}


class RolloutState:
    """One model's records, each in its own file, so replicas need no lock. The coordinator passes them on."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.folder = workspace.root / "serving" / "models" / check_name(name)
        self.records: dict[str, Record] = {}
        self._name, self._registry = name, workspace.shown_tracking_uri
        for path in self.folder.glob("[!.]*.json"):
            # A power cut can leave one empty, and that must not keep the server from starting.
            if path.stat().st_size and (found := read_versioned(path, FORMAT_VERSION, str(self.folder), "Delete it.")):
                self.records[f"{name}/{path.stem}"] = Record.parse(found, where=str(path))

    def last_served(self, alias: str) -> VersionRef | None:
        record = self.records.get(f"{self._name}/alias-{alias}")
        return record.ref if record and record.registry == self._registry else None

    def record_served(self, alias: str, ref: VersionRef) -> None:
        if ref != self.last_served(alias):
            self._add(f"{self._name}/alias-{alias}", ref)

    def withdrawal(self, ref: VersionRef) -> str | None:
        """Why this challenger was withdrawn, if it was."""
        record = self.records.get(f"{self._name}/withdrawn-{ref.version}")
        return record.reason if record and record.ref in (ref, ref._replace(bundle_key=None)) else None

    def record_withdrawal(self, ref: VersionRef, reason: str) -> None:
        self._add(f"{self._name}/withdrawn-{ref.version}", ref, reason)

    def merge(self, records: Mapping[str, Record]) -> bool:
        """Store those of the model's `records` that are newer than ours, and return whether there were any."""
        fresh = {key: one for key, one in newer(records, self.records).items() if key.startswith(f"{self._name}/")}
        self.records = self.records | fresh
        for key, record in fresh.items():
            with suppress(OSError):  # a full disk must not stop a swap, and the coordinator keeps the record too
                write_atomically(self.folder.parent / f"{key}.json", record.model_dump_json(indent=1))
        return bool(fresh)

    def _add(self, key: str, ref: VersionRef, reason: str | None = None) -> None:
        # The record that this replaces may come from a machine whose clock is ahead.
        now = max(time.time(), self.records[key].time + 1e-3 if key in self.records else 0)
        self.merge({key: Record(**ref._asdict(), registry=self._registry, time=now, reason=reason)})

"""A workspace's schedules and their histories, which any number of processes may use at once.

schedules/NAME/schedule.json
schedules/NAME/history/N.json    a firing, with its N.log
"""

import fcntl
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, Any

from seqarena.components.base.errors import InputError, failing_as_input, suggest
from seqarena.pipelines.schedules.records import Schedule, ScheduledRun
from seqarena.runtime.workspace import Workspace, check_name

KEPT_FIRINGS = 1000

_SCHEDULE = "schedule.json"
_CORRECTION = timedelta(hours=3)  # as in cron, a clock that is set back by more than this was simply wrong


@dataclass(frozen=True)
class Store:
    workspace: Workspace

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in self._root.glob(f"*/{_SCHEDULE}"))

    def get(self, name: str) -> Schedule:
        self._require(name)
        return Schedule.read(self._file(name))

    def add(self, schedule: Schedule, *, replace: bool = False) -> None:
        self.workspace.create()
        with self.workspace.lock("schedules"):
            if self._file(schedule.name).exists() and not replace:
                raise InputError(f"There is already a schedule '{schedule.name}'. Give --replace, or another --name.")
            with failing_as_input(f"Cannot write to {self._root}"):
                # Hooks and addresses may hold secrets.
                self._file(schedule.name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                schedule.write(self._file(schedule.name))

    def remove(self, name: str) -> None:
        """Remove the schedule. Its history stays, and a firing that has begun goes on."""
        self._require(name)
        with self.workspace.lock("schedules"):
            self._file(name).unlink(missing_ok=True)

    def claim(self, name: str, now: datetime) -> tuple[Schedule, datetime] | None:
        """The schedule and its due time, if it is due. One caller gets all the due times up to `now` as one firing."""
        with self.workspace.lock("schedules"):
            if not self._file(name).exists():
                return None
            schedule = self.get(name)
            due = schedule.next_due
            if due <= now or schedule.since > now + _CORRECTION:
                schedule.model_copy(update={"since": now}).write(self._file(name))
        return (schedule, due) if due <= now else None

    @contextmanager
    def turn(self, name: str, due: datetime | None, now: datetime) -> Iterator[tuple[ScheduledRun, IO[bytes] | None]]:
        """Record a new firing, and yield it with the schedule's lock. If that is held, yield it as skipped, with None.

        The lock belongs to the open file, so a process that inherits the file holds it even after this one is killed.
        """
        with self._lock_file(f"schedule-{name}") as lock:
            with self.workspace.lock("schedules"):
                free = _acquire(lock)
                earlier = self._firings(name, none_runs=free)
                firing = ScheduledRun(
                    schedule=name, number=max(self._numbers(name), default=0) + 1, due=due, started=now
                )
                if not free:
                    firing = firing.but(outcome="skipped", ended=now, message="An earlier firing is still running.")
                self.record(firing)
                self._forget(earlier[: max(len(earlier) + 1 - KEPT_FIRINGS, 0)])
            yield firing, lock if free else None

    def record(self, firing: ScheduledRun) -> None:
        firing.write(self.log(firing).with_suffix(".json"))

    def reread(self, firing: ScheduledRun) -> ScheduledRun:
        return ScheduledRun.read(self.log(firing).with_suffix(".json"))

    def history(self, name: str | None = None) -> list[ScheduledRun]:
        """The firings of one schedule or of all, removed ones too, oldest first."""
        if name is None:
            folders = self._root.glob("*/history")
            return sorted((f for folder in folders for f in self.history(folder.parent.name)), key=lambda f: f.started)
        if not self._history(name).exists():
            self._require(name)
            return []
        with self.workspace.lock("schedules"), self._lock_file(f"schedule-{name}") as lock:
            return self._firings(name, none_runs=_acquire(lock))

    def log(self, firing: ScheduledRun) -> Path:
        return self._history(firing.schedule) / f"{firing.number}.log"

    def shown(self, firing: ScheduledRun) -> dict[str, Any]:
        log = self.log(firing)
        return {
            **firing.model_dump(mode="json", exclude={"format_version"}),
            "action": firing.action,
            "log": str(log) if log.exists() else None,
        }

    @contextmanager
    def attended(self) -> Iterator[None]:
        """Hold the shared lock by which `has_daemon` detects a running daemon."""
        self.workspace.create()
        with self._lock_file("schedules-daemon") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield

    @property
    def has_daemon(self) -> bool:
        if not (self.workspace.root / "locks").exists():
            return False
        with self._lock_file("schedules-daemon") as lock:
            return not _acquire(lock)

    def _require(self, name: str) -> None:
        if not self._file(name).exists():
            raise InputError(f"There is no schedule '{name}' in {self.workspace.root}. {suggest(name, self.names())}")

    def _firings(self, name: str, *, none_runs: bool) -> list[ScheduledRun]:
        """The firings. With `none_runs`, any that is recorded as running has lost its processes, and is closed."""
        firings: list[ScheduledRun] = []
        for number in self._numbers(name):
            try:
                firing = ScheduledRun.read(self._history(name) / f"{number}.json")
            except InputError as error:  # a power cut may leave an empty record, which must not end the schedule
                warnings.warn(str(error), stacklevel=1)
                continue
            if none_runs and firing.outcome == "running":
                self.record(firing := self._orphaned(firing, firings))
            firings.append(firing)
        return firings

    def _orphaned(self, firing: ScheduledRun, earlier: list[ScheduledRun]) -> ScheduledRun:
        # Up to release 0.4.0, a firing's run left its result in a file.
        with suppress(OSError, ValueError, LookupError, TypeError):
            output = self.log(firing).with_suffix(".out")
            ended = datetime.fromtimestamp(output.stat().st_mtime, UTC)
            return firing.with_result(json.loads(output.read_bytes()), earlier).but(ended=ended)
        return firing.but(outcome="interrupted", message="Its daemon or trigger was killed, and it left no result.")

    def _numbers(self, name: str) -> list[int]:
        return sorted(int(path.stem) for path in self._history(name).glob("*.json") if path.stem.isdecimal())

    def _forget(self, firings: list[ScheduledRun]) -> None:
        for firing in firings:
            if firing.outcome != "running":
                for file in self._history(firing.schedule).glob(f"{firing.number}.*"):
                    file.unlink()

    def _lock_file(self, name: str) -> IO[bytes]:
        path = Path(self.workspace.lock(name).lock_file)
        path.parent.mkdir(exist_ok=True)
        return path.open("ab")

    @property
    def _root(self) -> Path:
        return self.workspace.root / "schedules"

    def _file(self, name: str) -> Path:
        return self._root / check_name(name) / _SCHEDULE

    def _history(self, name: str) -> Path:
        return self._file(name).with_name("history")


def _acquire(lock: IO[bytes]) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

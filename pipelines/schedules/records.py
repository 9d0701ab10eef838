"""The stored records of a schedule and of each of its firings."""

import re
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AwareDatetime, Field

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact, redact_address, split_address
from seqarena.components.base.settings import Settings
from seqarena.components.base.versioned import read_versioned
from seqarena.components.data.sources.addresses import has_host
from seqarena.components.data.sources.source import parse_source
from seqarena.pipelines.schedules.timetable import Timetable
from seqarena.runtime.workspace import write_atomically

FORMAT_VERSION = 1
_UNCHANGED = "The data and the settings are as before, so nothing was trained."

Action = Literal["run", "update"]
Outcome = Literal["running", "trained", "promoted", "refused", "unchanged", "failed", "skipped", "interrupted"]


class VersionedRecord(Settings):
    format_version: Literal[1] = 1

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_versioned(path, FORMAT_VERSION, f"The record {path}") or {})

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1) + "\n")


class Schedule(VersionedRecord):
    """A `run` command as it was typed, so that each firing reads the experiment file and the data anew."""

    name: str
    cron: str
    update_cron: str | None = Field(None, exclude_if=lambda cron: cron is None)
    """When the champion is updated on the experiment's data, between the runs."""
    timezone: str = "UTC"
    experiment: str
    flags: tuple[str, ...] = ()
    directory: str
    """Where the command runs, and so where its relative paths start."""
    jobs_url: str | None = None
    promote: bool = False
    timeout_seconds: float | None = None
    on_failure: str | None = None
    webhook: str | None = None
    since: AwareDatetime
    """Every due time up to this one has been handled."""

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.cron, self.timezone)

    @property
    def next_due(self) -> datetime:
        """The first time after `since` at which a run or an update is due."""
        crons = filter(None, (self.cron, self.update_cron))
        return min(Timetable(cron, self.timezone).next_after(self.since) for cron in crons)

    def action_at(self, now: datetime) -> Action:
        """What a firing does that has fallen due by `now`. A run takes in the new rows too, so it goes first."""
        return "update" if self.update_cron and self.timetable.next_after(self.since) > now else "run"

    def shown(self) -> dict[str, Any]:
        """The schedule, redacted for printing. A hook's command may hold a secret, so only its presence is shown."""
        return {
            **self.model_dump(include={"name", "cron", "timezone", "directory", "promote", "timeout_seconds"}),
            "update_cron": self.update_cron,
            "experiment": parse_source(self.experiment).redacted,
            "flags": [redact(flag) for flag in self.flags],
            "jobs_url": self.jobs_url and redact_address(self.jobs_url),
            "on_failure": self.on_failure is not None,
            "webhook": self.webhook and origin(self.webhook),
            "next": self.next_due.isoformat(),
        }


class Alert(Settings):
    """One call of a failure hook."""

    hook: Literal["command", "webhook"]
    error: str | None
    """None if the call worked."""


class ScheduledRun(VersionedRecord):
    schedule: str
    number: int
    due: AwareDatetime | None
    """The earliest time that this firing stands for. None if it was triggered."""
    started: AwareDatetime
    ended: AwareDatetime | None = None
    action: Action = Field("run", exclude_if=lambda action: action == "run")
    outcome: Outcome = "running"
    message: str = ""
    model: str | None = None
    version: int | None = None
    alerts: tuple[Alert, ...] = ()

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_result(self, result: dict[str, Any], history: "list[ScheduledRun]") -> Self:
        """This firing with the outcome that follows from its run's `result`."""
        model, version, stages = result["name"], result["winner"]["version"], result["stages"]
        earlier = [(one.model, one.version) for one in history if one.number < self.number]
        # A version can be new without a search: rows came that fall in the test part, or the last firing was cut short.
        # `register` alone proves nothing, since it also runs in each new workspace of a cluster.
        is_new = stages["register" if earlier else "refit"] == "ran" and (model, version) not in earlier
        if stages["search"] == "ran" or is_new:
            return self.but(model=model, version=version, outcome="trained", message=result["sentence"])
        return self.but(model=model, version=version, outcome="unchanged", message=_UNCHANGED)

    def with_update(self, result: dict[str, Any], history: "list[ScheduledRun]") -> Self:
        """This firing with the outcome that follows from its update's `result`."""
        model, version = result["name"], result["version"]
        if any((one.model, one.version) == (model, version) for one in history if one.number < self.number):
            return self.but(model=model, version=version, outcome="unchanged", message=_UNCHANGED)
        return self.but(model=model, version=version, outcome="trained", message=result["sentence"])

    def __str__(self) -> str:
        version = f" {self.model}/{self.version}" if self.version else ""
        errors = [alert.error for alert in self.alerts if alert.error]
        return " ".join([f"{self.schedule} #{self.number}: {self.outcome}{version}.", self.message, *errors])


class Request(Settings, allow_inf_nan=True, ser_json_inf_nan="constants"):
    """What a firing's process is given, on its standard input, since a schedule may hold secrets."""

    schedule: Schedule
    firing: ScheduledRun
    attach: bool
    deadline: float
    """By `time.monotonic()`."""


def check_address(flag: str, address: str) -> None:
    if not has_host(address, ("http", "https")) or re.search(r"[\s'\"]", address):
        raise InputError(f"{flag} takes an http:// or https:// address.")


def origin(address: str) -> str:
    """The scheme and host of a URL. The path is left out, since it is often a webhook's secret."""
    scheme, _, rest, _ = split_address(address)
    return f"{scheme}://{re.split('[/?#]', rest)[0]}" if rest else address.partition("/")[0]

"""One firing: the real `run` or `submit`, and then the gate of `promote`, or the failure hooks."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from seqarena.pipelines.schedules import hooks, outcomes
from seqarena.pipelines.schedules.commands import GRACE_SECONDS, CommandRunner, EndedError
from seqarena.pipelines.schedules.records import Schedule, ScheduledRun
from seqarena.pipelines.schedules.store import Store

_BAD_INPUT = 2


def fire(
    store: Store,
    schedule: Schedule,
    due: datetime | None,
    stopping: Callable[[], bool],
    echo: Callable[[str], None] = lambda text: None,
) -> ScheduledRun:
    """Fire now, and return the record. `stopping` is polled, and `echo` is given the log as it grows."""
    with store.turn(schedule.name, due, datetime.now(UTC)) as (firing, lock):
        if lock is None:
            return firing
        deadline = time.monotonic() + (schedule.timeout_seconds or math.inf)
        firing = _attempt(CommandRunner(store, schedule, firing, lock, deadline, stopping, echo))
        firing = firing.but(ended=datetime.now(UTC))
        with suppress(OSError):  # a full disk must not stop the alert; the write is repeated below
            store.record(firing)
    if firing.outcome == "failed":
        firing = firing.but(alerts=hooks.alert(schedule, store.shown(firing), store.log(firing)))
    store.record(firing)
    return firing


def describe(firing: ScheduledRun) -> str:
    version = f" {firing.model}/{firing.version}" if firing.version else ""
    errors = [alert.error for alert in firing.alerts if alert.error]
    return " ".join([f"{firing.schedule} #{firing.number}: {firing.outcome}{version}.", firing.message, *errors])


def _attempt(caller: CommandRunner) -> ScheduledRun:
    schedule, firing = caller.schedule, caller.firing
    try:
        if schedule.promote and schedule.jobs_url and not os.environ.get("MLFLOW_TRACKING_URI"):
            # The gate would judge whatever has that name in the workspace's own registry.
            raise EndedError("failed", "To promote what a cluster trained, set MLFLOW_TRACKING_URI to its server.")
        earlier = [one for one in caller.store.history(schedule.name) if one.number < firing.number]
        if schedule.jobs_url:
            result = _submit(caller, f"--jobs-url={schedule.jobs_url}")
        else:
            result = caller.call(["run", *schedule.flags], schedule.experiment, kept=True)
        firing = outcomes.finished(firing, result, earlier)
        if schedule.promote and outcomes.awaits_gate(firing, result, earlier):
            promotion = caller.call(["promote"], f"{firing.model}/{firing.version}")
            return firing.but(outcome="promoted", message=promotion["reason"])
    except EndedError as end:
        return firing.but(outcome=end.outcome, message=end.message)
    except OSError as error:
        return firing.but(outcome="failed", message=f"Cannot use {error.filename or 'the log'}: {error.strerror}.")
    return firing


def _submit(caller: CommandRunner, cluster: str) -> Any:
    """Submit a job and follow it. A job outlives the command that follows it, so it has to be stopped by its id."""
    try:
        job = caller.call(["submit", cluster, "--detach", *caller.schedule.flags], caller.schedule.experiment)["job"]
    except EndedError as end:
        if end.status == _BAD_INPUT and _is_running_on(caller, cluster):
            raise EndedError("skipped", end.message) from None
        raise
    try:
        return caller.call(["jobs", cluster, "follow"], job, kept=True)
    except EndedError as end:
        if end.status is None:
            try:
                in_grace = replace(caller, deadline=time.monotonic() + GRACE_SECONDS, stopping=lambda: False)
                in_grace.call(["jobs", cluster, "stop"], job)
            except EndedError:
                end.message += f" The job {job} could not be stopped, and may still be running."
        raise


def _is_running_on(caller: CommandRunner, cluster: str) -> bool:
    try:
        jobs = caller.call(["jobs", cluster], "list", quiet=True)["jobs"]
    except EndedError:
        return False
    return any(job["name"] == caller.schedule.name and job["status"] in ("pending", "running") for job in jobs)

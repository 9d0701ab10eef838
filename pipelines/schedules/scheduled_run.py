"""One firing: the real `run` or `submit`, and then the gate of `promote`, or the failure hooks."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact
from seqarena.pipelines.schedules import hooks, outcomes
from seqarena.pipelines.schedules.commands import GRACE_SECONDS, CommandRunner, EndedError
from seqarena.pipelines.schedules.records import Schedule, ScheduledRun
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.environment import apply_defaults

UNFINISHED = ("failed", "skipped", "interrupted")

_BAD_INPUT = 2


def fire(
    store: Store,
    schedule: Schedule,
    due: datetime | None,
    stopping: Callable[[], bool],
    echo: Callable[[str], None] = lambda text: None,
    attach: bool = False,
) -> ScheduledRun:
    """Fire now, and return the record.

    Args:
        store: Where the firing is recorded.
        schedule: What to run.
        due: The time that the firing stands for, or None if it was triggered.
        stopping: Polled; when it is true, the firing is interrupted.
        echo: Is given the log as it grows.
        attach: Follow the model's job if the cluster is running one, and leave the job running if interrupted.
    """
    with store.turn(schedule.name, due, datetime.now(UTC)) as (firing, lock):
        if lock is None:
            return firing
        deadline = time.monotonic() + (schedule.timeout_seconds or math.inf)
        firing = _attempt(CommandRunner(store, schedule, firing, lock, deadline, stopping, echo), attach)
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


def _attempt(runner: CommandRunner, attach: bool) -> ScheduledRun:
    schedule, firing = runner.schedule, runner.firing
    try:
        ungated_after = _mark_for_gate(runner) if schedule.promote else None
        earlier = [one for one in runner.store.history(schedule.name) if one.number < firing.number]
        if schedule.jobs_url:
            result = _submit(runner, f"--jobs-url={schedule.jobs_url}", attach)
        else:
            result = runner.call(["run", *schedule.flags], schedule.experiment, kept=True)
        firing, winner = outcomes.finished(firing, result, earlier), result["winner"]
        is_owed = ungated_after is not None and firing.model == schedule.name and winner["version"] > ungated_after
        if schedule.promote and winner["alias"] == "challenger" and (firing.outcome == "trained" or is_owed):
            promotion = runner.call(["promote"], f"{firing.model}/{firing.version}")
            firing = firing.but(outcome="promoted", message=promotion["reason"])
    except EndedError as end:
        firing = firing.but(outcome=end.outcome, message=end.message)
    except OSError as error:
        return firing.but(outcome="failed", message=f"Cannot use {error.filename or 'the log'}: {error.strerror}.")
    if schedule.promote and firing.outcome not in UNFINISHED:
        from seqarena.pipelines.schedules import gate_marker

        gate_marker.clear(runner.store.workspace, schedule.name)
    return firing


def _mark_for_gate(runner: CommandRunner) -> int | None:
    if runner.schedule.jobs_url and not os.environ.get("MLFLOW_TRACKING_URI"):
        # The gate would judge whatever has that name in the workspace's own registry.
        raise EndedError("failed", "To promote what a cluster trained, set MLFLOW_TRACKING_URI to its server.")
    apply_defaults()
    from mlflow.exceptions import MlflowException  # MLflow takes seconds to import

    from seqarena.pipelines.schedules import gate_marker

    try:
        return gate_marker.mark(runner.store.workspace, runner.schedule.name)
    except (InputError, MlflowException) as error:
        raise EndedError("failed", redact(str(error))) from None


def _submit(runner: CommandRunner, cluster: str, attach: bool) -> Any:
    """Submit a job and follow it. A job outlives the command that follows it, so it has to be stopped by its id."""
    try:
        job = runner.call(["submit", cluster, "--detach", *runner.schedule.flags], runner.schedule.experiment)["job"]
    except EndedError as end:
        if end.status != _BAD_INPUT or not (job := _running_job(runner, cluster)):
            raise
        if not attach:
            raise EndedError("skipped", end.message) from None
    try:
        return runner.call(["jobs", cluster, "follow"], job, kept=True)
    except EndedError as end:
        if attach and end.outcome == "interrupted":
            end.message = f"It was stopped, and the job {job} goes on. The next firing follows it."
        elif end.status is None:
            try:
                in_grace = replace(runner, deadline=time.monotonic() + GRACE_SECONDS, stopping=lambda: False)
                in_grace.call(["jobs", cluster, "stop"], job)
            except EndedError:
                end.message += f" The job {job} could not be stopped, and may still be running."
        raise


def _running_job(runner: CommandRunner, cluster: str) -> str | None:
    try:
        jobs = runner.call(["jobs", cluster], "list", quiet=True)["jobs"]
    except EndedError:
        return None
    running = (job for job in jobs if job["status"] in ("pending", "running"))
    return next((job["id"] for job in running if job["name"] == runner.schedule.name), None)

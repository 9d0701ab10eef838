"""Fires a schedule: starts the firing's process, ends it at its timeout or when stopped, and calls the hooks."""

import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from seqarena.components.base.redaction import redact
from seqarena.pipelines.schedules import hooks
from seqarena.pipelines.schedules.processes import run_process
from seqarena.pipelines.schedules.records import Action, Request, Schedule, ScheduledRun
from seqarena.pipelines.schedules.store import Store

_GRACE_SECONDS = 20.0  # within the 30 that Kubernetes waits after SIGTERM


def fire(
    store: Store,
    schedule: Schedule,
    due: datetime | None,
    stopping: Callable[[], bool],
    echo: Callable[[str], None] = lambda text: None,
    attach: bool = False,
    action: Action = "run",
) -> ScheduledRun:
    """Fire now, and return the record.

    Args:
        store: Where the firing is recorded.
        schedule: What to run.
        due: The time that the firing stands for, or None if it was triggered.
        stopping: Polled; when it is true, the firing is interrupted.
        echo: Is given the log as it grows.
        attach: Follow the model's job if the cluster is running one, and leave the job running if interrupted.
        action: Whether to run the experiment, or to update its champion.
    """
    with store.turn(schedule.name, due, datetime.now(UTC)) as (firing, lock):
        if lock is None:
            return firing
        store.record(firing := firing.but(action=action))
        deadline = time.monotonic() + (schedule.timeout_seconds or math.inf)
        request = Request(schedule=schedule, firing=firing, attach=attach, deadline=deadline)
        try:
            status = _perform(store, request, lock, stopping, echo)
            if (firing := store.reread(firing)).outcome == "running":
                firing = _cut_short(firing, schedule, status, store.log(firing), stopped=stopping())
        except OSError as error:
            message = f"Cannot use {error.filename or 'the log'}: {error.strerror}."
            firing = firing.but(outcome="failed", message=message)
        firing = firing.but(ended=datetime.now(UTC))
        with suppress(OSError):  # a full disk must not stop the alert; the write is repeated below
            store.record(firing)
    if firing.outcome == "failed":
        firing = firing.but(alerts=hooks.alert(schedule, store.shown(firing), store.log(firing)))
    store.record(firing)
    return firing


def _perform(
    store: Store, request: Request, lock: IO[bytes], stopping: Callable[[], bool], echo: Callable[[str], None]
) -> int | None:
    """Run `firing.perform` in a process of its own. Return its exit status, or None if it had to be ended."""
    workspace, log = store.workspace, store.log(request.firing)
    command = [sys.executable, "-P", "-m", "seqarena", "schedule", "trigger", f"--workspace={workspace.root}"]
    # A relative SQLite path must not move with the working directory.
    tracking = {"MLFLOW_TRACKING_URI": workspace.tracking_uri} if os.environ.get("MLFLOW_TRACKING_URI") else {}
    log.touch()
    with log.open(errors="replace") as news:

        def give_up() -> bool:
            echo(news.read())
            return stopping() or time.monotonic() > request.deadline

        status = run_process(
            [*command, "--json", "--perform", "--", request.schedule.name],
            request.model_dump_json(),
            log,
            give_up,
            _GRACE_SECONDS,
            cwd=request.schedule.directory,
            env={**os.environ, **tracking},
            pass_fds=[lock.fileno()],  # so that no other firing starts while it lives, even if we are killed
        )
        echo(news.read())
    return status


def _cut_short(
    firing: ScheduledRun, schedule: Schedule, status: int | None, log: Path, *, stopped: bool
) -> ScheduledRun:
    """The outcome of a firing whose process recorded none. Its message so far says what became of its job."""
    if stopped:
        cause = "It was stopped. The next firing goes on from the finished trials."
    elif status is None:
        cause = f"It was ended at its timeout of {schedule.timeout_seconds or 0:g} s."
    elif status < 0:
        cause = f"It was killed by signal {-status}."
    else:
        cause = _error_message(log) or f"It exited with {status}."
    return firing.but(outcome="interrupted" if stopped else "failed", message=f"{cause} {firing.message}".strip())


def _error_message(log: Path) -> str:
    """The message of a command that failed: its own, or else the last line of a traceback."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 8192, 0))
        tail = "\n" + file.read().decode(errors="replace").replace("\0", "").strip()
    _, own, message = tail.rpartition("\nseqarena: ")
    return redact(" ".join(message.removeprefix("error: ").split()) if own else tail.rpartition("\n")[2])

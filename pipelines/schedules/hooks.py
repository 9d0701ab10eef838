"""Call a schedule's failure hooks: a command and a webhook. A hook's own failure is recorded, and never raised."""

import json
import os
import queue
import threading
import time
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError
from seqarena.components.data.sources.addresses import fill_variables
from seqarena.pipelines.schedules.processes import run_process
from seqarena.pipelines.schedules.records import Alert, Schedule, origin

HOOK_SECONDS = 30.0


def alert(schedule: Schedule, firing: dict[str, Any], log: Path) -> tuple[Alert, ...]:
    """Call the schedule's hooks with `firing`, as `schedule history` prints it."""
    # Slack and the chat services that follow it show `text`.
    document = {**firing, "text": f"The seqarena schedule '{schedule.name}' failed: {firing['message']}"}
    alerts = []
    if schedule.on_failure:
        alerts.append(Alert(hook="command", error=_run(schedule.on_failure, Path(schedule.directory), document, log)))
    if schedule.webhook:
        alerts.append(Alert(hook="webhook", error=_post(schedule.webhook, document)))
    return tuple(alerts)


def _run(command: str, directory: Path, document: dict[str, Any], log: Path) -> str | None:
    variables = {f"SEQARENA_{key.upper()}": document[key] or "" for key in ("schedule", "message", "log")}
    options = {"shell": True, "env": {**os.environ, **variables}}
    options["cwd"] = directory if directory.is_dir() else log.parent  # the failure may be that it is missing
    deadline = time.monotonic() + HOOK_SECONDS
    try:
        status = run_process(command, json.dumps(document), log, lambda: time.monotonic() > deadline, 1, **options)
    except OSError as error:
        return f"The failure command could not be started: {error.strerror}."
    if status is None:
        return f"The failure command was ended after {HOOK_SECONDS:g} s."
    return f"The failure command exited with {status}." if status else None


def _post(address: str, document: dict[str, Any]) -> str | None:
    import requests

    answers: queue.Queue[str | None] = queue.Queue()
    webhook = f"The webhook at {origin(address)}"
    try:
        address = fill_variables(address)
    except InputError:  # its text would quote the path
        return f"{webhook} has a variable that is not set, or an @ that must be written as %40."
    late = f"{webhook} did not answer in {HOOK_SECONDS:g} s."

    def send() -> None:
        try:
            with requests.post(address, json=document, timeout=HOOK_SECONDS, stream=True, allow_redirects=False) as got:
                answers.put(None if got.status_code < 300 else f"{webhook} answered {got.status_code}.")
        except requests.Timeout:
            answers.put(late)
        except (OSError, ValueError) as error:  # its text would quote the whole address
            answers.put(f"{webhook} could not be reached ({type(error).__name__}).")

    # The timeout of requests bounds each wait for a byte, and not the whole call.
    threading.Thread(target=send, daemon=True).start()
    try:
        return answers.get(timeout=HOOK_SECONDS)
    except queue.Empty:
        return late

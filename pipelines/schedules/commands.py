"""Run a firing's seqarena commands in subprocesses, and turn a failed command into the firing's outcome."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from seqarena.components.base.redaction import redact
from seqarena.pipelines.schedules.processes import wait
from seqarena.pipelines.schedules.records import Outcome, Schedule, ScheduledRun
from seqarena.pipelines.schedules.store import Store

SEQARENA = [sys.executable, "-P", "-m", "seqarena"]
GRACE_SECONDS = 20.0  # within the 30 that Kubernetes waits after SIGTERM

_GATE_SAID_NO = 3


class EndedError(Exception):
    """Ends a firing early, with the outcome and message to record."""

    def __init__(self, outcome: Outcome, message: str, status: int | None = None) -> None:
        self.outcome, self.message = outcome, message
        self.status = status
        """The command's exit status, or None if we stopped the command."""


@dataclass(frozen=True)
class CommandRunner:
    store: Store
    schedule: Schedule
    firing: ScheduledRun
    lock: IO[bytes]
    deadline: float
    stopping: Callable[[], bool]
    echo: Callable[[str], None]

    def call(self, command: list[str], subject: str, *, kept: bool = False, quiet: bool = False) -> Any:
        """Run a seqarena command and return its JSON. With `kept`, that goes to a file that outlives this process."""
        workspace, log = self.store.workspace, self.store.log(self.firing)
        # A relative SQLite path must not move with the working directory.
        tracking = {"MLFLOW_TRACKING_URI": workspace.tracking_uri} if os.environ.get("MLFLOW_TRACKING_URI") else {}
        with (
            self.store.output(self.firing).open("w+b") if kept else tempfile.TemporaryFile() as printed,
            log.open("ab") as logged,
            log.open(errors="replace") as news,
        ):
            news.seek(0, os.SEEK_END)
            process = subprocess.Popen(
                [*SEQARENA, command[0], f"--workspace={workspace.root}", "--json", *command[1:], "--", subject],
                cwd=self.schedule.directory,
                env={**os.environ, **tracking},
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=subprocess.DEVNULL if quiet else logged,
                pass_fds=[self.lock.fileno()],  # so that no other firing starts while it lives, even if we are killed
                start_new_session=True,
            )

            def give_up() -> bool:
                self.echo(news.read())
                return self.stopping() or time.monotonic() > self.deadline

            by_itself = wait(process, give_up, GRACE_SECONDS)
            self.echo(news.read())
            printed.seek(0)
            if process.returncode:
                raise self._ending(command[0], process.returncode, by_itself, judged=_has_scores(printed))
            try:
                return json.load(printed)
            except ValueError:
                raise EndedError("failed", f"seqarena {command[0]} ended without printing its result.", 0) from None

    def _ending(self, command: str, status: int, by_itself: bool, *, judged: bool) -> EndedError:
        if self.stopping():
            return EndedError("interrupted", "It was stopped. The next firing goes on from the finished trials.")
        if not by_itself:
            return EndedError("failed", f"It was ended at its timeout of {self.schedule.timeout_seconds or 0:g} s.")
        if status < 0:
            return EndedError("failed", f"seqarena {command} was killed by signal {-status}.", status)
        message = _error_message(self.store.log(self.firing)) or f"seqarena {command} exited with {status}."
        refused = judged and (command, status) == ("promote", _GATE_SAID_NO)
        return EndedError("refused" if refused else "failed", message, status)


def _has_scores(printed: IO[Any]) -> bool:
    """Whether the gate printed a score. If it could not compare, as when the storage is down, the firing has failed."""
    try:
        return json.load(printed)["score"] is not None
    except (ValueError, KeyError, TypeError):
        return False


def _error_message(log: Path) -> str:
    """The message of a command that failed: its own, or else the last line of a traceback."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 8192, 0))
        tail = "\n" + file.read().decode(errors="replace").replace("\0", "").strip()
    _, own, message = tail.rpartition("\nseqarena: ")
    return redact(" ".join(message.removeprefix("error: ").split()) if own else tail.rpartition("\n")[2])

"""Run a subprocess that may have to be ended, with all that it has started."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_POLL_SECONDS = 0.1


def run_process(
    command: str | list[str], given: str, log: Path, give_up: Callable[[], bool], grace_seconds: float, **options: Any
) -> int | None:
    """Return the exit status of `command`, which reads the line `given` and prints to `log`.

    If `give_up` comes true first, its process group gets SIGTERM, then SIGKILL after `grace_seconds`, and the status
    is None. The `options` are those of `subprocess.Popen`.
    """
    # The input is a file, since a pipe would block if it were never read.
    with tempfile.TemporaryFile(buffering=0) as stdin, log.open("ab") as out:
        stdin.write(f"{given}\n".encode())
        stdin.seek(0)
        process = subprocess.Popen(command, stdin=stdin, stdout=out, stderr=out, start_new_session=True, **options)
    try:
        while not give_up():
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
        return None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(grace_seconds)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

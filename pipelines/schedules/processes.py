"""Wait for a subprocess, and terminate its process group if asked to give up."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress

_POLL_SECONDS = 0.1


def wait(process: subprocess.Popen[bytes], give_up: Callable[[], bool], grace_seconds: float) -> bool:
    """Wait for a process that leads its own group. If `give_up` comes true first, end the group and return False."""
    try:
        while not give_up():
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
                return True
        return False
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(grace_seconds)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

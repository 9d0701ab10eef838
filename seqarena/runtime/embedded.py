"""A private Ray instance that stays on loopback and cannot outlive the process that asked for it.

Ray is started by a child process, this module run as a script. That keeps Ray's environment out of the caller, and
ties Ray's life to a pipe: however the caller ends, `kill -9` included, the child sees the pipe close and cleans up.
"""

import contextlib
import os
import secrets
import shutil
import site
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO

import psutil

from seqarena.components.base.errors import StageError
from seqarena.runtime.environment import apply_defaults

_ATTEMPTS = 2  # Ray gives its node a fixed 30 s to come up, which a machine that is busy for a moment can miss


class EmbeddedRay(contextlib.AbstractContextManager["EmbeddedRay"]):
    """A private Ray instance. Nothing starts until `start` or `address` is called."""

    def __init__(self, log: IO[str] | None = None) -> None:
        self.client_environment = {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Ray on loopback on Linux too
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        """What a process needs in its environment, before it imports Ray, to join this instance."""
        self._log = log
        self._process: subprocess.Popen[str] | None = None
        self._address = ""

    def start(self) -> None:
        """Start Ray, without waiting for it to be ready."""
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                env={**os.environ, **self.client_environment},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log or subprocess.DEVNULL,
                text=True,
                start_new_session=True,  # Ctrl-C goes to the caller alone, which decides when Ray ends
            )

    def address(self) -> str:
        """Wait until Ray is up, and return its address."""
        for _ in range(_ATTEMPTS):
            self.start()
            assert self._process
            assert self._process.stdout
            self._address = self._address or self._process.stdout.readline().strip()
            if self._address:
                return self._address
            self.__exit__()
        raise StageError(f"Ray did not start in {_ATTEMPTS} attempts.")

    def __exit__(self, *_: object) -> None:
        if self._process is not None:
            self._process.communicate()  # closes the pipe, and waits for the child to clean up
            self._process = None


def _host() -> None:
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    scratch = Path(tempfile.mkdtemp(prefix="seqarena-", dir=_short_temporary_folder()))
    threading.Thread(target=_start, args=(scratch, reply), daemon=True).start()
    while os.read(0, 1):
        pass
    _end_descendants()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def _start(scratch: Path, reply: IO[str]) -> None:
    with reply:
        apply_defaults()
        _move_home(scratch)
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):  # DDP would pick the outward interface
            os.environ[name] = "lo0" if sys.platform == "darwin" else "lo"
        os.environ.setdefault("RAY_worker_niceness", "0")  # at Ray's own 15, any other work starves the trials
        import ray

        ray.init("local", include_dashboard=False, log_to_driver=False, _temp_dir=str(scratch))
        print(ray.get_runtime_context().gcs_address, file=reply, flush=True)
    # Linux signals a process whose parent *thread* has ended, and Ray's processes ask for that signal.
    threading.Event().wait()


def _move_home(scratch: Path) -> None:
    """Point HOME at `scratch`, but leave the user's caches and AWS files where they are.

    Ray queries cloud metadata addresses to learn where it runs, unless HOME holds ray_bootstrap_config.yaml.
    """
    home = Path.home()
    cache = Path(os.environ.setdefault("XDG_CACHE_HOME", str(home / ".cache")))
    os.environ.setdefault("HF_HOME", str(cache / "huggingface"))
    os.environ.setdefault("AWS_CONFIG_FILE", str(home / ".aws" / "config"))
    os.environ.setdefault("AWS_SHARED_CREDENTIALS_FILE", str(home / ".aws" / "credentials"))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ["HOME"] = str(scratch)


def _short_temporary_folder() -> str:
    """A temporary folder with a short path. Ray puts sockets in it, whose paths are limited to about 100 bytes."""
    return folder if len(folder := tempfile.gettempdir()) <= 20 else "/tmp"


def _end_descendants() -> None:
    doomed: set[psutil.Process] = set()
    # Each is suspended first, so that none can start another between the listing and the kill.
    while fresh := set(psutil.Process().children(recursive=True)) - doomed:
        for process in fresh:
            with contextlib.suppress(psutil.Error):
                process.suspend()
        doomed |= fresh
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    give_up = time.time() + 10
    while any(map(_is_alive, doomed)) and time.time() < give_up:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


if __name__ == "__main__":
    _host()

"""How the stages, which run in a process of their own, talk to the command that started it.

Events are prefixed lines on the stages' standard output; all other output is log. Ray's address arrives on standard
input, whose closing also tells the stages that the command has died. Under a bare `dvc repro` there is no such command,
so a stage prints for itself and starts its own Ray.
"""

import json
import os
import queue
import signal
import sys
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal, NamedTuple

from seqarena.components.base.phrases import printable
from seqarena.runtime.embedded import EmbeddedRay

if TYPE_CHECKING:
    from seqarena.runtime.cluster import Node

_MARK = "\x1eseqarena "

Kind = Literal["began", "progress", "expects_ray", "needs_ray", "refused", "crashed"]


class Event(NamedTuple):
    kind: Kind
    text: str


def decode(line: str) -> Event | None:
    """The event in a line of a stage's output, if there is one."""
    _, mark, payload = line.partition(_MARK)
    return Event(*json.JSONDecoder().raw_decode(payload)[0]) if mark else None


class Channel(ExitStack):
    """The stages' end of the channel. Open it before Ray is imported."""

    def __init__(self, address: str | None, *, supervised: bool) -> None:
        super().__init__()
        self._address = address
        self._replies: queue.Queue[str] = queue.Queue()
        self._own_ray: EmbeddedRay | None = None
        self._supervised = supervised
        self.began = time.time()
        """When the current stage began."""
        if self._supervised:
            threading.Thread(target=self._listen, daemon=True).start()
        elif address is None:
            self._own_ray = self.enter_context(EmbeddedRay())
            os.environ.update(self._own_ray.client_environment)

    def send(self, kind: Kind, text: str = "") -> None:
        text = printable(text)
        if self._supervised:
            os.write(1, f"{_MARK}{json.dumps([kind, text])}\n".encode())
        else:
            print(text, file=sys.stderr)

    def begin(self, stage: str) -> None:
        self.began = time.time()
        self.send("began", stage)

    def say(self, text: str) -> None:
        """Show the user a line of progress."""
        self.send("progress", text)

    def expect_ray(self) -> None:
        """Start the embedded Ray in the background, because a later stage will probably ask for it."""
        if self._supervised:
            self.send("expects_ray")

    def join_ray(self) -> "list[Node]":
        """Connect to Ray unless already connected, and return its live nodes."""
        import ray

        from seqarena.runtime.cluster import connect, live_nodes

        if not ray.is_initialized():
            connect(self._ray_address())
            self.callback(ray.shutdown)
        return live_nodes()

    def _ray_address(self) -> str:
        """Where Ray is. The embedded one is started by the first stage that asks, and serves the later ones."""
        if self._address is None and self._own_ray:
            self._address = self._own_ray.address()
        if self._address is None:
            self.send("needs_ray")
            self._address = self._replies.get()
        return self._address

    def _listen(self) -> None:
        while reply := os.read(0, 4096):
            self._replies.put(reply.decode().strip())
        os.killpg(0, signal.SIGKILL)  # DVC and the stages have a process group to themselves

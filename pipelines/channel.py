"""How a stage, which DVC runs as a process of its own, talks to the command that started DVC.

Events go up as marked lines on standard output; everything unmarked is log. Ray's address comes down on standard
input, whose closing also tells the stage that the command has died. Under a bare `dvc repro` there is no such command,
so the stage prints for itself and starts its own Ray.
"""

import json
import os
import queue
import signal
import sys
import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal, NamedTuple

from seqarena.runtime.embedded import EmbeddedRay

if TYPE_CHECKING:
    from seqarena.runtime.cluster import Node

SUPERVISED = "SEQARENA_SUPERVISED"
_MARK = "\x1eseqarena "

Kind = Literal["began", "progress", "needs_ray", "refused", "crashed"]


class Event(NamedTuple):
    kind: Kind
    text: str


def decode(line: str) -> Event | None:
    """The event in a line of a stage's output, if there is one."""
    _, mark, payload = line.partition(_MARK)
    return Event(*json.JSONDecoder().raw_decode(payload)[0]) if mark else None


class Channel(ExitStack):
    """A stage's end. Open it before Ray is imported."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address
        self._replies: queue.Queue[str] = queue.Queue()
        self._own_ray: EmbeddedRay | None = None
        self._nodes: list[Node] | None = None
        self._supervised = bool(os.environ.pop(SUPERVISED, None))
        if self._supervised:
            threading.Thread(target=self._listen, daemon=True).start()
        elif address is None:
            self._own_ray = self.enter_context(EmbeddedRay())
            os.environ.update(self._own_ray.client_environment)

    def send(self, kind: Kind, text: str = "") -> None:
        if self._supervised:
            os.write(1, f"{_MARK}{json.dumps([kind, text])}\n".encode())
        else:
            print(text, file=sys.stderr)

    def say(self, text: str) -> None:
        """Show the user a line of progress."""
        self.send("progress", text)

    def join_ray(self) -> "list[Node]":
        """Connect this stage to Ray, once, and list its nodes."""
        if self._nodes is None:
            import ray

            from seqarena.runtime.cluster import connect

            self._nodes = connect(self._ray_address())
            self.callback(ray.shutdown)
        return self._nodes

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
        os.killpg(0, signal.SIGKILL)  # DVC and this stage have a process group to themselves

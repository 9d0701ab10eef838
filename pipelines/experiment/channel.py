"""What a stage has of its surroundings: the command that started it, and Ray.

The stages run in a process of their own. Events are prefixed lines on its standard output, and all other output is
log. Its standard input closes when the command dies. Under a bare `dvc repro` a stage prints for itself.
"""

import json
import os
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

Kind = Literal["began", "progress", "leaders", "refused", "crashed"]


class Leaders(NamedTuple):
    """A search so far: how many trials have ended, the leading families' validation scores, and what is running."""

    trials: int
    metric: str
    scores: list[tuple[str, float]]
    running: list[str]


class Event(NamedTuple):
    kind: Kind
    text: str


def decode(line: str) -> Event | None:
    """The event in a line of a stage's output, if there is one."""
    _, mark, payload = line.partition(_MARK)
    return Event(*json.JSONDecoder().raw_decode(payload)[0]) if mark else None


class Channel(ExitStack):
    """The stages' end of the channel. Open it before Ray is imported. Without an `address` it owns an embedded Ray."""

    def __init__(self, address: str | None, *, supervised: bool) -> None:
        super().__init__()
        self._address, self._supervised = address, supervised
        self.began = time.time()
        """When the current stage began."""
        self._embedded = self.enter_context(EmbeddedRay(sys.stderr if supervised else None))
        if address is None:
            os.environ.update(self._embedded.client_environment)
        if supervised:
            threading.Thread(target=_end_with_the_command, daemon=True).start()

    def send(self, kind: Kind, text: str = "") -> None:
        text = printable(text)
        if self._supervised:
            os.write(1, f"{_MARK}{json.dumps([kind, text])}\n".encode())
        else:
            print(text, file=sys.stderr)

    def begin(self, stage: str) -> None:
        self.began = time.time()
        self.send("began", stage)
        if stage == "search":
            self.expect_ray()  # while the stage imports its libraries

    def echo(self, text: str) -> None:
        """Show the user a line of progress."""
        self.send("progress", text)

    def show_leaders(self, leaders: Leaders) -> None:
        if self._supervised:
            self.send("leaders", json.dumps(leaders))

    def expect_ray(self) -> None:
        """Start the embedded Ray in the background, because a later stage will probably ask for it."""
        if self._supervised and self._address is None:
            self._embedded.start()

    def join_ray(self) -> "list[Node]":
        """Connect to Ray unless already connected, and return its live nodes."""
        import ray

        from seqarena.runtime.cluster import connect, live_nodes

        if not ray.is_initialized():
            connect(self._address or self._embedded.address())
            self.callback(ray.shutdown)
        return live_nodes()


def _end_with_the_command() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)  # DVC and the stages have a process group to themselves

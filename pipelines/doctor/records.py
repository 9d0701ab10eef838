"""What the doctor is asked, and what it finds."""

from typing import Literal

from seqarena.components.base.settings import Settings

CHECK_MARK = "seqarena: check: "
"""Starts each line of the checking process that holds a `Check`."""


class Request(Settings):
    address: str
    storage: str | None
    workspace: str
    deadline: float


class Check(Settings):
    """One finding. Unless it is `ok`, its message names the cure."""

    check: str
    node: str | None = None
    """The node's host, or None for the machine that runs the doctor."""
    status: Literal["ok", "warning", "failed"] = "ok"
    message: str

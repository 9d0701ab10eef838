"""How a server tells `gc` which versions it needs: by a file lock, and for other workspaces by a tag."""

import fcntl
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from seqarena.runtime.workspace import RESULT, Workspace

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

RENEWAL_SECONDS = 300
_LEASE_SECONDS = 3 * RENEWAL_SECONDS
_LEASE = "seqarena.served."


def hold(folder: Path, user: object) -> Callable[[], None]:
    """Protect the version in `folder` from `gc` until the result is called, `user` is freed or the process ends."""
    held = ExitStack()
    with suppress(OSError):  # the folder is not a registered version, or its file system has no locks
        fcntl.flock(held.enter_context((folder / RESULT).open("rb")), fcntl.LOCK_SH)
    return weakref.finalize(user, held.close)


def is_held(folder: Path) -> bool:
    """Whether any process holds the version in `folder`. Where that cannot be told, it counts as held."""
    try:
        with (folder / RESULT).open("r+b") as record:  # NFS gives an exclusive lock only to a writer
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return True
    return False


def renew_lease(workspace: Workspace, name: str, number: int) -> None:
    """Record in the registry that `workspace` serves this version. Call it every `RENEWAL_SECONDS`."""
    from seqarena.runtime.registry import RegisteredModel  # MLflow takes seconds to import

    client = RegisteredModel.open(workspace, name).client
    client.set_model_version_tag(name, str(number), _LEASE + workspace.identity(), str(time.time()))


def is_leased_elsewhere(workspace: Workspace, version: "ModelVersion") -> bool:
    """Whether a server of another workspace has lately renewed its lease."""
    own = _LEASE + workspace.identity()
    renewals = [float(value) for key, value in version.tags.items() if key.startswith(_LEASE) and key != own]
    return time.time() - max(renewals, default=0) < _LEASE_SECONDS

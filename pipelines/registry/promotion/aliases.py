"""Move the champion alias, for a promotion or a rollback. MLflow has no compare-and-set, so a lock guards the move."""

import getpass
import os
import random
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from mlflow import MlflowClient

from seqarena.components.base.errors import GateError
from seqarena.runtime.promotions import MOVE, Move, aliases_of, moves_of
from seqarena.runtime.store import CHALLENGER, CHAMPION

_CLAIM = "seqarena.moving."
_CLAIM_SECONDS = 60  # an older claim is assumed to be a dead process's


def move_champion(client: MlflowClient, name: str, **facts: Any) -> Move:
    """Make and record the `Move` with these `facts`, unless the champion is no longer its `previous`."""
    with _turn(client, name):
        move = Move(by=_user(), at=datetime.now(UTC).isoformat(timespec="seconds"), **facts)
        model = client.get_registered_model(name)
        number = max(moves_of(model), default=0) + 1
        if (champion := aliases_of(model).get(CHAMPION)) != move.previous:
            now = "was removed" if champion is None else f"became {name}/{champion}"
            raise GateError(f"The champion {now} meanwhile, so nothing was changed.")
        # The alias goes first: without its record a move looks like one by hand, and a rollback still undoes it.
        client.set_registered_model_alias(name, CHAMPION, str(move.version))
        client.set_registered_model_tag(name, f"{MOVE}{number}", move.model_dump_json())
        # A run may have registered a new challenger since, which stays.
        if aliases_of(client.get_registered_model(name)).get(CHALLENGER, 0) in (move.version, move.previous):
            client.delete_registered_model_alias(name, CHALLENGER)
    return move


@contextmanager
def _turn(client: MlflowClient, name: str) -> Iterator[None]:
    """A lock across machines, kept in model tags. Each caller writes its claim first, so two cannot both see none."""
    own, give_up = f"{_CLAIM}{uuid.uuid4().hex}", time.monotonic() + 2 * _CLAIM_SECONDS
    while time.monotonic() < give_up:
        try:
            client.set_registered_model_tag(name, own, str(time.time()))
            tags = client.get_registered_model(name).tags
            others = {key: float(tags[key]) for key in tags if key.startswith(_CLAIM) and key != own}
            if all(time.time() - made > _CLAIM_SECONDS for made in others.values()):
                for key in others:
                    client.delete_registered_model_tag(name, key)
                yield
                return
        finally:
            client.delete_registered_model_tag(name, own)
        time.sleep(random.uniform(0.05, 0.5))
    raise GateError(f"Another command keeps the aliases of '{name}' claimed: see its tags {_CLAIM}* in MLflow.")


def _user() -> str:
    try:
        login = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        login = str(os.getuid())
    return f"{os.environ.get('MLFLOW_TRACKING_USERNAME') or login}@{socket.gethostname()}"

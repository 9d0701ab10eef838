"""Move a model's champion, and read who moved it, when and why. Each move is a tag in MLflow, for all to see."""

import getpass
import json
import os
import random
import socket
import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Literal

from mlflow import MlflowClient

from seqarena.components.base.errors import GateError, InputError
from seqarena.components.base.settings import Settings
from seqarena.runtime.registry import CHALLENGER, CHAMPION, RegisteredModel

FORMAT_VERSION = 1
MOVE = "seqarena.move."
"""The prefix of a move's tag, followed by its number. Each move has its own tag, so writers never overwrite others."""
FIRST_VERSION = "seqarena.first_version"
"""The tag with the number of the version that became champion without the gate, or 0 until there is one."""
_CLAIM = "seqarena.moving."
_CLAIM_SECONDS = 60  # an older claim is assumed to be a dead process's


class Move(Settings):
    """A promotion or rollback, which moved the champion from the version `previous` to `version`."""

    format_version: int = FORMAT_VERSION
    action: Literal["promote", "rollback"]
    version: int
    previous: int | None
    by: str
    at: str
    reason: str
    forced: bool = False
    """Whether the gate refused and was overridden."""
    metric: str | None = None
    score: float | None = None
    previous_score: float | None = None


def first_version(model: RegisteredModel) -> int:
    """The model's first champion: 1, unless that registration was interrupted. Release 0.3.0 wrote no such tag."""
    return int(model.entry().tags.get(FIRST_VERSION, 1))


def moves_of(model: RegisteredModel) -> dict[int, Move]:
    """The moves by their numbers, oldest first."""
    moves = {}
    for key, value in model.entry().tags.items():
        if not key.startswith(MOVE):
            continue
        try:
            newer = json.loads(value)["format_version"] > FORMAT_VERSION
            if not newer:
                moves[int(key.removeprefix(MOVE))] = Move.model_validate_json(value)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"The tag {key} of the model '{model.name}' is damaged. Delete it in MLflow.") from None
        if newer:
            raise InputError(f"The model '{model.name}' was promoted by a newer seqarena. Upgrade seqarena.")
    return dict(sorted(moves.items()))


def earlier_champions(model: RegisteredModel, versions: Collection[int]) -> list[int]:
    """Those of `versions` that repeated rollbacks would restore, in that order."""
    return rollback_targets([*moves_of(model).values()], model.aliases().get(CHAMPION), versions, first_version(model))


def rollback_targets(
    moves: Sequence[Move], champion: int | None, versions: Collection[int], first: int = 1
) -> list[int]:
    """The champions before `champion` that are in `versions` and were not rolled back, latest first.

    An alias that is not where the last move left it was moved by hand. That counts as a rollback if it now names an
    earlier champion, and as a promotion otherwise.
    """
    line = [first]  # a name's first version is its champion without any move

    def arrive(version: int | None) -> None:
        if version in line:
            del line[len(line) - line[::-1].index(version) :]
        elif version is not None:
            line.append(version)

    for move in moves:
        arrive(move.previous)
        if move.action == "promote":
            line.append(move.version)
        else:
            arrive(move.version)
    arrive(champion)
    return [version for version in dict.fromkeys(reversed(line)) if version != champion and version in versions]


def move_champion(model: RegisteredModel, **facts: Any) -> Move:
    """Make and record the `Move` with these `facts`, unless the champion is no longer its `previous`."""
    client, name = model.client, model.name
    with _registry_lock(client, name):  # MLflow has no compare-and-set
        move = Move(by=_user(), at=datetime.now(UTC).isoformat(timespec="seconds"), **facts)
        number = max(moves_of(model), default=0) + 1
        if (champion := model.aliases().get(CHAMPION)) != move.previous:
            now = "was removed" if champion is None else f"became {name}/{champion}"
            raise GateError(f"The champion {now} meanwhile, so nothing was changed.")
        # The alias goes first: without its record a move looks like one by hand, and a rollback still undoes it.
        client.set_registered_model_alias(name, CHAMPION, str(move.version))
        client.set_registered_model_tag(name, f"{MOVE}{number}", move.model_dump_json())
        # A run may have registered a new challenger since, which stays.
        if model.aliases().get(CHALLENGER, 0) in (move.version, move.previous):
            client.delete_registered_model_alias(name, CHALLENGER)
    return move


@contextmanager
def _registry_lock(client: MlflowClient, name: str) -> Iterator[None]:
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

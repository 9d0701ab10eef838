"""Who moved a model's champion, when and why. Each move is a tag in MLflow, for every workspace to see."""

import json
from collections.abc import Collection, Sequence
from typing import Literal

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.runtime.store import CHAMPION, complete_versions

FORMAT_VERSION = 1
MOVE = "seqarena.move."
"""The prefix of a move's tag, followed by its number. Each move has its own tag, so writers never overwrite others."""
FIRST_VERSION = "seqarena.first_version"
"""The tag with the number of the version that became champion without the gate, or 0 until there is one."""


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


def aliases_of(model: RegisteredModel) -> dict[str, int]:
    return {alias: int(number) for alias, number in model.aliases.items()}


def first_version(model: RegisteredModel) -> int:
    """The model's first champion: 1, unless that registration was interrupted. Release 0.3.0 wrote no such tag."""
    return int(model.tags.get(FIRST_VERSION, 1))


def moves_of(model: RegisteredModel) -> dict[int, Move]:
    """The moves by their numbers, oldest first."""
    moves = {}
    for key, value in model.tags.items():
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


def earlier_champions(client: MlflowClient, name: str) -> list[int]:
    """The versions that repeated rollbacks would restore, in that order."""
    model = client.get_registered_model(name)
    moves, champion = [*moves_of(model).values()], aliases_of(model).get(CHAMPION)
    return rollback_targets(moves, champion, complete_versions(client, name), first_version(model))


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

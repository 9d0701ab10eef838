"""Who moved a model's champion, when and why. Each move is a tag in MLflow, for every workspace to see."""

import json
from collections.abc import Collection, Sequence
from typing import Literal

from mlflow import MlflowClient
from mlflow.entities.model_registry import RegisteredModel

from seqarena.components.core.errors import InputError
from seqarena.components.core.settings import Settings
from seqarena.runtime.store import CHAMPION, whole_versions

FORMAT_VERSION = 1
MOVE = "seqarena.move."
"""Followed by the move's number. A tag of its own for each, so that no writer can lose another's."""
FIRST_VERSION = "seqarena.first_version"
"""The number of the version that became champion without the gate, or 0 while the name awaits it."""


class Move(Settings):
    """The champion went from the version `previous` to `version`."""

    format_version: int = FORMAT_VERSION
    action: Literal["promote", "rollback"]
    version: int
    previous: int | None
    by: str
    at: str
    reason: str
    forced: bool = False
    """The gate said no, and was overridden."""
    metric: str | None = None
    score: float | None = None
    previous_score: float | None = None


def aliases_of(model: RegisteredModel) -> dict[str, int]:
    return {alias: int(number) for alias, number in model.aliases.items()}


def first_version(model: RegisteredModel) -> int:
    """It is 1 unless that registration was interrupted. Names from release 0.3.0 have no such tag."""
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
    return way_back(moves, champion, whole_versions(client, name), first_version(model))


def way_back(moves: Sequence[Move], champion: int | None, versions: Collection[int], first: int = 1) -> list[int]:
    """Those of `versions` that led to `champion` and were not rolled back, latest first.

    An alias that is not where the last move left it was moved by hand: back, if to an earlier champion, and else on.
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

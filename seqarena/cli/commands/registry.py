"""The commands that list versions and move the champion."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from seqarena.cli.commands.flags import READ_OPTIONS, Commands, Emit, add_options, given
from seqarena.cli.output import display
from seqarena.components.base.errors import GateError
from seqarena.components.base.phrases import format_number
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.pipelines.experiment.config import Search
from seqarena.runtime.workspace import Workspace

if TYPE_CHECKING:
    from seqarena.pipelines.registry.gate import Outcome

_HASH_SHOWN = 8


def add_commands(commands: Commands) -> None:
    parser = commands.add("models", models, "list versions, aliases, scores and promotions")
    parser.add_argument("name", metavar="NAME", nargs="?", help="only this model")

    parser = commands.add("promote", promote, "make the challenger the champion, unless it is worse or too slow")
    parser.add_argument("name", metavar="NAME", help="NAME (its challenger), NAME@alias or NAME/3")
    parser.add_argument("--data", metavar="FILE", help="Labelled data to compare on, in place of the test parts.")
    parser.add_argument(
        "--max-latency", metavar="DURATION", help="The slowest allowed, such as 20ms (its experiment's)."
    )
    parser.add_argument("--force", action="store_true", help="Promote whatever the gate says, if the version loads.")
    add_options(parser, "reading", READ_OPTIONS)

    parser = commands.add("rollback", rollback, "restore the champion before this one")
    parser.add_argument("name", metavar="NAME", help="a registered model")


def models(arguments: Namespace, emit: Emit) -> None:
    from seqarena.pipelines.registry.listing import list_models

    workspace = Workspace.at(arguments.workspace)
    found = list_models(workspace, arguments.name)
    rows = [_version_row(model["name"], version) for model in found for version in model["versions"]]
    display.table(rows, f"There are no models in {workspace.root}.")
    if rows := [_move_row(model["name"], move) for model in found for move in model["history"]]:
        print()
        display.table(rows)
    emit({"models": found})


def promote(arguments: Namespace, emit: Emit) -> None:
    limit = Search.parse(given(arguments, ["max_latency"])).max_latency_ms
    reading = ReadOptions.parse(given(arguments, READ_OPTIONS))
    from seqarena.pipelines.registry import gate

    workspace = Workspace.at(arguments.workspace)
    outcome = gate.promote(workspace, arguments.name, arguments.data, reading, limit, force=arguments.force)
    if used := outcome.held_out:
        print(
            f"Compared on {used['used']:,} {used['unit']} of {used['source']}, after dropping {used['dropped']:,} "
            "that either version was trained or chosen on."
        )
    _finish(outcome, "promoted", "Promoted by force" if outcome.forced else "Promoted", emit)


def rollback(arguments: Namespace, emit: Emit) -> None:
    from seqarena.pipelines.registry import gate

    _finish(gate.rollback(Workspace.at(arguments.workspace), arguments.name), "rolled_back", "Rolled back", emit)


def _finish(outcome: Outcome, key: str, done: str, emit: Emit) -> None:
    """Print the outcome. The JSON document is emitted even on a refusal, so that a script can read the reason."""
    document = asdict(outcome)
    moved = not document.pop("refused") and outcome.version != outcome.previous
    for note in outcome.notes:
        print(note)
    emit({key: moved, **document})
    if outcome.refused:
        raise GateError(outcome.reason)
    print(outcome.reason)
    if moved:
        print(f"{done}: {outcome.name}/{outcome.version} is now the champion.")


def _version_row(name: str, version: dict[str, Any]) -> dict[str, str]:
    metric = version["metric"]
    return {
        "model": f"{name}/{version['version']}",
        "aliases": ",".join(version["aliases"]) or "-",
        "family": version["family"] or "-",
        "metric": metric or "-",
        **{part: format_number((version[part] or {}).get(metric)) for part in ("validation", "test")},
        "data": (version["data_version"] or "-")[:_HASH_SHOWN],
        "registered (UTC)": _minute(version["created"]),
    }


def _move_row(name: str, move: dict[str, Any]) -> dict[str, str]:
    return {
        "champion": f"{name}/{move['version']}",
        "in place of": f"{name}/{move['previous']}" if move["previous"] else "-",
        "how": "forced" if move["forced"] else move["action"],
        "metric": move["metric"] or "-",
        "score": format_number(move["score"]),
        "against": format_number(move["previous_score"]),
        "by": move["by"],
        "when (UTC)": _minute(move["at"]),
    }


def _minute(time: str) -> str:
    return time[:16].replace("T", " ")

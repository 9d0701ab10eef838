"""The argument parser. Each module of commands adds its own subcommands, and imports its libraries only when run."""

import argparse
from importlib.metadata import version
from typing import Any, NoReturn

from seqarena.cli.commands import doctor, export, jobs, predict, registry, schedule, serve, train, updating, workspace
from seqarena.cli.commands.flags import Commands
from seqarena.components.base.phrases import printable


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)  # an abbreviation would break when a flag is added

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"seqarena: error: {printable(message)}. See '{self.prog} --help'.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="seqarena", description="Race sequence models against honest baselines; serve the winner.")
    parser.add_argument("--version", action="version", version=f"seqarena {version('seqarena')}")
    commands = Commands(parser)
    for group in (train, predict, export, updating, serve, registry, jobs, schedule, workspace, doctor):
        group.add_commands(commands)
    return parser

"""Helpers that declare commands and flags. An experiment's flags come from its pydantic model, so they cannot drift."""

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, get_args

import yaml

from seqarena.cli.commands.values import metavar, race_choices
from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import flag
from seqarena.components.core.catalog import TASKS
from seqarena.components.data.tables.dataset import ReadOptions, TransformName
from seqarena.pipelines.experiment.config import OPTIONS, SECTIONS

DATA_OPTIONS = [option for option, section in OPTIONS.items() if section == "data"]
RUN_OPTIONS = [option for option, section in OPTIONS.items() if section != "data"]
READ_OPTIONS = list(ReadOptions.model_fields)
MODEL = "NAME (its champion), NAME@alias, NAME/3 or a Bundle folder"

_DATA = "a file, SOURCE,TARGET, a folder, a glob, an http(s) or s3 address, sample:NAME, or an experiment .yaml"

Emit: TypeAlias = Callable[[object], None]
"""Prints the command's one JSON document, if --json asked for it."""
Handler: TypeAlias = Callable[[Namespace, Emit], None]


class Commands:
    """The subcommands of a parser."""

    def __init__(self, parser: ArgumentParser, metavar: str = "COMMAND") -> None:
        self._parsers = parser.add_subparsers(dest=metavar.lower(), metavar=metavar, required=True)

    def add(self, name: str, handler: Handler, summary: str) -> ArgumentParser:
        added = self._parser(name, summary)
        added.set_defaults(handler=handler)
        added.add_argument("--workspace", metavar="DIR", help="Where runs live (SEQARENA_WORKSPACE, else ./arena).")
        added.add_argument("--json", action="store_true", help="Print one JSON document; the rest goes to stderr.")
        return added

    def group(self, name: str, summary: str) -> "Commands":
        """Add a command that has subcommands of its own."""
        return Commands(self._parser(name, summary), "ACTION")

    def _parser(self, name: str, summary: str) -> ArgumentParser:
        return self._parsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def add_experiment(parser: ArgumentParser, run_options: list[str]) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--task", help=f"One of {', '.join(TASKS)}. Inferred, like all that is not given.")
    add_settings(parser, DATA_OPTIONS, run_options)


def add_race(parser: ArgumentParser) -> None:
    """Add all the flags of `run`."""
    add_experiment(parser, RUN_OPTIONS)
    parser.add_argument("--families", metavar="NAMES", help="Race only these, as ets,lstm. The naive baseline stays.")
    list_choices(parser)


def list_choices(parser: ArgumentParser) -> None:
    """End the command's help with the families and the metrics."""
    parser.epilog, parser.formatter_class = race_choices(), RawDescriptionHelpFormatter


def add_settings(parser: ArgumentParser, data_options: list[str], run_options: list[str]) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="Set any key of the experiment file."
    )
    add_options(parser, "data", data_options)
    if run_options:
        parser.add_argument("--name", help="The name to register the winner under (the file's stem).")
        add_options(parser, "search and resources", run_options)


def add_options(parser: ArgumentParser, title: str, options: Iterable[str]) -> None:
    group = parser.add_argument_group(title)
    for option in options:
        text = SECTIONS[OPTIONS[option]].model_fields[option].description or ""
        text += f" One of {', '.join(get_args(TransformName))}." if option == "transform" else ""
        group.add_argument(flag(option), metavar=metavar(option), help=text.replace("%", "%%"))


def add_flags(group: Any, helps: Mapping[str, str], value: str | None = None) -> None:
    """Add to a parser or `group` a flag for each option in `helps`. `value` names what they all take."""
    for option, text in helps.items():
        group.add_argument(flag(option), metavar=value or metavar(option), help=text)


def with_signed_values(words: Sequence[str]) -> list[str]:
    """Join a value such as -9999,-1 to its flag, since argparse takes only a single number for a value."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[a-z-]+", joined[-1]) and re.match(r"-\.?\d", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    """The values of the flags in `names` that the user gave."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def keywords(arguments: Namespace) -> dict[str, Any]:
    """All that the user gave, for the command's Python function. Each flag has the name of its argument."""
    found = given(arguments, [name for name in vars(arguments) if name not in ("command", "handler", "json")])
    return found | ({"set": assignments(arguments)} if "set" in found else {})


def experiment_options(arguments: Namespace, *own: str) -> dict[str, Any]:
    """The flags that the user gave, as the `options` of `Experiment.build`."""
    return given(arguments, ["name", "task", *own, *DATA_OPTIONS, *RUN_OPTIONS])


def assignments(arguments: Namespace) -> dict[str, Any]:
    """Parse each --set KEY=VALUE into a dict. The values are read as YAML."""
    found = {}
    for text in arguments.set:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as families.lstm.width=128, not '{text}'.")
        try:
            found[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(f"The value in '--set {text}' is not valid YAML.") from None
    return found

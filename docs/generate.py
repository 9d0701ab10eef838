"""Writes docs/commands.md from the command line's own parser: `python docs/generate.py`. A test keeps it current."""

from argparse import Action, ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path

from seqarena.cli.parser import build_parser
from seqarena.components.core import catalog
from seqarena.pipelines.experiment.config import OPTIONS

PAGE = Path(__file__).with_name("commands.md")

_INTRODUCTION = """# Commands and flags

`python docs/generate.py` writes this page from the code, so it says what `--help` says. Defaults stand in brackets.
[The reference](reference.md) has the conventions, the experiment file, the JSON documents and the Python functions.

Every command also takes `--workspace DIR` and `--json`."""
_EVERYWHERE = ("help", "workspace", "json")
_SHARED_GROUPS = ("data", "search and resources")


def page() -> str:
    commands = dict(_commands(build_parser()))
    parts = [_INTRODUCTION, *(text for name, parser in commands.items() for text in _command(name, parser, commands))]
    return "\n\n".join([*parts, *_shared(commands["run"]), *_tasks()]) + "\n"


def _commands(parser: ArgumentParser, prefix: str = "") -> Iterator[tuple[str, ArgumentParser]]:
    """Each command that can be run, under its whole name."""
    groups = [action.choices for action in parser._actions if isinstance(action.choices, dict)]
    for name, own in groups[0].items() if groups else ():
        yield from _commands(own, f"{prefix} {name}".strip())
    if not groups:
        yield prefix, parser


def _group(parser: ArgumentParser, title: str) -> list[Action]:
    return [action for group in parser._action_groups if group.title == title for action in group._group_actions]


def _command(name: str, parser: ArgumentParser, commands: dict[str, ArgumentParser]) -> Iterator[str]:
    yield f"## seqarena {name}"
    sentences, left_out = [parser.description or ""], list(_EVERYWHERE)
    for title in _SHARED_GROUPS:
        known = {action.dest: action.help for action in _group(commands["run"], title)}
        shared = [action for action in parser._actions if action.help and known.get(action.dest) == action.help]
        link = f"[flags for {title}](#flags-for-{title.replace(' ', '-')})"
        if len(shared) == len(known):
            sentences.append(f"It takes all the {link}.")
        elif shared:
            sentences.append(f"Of the {link}, it takes {', '.join(f'`{one.option_strings[0]}`' for one in shared)}.")
        left_out += [action.dest for action in shared]
    yield " ".join(sentences)
    if own := [action for action in parser._actions if action.dest not in left_out]:
        yield _table(["Argument", "Meaning"], [[_written(action), _help(action)] for action in own])


def _shared(run: ArgumentParser) -> Iterator[str]:
    for title in _SHARED_GROUPS:
        yield f"## Flags for {title}"
        rows = [[_written(one), f"`{OPTIONS[one.dest]}.{one.dest}`", _help(one)] for one in _group(run, title)]
        yield _table(["Flag", "Key in an experiment file", "Meaning"], rows)


def _tasks() -> Iterator[str]:
    def names(text: str) -> str:
        return ", ".join(f"`{name}`" for name in text.split())

    yield "## Tasks, families and metrics"
    rows = [[f"`{task}`", names(families), names(metrics)] for task, (families, metrics) in catalog.CHOICES.items()]
    yield _table(["Task", "Its own families", "Metrics, the usual one first"], rows)
    yield f"The [networks](families.md) are {names(' '.join(catalog.FAMILIES))} and `{catalog.PRETRAINED_PREFIX}NAME`."


def _written(action: Action) -> str:
    value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
    if not action.option_strings:
        return {"?": "`[{}]`", "*": "`[{}...]`", "+": "`{}...`"}.get(str(action.nargs), "`{}`").format(value)
    return f"`{action.option_strings[-1]}`" if action.nargs == 0 else f"`{action.option_strings[-1]} {value}`"


def _help(action: Action) -> str:
    return (action.help or "").replace("%%", "%")


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

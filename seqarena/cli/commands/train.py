"""The commands that make a model."""

from argparse import Namespace
from typing import Any

from seqarena.api import importing, runs
from seqarena.cli.commands.flags import (
    DATA_OPTIONS,
    RUN_OPTIONS,
    Commands,
    Emit,
    add_experiment,
    add_options,
    add_race,
    add_settings,
    assignments,
    experiment_options,
    given,
)
from seqarena.cli.output import display
from seqarena.runtime.workspace import Workspace

_CORPUS_OPTIONS = [
    "text_column",
    "encoding",
    "delimiter",
    "sheet",
    "test_size",
    "validation",
    "test",
    "sha256",
    "stream",
]
_PLACES = ["address", "storage"]


def add_commands(commands: Commands) -> None:
    parser = commands.add("run", run, "race the families on a file, test the winner and register it")
    add_race(parser)

    parser = commands.add("train", train, "the same flow with one configuration, on Ray Train")
    add_experiment(parser, RUN_OPTIONS)
    parser.add_argument("--family", help="The family to train.")
    parser.add_argument("--from", dest="from_model", metavar="MODEL", help="Take the family and settings of a model.")

    parser = commands.add("pretrain", pretrain, "teach a BERT your own corpus, as a backbone to fine-tune")
    parser.add_argument("data", metavar="CORPUS", help="a text file, a folder of them, a table or an address")
    parser.add_argument("--from", dest="from_model", metavar="hf:NAME", help="Continue a Hugging Face model.")
    add_settings(parser, _CORPUS_OPTIONS, RUN_OPTIONS)

    parser = commands.add("import", import_model, "register a ready Hugging Face model")
    parser.add_argument("model", metavar="HF_MODEL", help="its name on the Hub, or a folder")
    parser.add_argument("--task", required=True, help="The text task that it was made for, such as classify or embed.")
    parser.add_argument("--name", help="The name to register it under (its own).")
    parser.add_argument("--prefix", metavar="TEXT", help="Put before each text to translate or summarize, as for T5.")

    parser = commands.add("reproduce", reproduce, "run again with the exact data and settings of an earlier run")
    parser.add_argument("run", metavar="RUN", help="an MLflow run id, NAME/3, NAME@alias or NAME (its champion)")
    add_settings(parser, [], [])
    add_options(parser, "resources", _PLACES)

    parser = commands.add("inspect", inspect, "show how data is read, checked and transformed; trains nothing")
    add_experiment(parser, [])


def run(arguments: Namespace, emit: Emit) -> None:
    _show(runs.run(arguments.data, **_experiment(arguments, "families")), arguments, emit)


def train(arguments: Namespace, emit: Emit) -> None:
    _show(runs.train(arguments.data, **_experiment(arguments, "family", "from_model")), arguments, emit)


def pretrain(arguments: Namespace, emit: Emit) -> None:
    options = given(arguments, ["workspace", "name", "from_model", *_CORPUS_OPTIONS, *RUN_OPTIONS])
    _show(runs.pretrain(arguments.data, set=assignments(arguments), **options), arguments, emit)


def import_model(arguments: Namespace, emit: Emit) -> None:
    document = importing.import_model(arguments.model, **given(arguments, ["task", "name", "prefix", "workspace"]))
    display.imported(document, arguments.workspace)
    emit(document)


def reproduce(arguments: Namespace, emit: Emit) -> None:
    from seqarena.pipelines.running.reproducing import reproduce

    workspace, options = Workspace.at(arguments.workspace), given(arguments, _PLACES)
    document = reproduce(arguments.run, workspace, options, assignments(arguments), runs.progress(quiet=False))
    display.result(document, arguments.workspace)
    display.paragraphs(document["reproduces"]["sentence"])
    emit(document)


def inspect(arguments: Namespace, emit: Emit) -> None:
    outline = runs.inspect(arguments.data, set=assignments(arguments), **given(arguments, ["task", *DATA_OPTIONS]))
    display.outline(outline)
    emit(outline)


def _show(result: runs.Result, arguments: Namespace, emit: Emit) -> None:
    display.result(result.to_dict(), arguments.workspace)
    emit(result.to_dict())


def _experiment(arguments: Namespace, *own: str) -> dict[str, Any]:
    return {**experiment_options(arguments, "workspace", *own), "set": assignments(arguments)}

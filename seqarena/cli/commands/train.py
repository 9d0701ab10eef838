"""The commands that make a model."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from seqarena.api import runs
from seqarena.cli.commands import flags
from seqarena.cli.commands.flags import RUN_OPTIONS, Commands, Emit, keywords
from seqarena.cli.output import display
from seqarena.runtime.workspace import Workspace

_CORPUS_READING = ["text_column", "encoding", "delimiter", "sheet", "sha256", "stream"]
_CORPUS_SPLIT = ["test_size", "validation", "test"]
_PLACES = ["address", "storage"]


def add_commands(commands: Commands) -> None:
    parser = commands.add(
        "run", partial(_run, runs.run), "race the families on a file, test the winner and register it"
    )
    flags.add_race(parser)

    parser = commands.add("train", partial(_run, runs.train), "the same flow with one configuration, on Ray Train")
    flags.add_experiment(parser, RUN_OPTIONS)
    flags.list_choices(parser)
    parser.add_argument("--family", help="The family to train.")
    parser.add_argument("--from", dest="from_model", metavar="MODEL", help="Take the family and settings of a model.")

    parser = commands.add(
        "pretrain", partial(_run, runs.pretrain), "teach a BERT your own corpus, as a backbone to fine-tune"
    )
    parser.add_argument("corpus", metavar="CORPUS", help="a text file, a folder of them, a table or an address")
    parser.add_argument("--from", dest="from_model", metavar="hf:NAME", help="Continue a Hugging Face model.")
    flags.add_settings(parser, _CORPUS_READING + _CORPUS_SPLIT, RUN_OPTIONS)

    parser = commands.add("import", import_model, "register a ready Hugging Face model")
    parser.add_argument("model", metavar="HF_MODEL", help="its name on the Hub, or a folder")
    parser.add_argument("--task", required=True, help="The task that it was made for.")
    parser.add_argument("--name", help="The name to register it under (its own).")
    parser.add_argument("--prefix", metavar="TEXT", help="Put before each text that the model rewrites, as for T5.")

    parser = commands.add("reproduce", reproduce, "run again with the exact data and settings of an earlier run")
    parser.add_argument("run", metavar="RUN", help="an MLflow run id, NAME/3, NAME@alias or NAME (its champion)")
    flags.add_settings(parser, [], [])
    flags.add_options(parser, "resources", _PLACES)

    parser = commands.add("inspect", inspect, "show how data is read, checked and transformed; trains nothing")
    flags.add_experiment(parser, [])


def _run(function: Callable[..., runs.Result], arguments: Namespace, emit: Emit) -> None:
    document = function(**keywords(arguments)).to_dict()
    display.result(document, arguments.workspace, warned=True)
    emit(document)


def import_model(arguments: Namespace, emit: Emit) -> None:
    document = runs.import_model(**keywords(arguments))
    display.imported(document, arguments.workspace)
    emit(document)


def reproduce(arguments: Namespace, emit: Emit) -> None:
    from seqarena.pipelines.running.reproducing import reproduce

    workspace, options = Workspace.at(arguments.workspace), flags.given(arguments, _PLACES)
    echo, live = runs.progress(quiet=False), runs.is_live(quiet=False)
    document = reproduce(arguments.run, workspace, options, flags.assignments(arguments), echo, live)
    display.result(document, arguments.workspace, warned=True)
    display.paragraphs(document["reproduces"]["sentence"])
    emit(document)


def inspect(arguments: Namespace, emit: Emit) -> None:
    options = {name: value for name, value in keywords(arguments).items() if name != "workspace"}  # it stores nothing
    outline = runs.inspect(**options)
    display.outline(outline)
    emit(outline)

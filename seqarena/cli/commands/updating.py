"""The commands that bring a forecaster up to date, and show how it would have done."""

from argparse import Namespace
from pathlib import Path

from seqarena.api import runs
from seqarena.cli.commands.flags import MODEL, READ_OPTIONS, Commands, Emit, add_options, given, keywords
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError
from seqarena.components.core.responses import Response
from seqarena.components.data.tables.dataset import FILE_OPTIONS
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace

_ROWS_AT_ONCE = 20_000


def add_commands(commands: Commands) -> None:
    parser = commands.add("update", update, "refit a champion on new rows, with no search, as its challenger")
    parser.add_argument("name", metavar="NAME", help="a registered model")
    parser.add_argument("data", metavar="DATA", help="a file or an address with the new rows, alone or with the old")
    add_options(parser, "reading", [*FILE_OPTIONS, "expectations"])

    parser = commands.add("backtest", backtest, "give a model's held-out forecasts, with scores by series and step")
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("data", metavar="DATA", nargs="?", help="later values, in place of the run's test part")
    parser.add_argument("--output", metavar="FILE", help="Write to a .csv, .tsv, .parquet, .jsonl or .json file.")
    add_options(parser, "reading", READ_OPTIONS)


def update(arguments: Namespace, emit: Emit) -> None:
    document = runs.update(**keywords(arguments))
    display.updated(document, arguments.workspace)
    emit(document)


def backtest(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import Model
    from seqarena.pipelines.bulk import output as predictions
    from seqarena.runtime.models import locate

    apply_defaults()
    located = locate(arguments.model, workspace := Workspace.at(arguments.workspace))
    if output := arguments.output and Path(arguments.output):
        if output.suffix.lower() == ".txt":
            raise InputError("A backtest is a table, which a .txt file cannot hold. Write .csv or .parquet.")
        predictions.check_output(output, arguments.data, located.folder.parent if located.version else located.folder)
    model = Model(located, workspace, deferred=True)  # the tested Bundle may be the one that predicts
    result = model.backtest(arguments.data, **given(arguments, READ_OPTIONS))
    heading, rows = {"model": model.name, "version": model.version}, result.rows
    batches = (rows[start : start + _ROWS_AT_ONCE].to_dict("records") for start in range(0, len(rows), _ROWS_AT_ONCE))
    if output:
        predictions.write_predictions(heading, batches, Response, output)
    if output or arguments.json:
        display.metrics(result.metrics)
        display.paragraphs(*result.notes, *([f"Wrote {len(rows):,} rows to {output}."] if output else []))
    else:
        predictions.print_predictions(batches, Response)
    emit({**heading, **result.to_dict()})

"""The commands that use a model."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seqarena.cli.commands.flags import MODEL, READ_OPTIONS, Commands, Emit, add_flags, add_options, given
from seqarena.cli.commands.values import metavar
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted, flag
from seqarena.components.core import catalog

_POOL = {
    "address": "Predict DATA with Ray Data on this cluster, such as auto or HOST:PORT.",
    "workers": "The most actors, each with one CPU (as many as fit).",
    "gpus_per_worker": "One GPU for each actor, or a share of one (0).",
}
_FIELDS = {
    "context": "The passage to search, for a model that takes a question in --text.",
    "text_pair": "For a model of pairs: the text that goes with --text.",
}


def add_commands(commands: Commands) -> None:
    parser = commands.add("predict", predict, "predict with a model")
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("data", metavar="DATA", nargs="?", help="a table, JSON Lines, or text with one input a line")
    parser.add_argument("--text", action="append", default=[], help="A text to predict. May be repeated.")
    add_flags(parser, _FIELDS, "TEXT")
    parser.add_argument("--output", metavar="FILE", help="Write to a .csv, .tsv, .parquet, .jsonl, .json or .txt file.")
    parser.add_argument(
        "--scores", action="store_true", help="Add a column for each label's score; JSON always has them."
    )
    parameters = parser.add_argument_group("parameters")
    fields = catalog.parameter_fields()  # each task checks the values, and refuses a parameter that it does not take
    for name, field in dict(fields).items():
        text = " ".join(dict.fromkeys(str(each.description) for other, each in fields if other == name))
        switch: dict[str, Any] = {"action": "store_true", "default": None}
        parameters.add_argument(
            flag(name), help=text, **switch if field.annotation is bool else {"metavar": metavar(name)}
        )
    add_flags(parser.add_argument_group("cluster"), _POOL)
    add_options(parser, "reading", READ_OPTIONS)
    parser.set_defaults(stdout=sys.stdout)  # under --json the handler prints to stderr, and its document is streamed

    parser = commands.add("explain", explain, "rank a forecaster's covariates, or draw a model's attention for a text")
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("data", metavar="DATA", nargs="?", help="for a forecaster: later values (its held-out part)")
    attention = parser.add_argument_group("attention")
    attention.add_argument("--text", help="The text to read.")
    add_flags(attention, _FIELDS, "TEXT")
    attention.add_argument("--output", metavar="FILE", help="An .html or .png file.")
    attention.add_argument("--layer", type=int, metavar="N", help="Draw only this layer, counted from 1.")
    attention.add_argument("--head", type=int, metavar="N", help="Draw only this head, counted from 1.")
    add_options(parser, "reading", READ_OPTIONS)

    parser = commands.add("evaluate", evaluate, "score a model on labelled data that it has not seen")
    parser.add_argument("model", metavar="MODEL", help=MODEL)
    parser.add_argument("data", metavar="DATA", help="a file, SOURCE,TARGET or an address")
    parser.add_argument("--metric", metavar="MODULE:FUNCTION", help="Also score it by this function of your own.")
    parser.add_argument(
        "--errors", metavar="FILE", help="Write the rows that it got wrong to this file, such as a .csv."
    )
    add_options(parser, "reading", READ_OPTIONS)


def predict(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import load
    from seqarena.pipelines.bulk import output as predictions
    from seqarena.runtime.models import locate
    from seqarena.runtime.workspace import Workspace

    if arguments.data and arguments.text:
        raise InputError("Give DATA or --text, not both.")
    if not arguments.text and (fields := list(given(arguments, _FIELDS))):
        raise InputError(f"{flag(fields[0])} goes with --text.")
    if given(arguments, _POOL) and not arguments.data:
        raise InputError("A cluster predicts a file: give DATA, or leave out --address and its flags.")
    if arguments.output:
        located = locate(arguments.model, Workspace.at(arguments.workspace))
        own = located.folder.parent if located.version else located.folder
        predictions.check_output(Path(arguments.output), arguments.data, own)
    model = load(arguments.model, workspace=arguments.workspace)
    task = catalog.task_class(model.task)
    ending = Path(arguments.output or "printed.csv").suffix.lower()
    if arguments.scores and not task.Response.scores_field:
        raise InputError(f"--scores is for a model that scores every label, and this model's task is {model.task}.")
    if arguments.scores and ending == ".txt":
        raise InputError("--scores adds columns, which a .txt file cannot hold. Write .csv or .jsonl.")
    task.Parameters.check_flags(parameters := given(arguments, dict(catalog.parameter_fields())))
    instances = [_instance(model.task, text, arguments) for text in arguments.text]
    options = {"parameters": parameters, **given(arguments, [*READ_OPTIONS, *_POOL])}
    batches: Iterable[list[dict[str, Any]]]
    if arguments.data:
        batches = model.predict_file(arguments.data, **options)
    else:
        batches = [model.predict(instances or None, **options)]
    heading: dict[str, Any] = {"model": model.name, "version": model.version}
    if not arguments.data and not instances:
        heading["ended"] = model.ended
    if arguments.json:
        batches = predictions.Spool(batches)  # so that a failure never prints part of a document
    is_brief = task.Response.scores_field and not arguments.scores and ending in predictions.TABLE_FORMATS
    shown = (task.Response.without_scores(batch) if is_brief else batch for batch in batches)
    if arguments.output:
        count = predictions.write_predictions(
            heading, shown, task.Response, Path(arguments.output), model.with_id_columns
        )
        print(f"Wrote {count:,} predictions to {arguments.output}.")
    elif not arguments.json:
        predictions.print_predictions(shown, task.Response, model.with_id_columns)
    if arguments.json:
        arguments.stdout.writelines(predictions.json_document(heading, batches, ascii_only=True))
        print(file=arguments.stdout, flush=True)


def explain(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import load
    from seqarena.pipelines.report.attention_maps import only_for_text

    model, options = load(arguments.model, workspace=arguments.workspace), given(arguments, READ_OPTIONS)
    if not model.reads_text:
        if given(arguments, ["text", *_FIELDS, "output", "layer", "head"]):
            raise InputError(only_for_text(model.task))
        found = model.explain(arguments.data, **options)
        display.importance(found)
        emit({"model": model.name, "version": model.version, **found})
        return
    if arguments.data or arguments.text is None or arguments.output is None:
        raise InputError("A model of text is explained on one text: give --text and --output FILE, and no DATA.")
    instance = _instance(model.task, arguments.text, arguments)
    found = model.explain(instance, arguments.output, layer=arguments.layer, head=arguments.head, **options)
    weights = found.pop("weights")
    print(f"Drew the attention of {len(found['queries'])} tokens over {len(found['keys'])} in {arguments.output}.")
    shape = {"layers": len(weights), "heads": len(weights[0])}
    emit({"model": model.name, "version": model.version, "output": arguments.output, **shape, **found})


def evaluate(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import Model
    from seqarena.runtime.environment import apply_defaults
    from seqarena.runtime.models import locate
    from seqarena.runtime.workspace import Workspace

    apply_defaults()
    workspace = Workspace.at(arguments.workspace)
    # The search for near copies is over, and its memory free, before a network is loaded.
    model = Model(locate(arguments.model, workspace), workspace, deferred=True)
    evaluation = model.evaluate(arguments.data, **given(arguments, ["metric", "errors", *READ_OPTIONS]))
    display.metrics(evaluation)
    display.sections(catalog.task_class(model.task).Report.evaluation_sections(evaluation.details))
    display.paragraphs(*evaluation.notes)
    if arguments.errors and evaluation.errors is not None:
        print(f"Wrote {counted(len(evaluation.errors), 'wrong row')} to {arguments.errors}.")
    emit({"model": model.name, "version": model.version, **evaluation.to_dict()})


def _instance(task: str, text: str, arguments: Namespace) -> str | dict[str, str]:
    """The instance of `task` that `text` and the other flags spell. Each flag fills the field of its own name."""
    request, fields = catalog.task_class(task).Request, given(arguments, _FIELDS)
    for name in _FIELDS:
        field = request.model_fields.get(name)
        if field is None and name in fields:
            users = [other for other in catalog.TASKS if name in catalog.task_class(other).Request.model_fields]
            raise InputError(f"{flag(name)} is for the task {' or '.join(users)}, and this model's task is {task}.")
        if field and field.is_required() and name not in fields:
            raise InputError(
                f"This model needs {flag(name)} beside the {request.text_field} in --text. {field.description}"
            )
    return {request.text_field: text, **fields} if fields else text

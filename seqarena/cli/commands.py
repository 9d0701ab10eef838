"""What each command does. Each imports its own libraries, so that the others stay quick."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import warnings
import webbrowser
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from seqarena.api import importing, runs
from seqarena.cli import display
from seqarena.cli.parser import CORPUS_OPTIONS, DATA_OPTIONS, PARAMETERS, READ_OPTIONS, RUN_OPTIONS
from seqarena.components.data.samples import SAMPLES, write_sample
from seqarena.components.data.sources import fetch
from seqarena.components.errors import InputError, StageError
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.models import locate
from seqarena.runtime.workspace import BUNDLE, REPORT, RESULT, Workspace

Emit: TypeAlias = Callable[[object], None]
"""Prints the command's one JSON document, if --json asked for it."""


def run(arguments: Namespace, emit: Emit) -> None:
    _show(runs.run(arguments.data, **_experiment(arguments, "families")), arguments, emit)


def train(arguments: Namespace, emit: Emit) -> None:
    _show(runs.train(arguments.data, **_experiment(arguments, "family", "from_model")), arguments, emit)


def pretrain(arguments: Namespace, emit: Emit) -> None:
    options = _pick(arguments, ["workspace", "name", "from_model", *CORPUS_OPTIONS, *RUN_OPTIONS])
    _show(runs.pretrain(arguments.data, set=_assignments(arguments.set), **options), arguments, emit)


def import_model(arguments: Namespace, emit: Emit) -> None:
    document = importing.import_model(arguments.model, **_pick(arguments, ["task", "name", "prefix", "workspace"]))
    display.imported(document, arguments.workspace)
    emit(document)


def inspect(arguments: Namespace, emit: Emit) -> None:
    outline = runs.inspect(arguments.data, set=_assignments(arguments.set), **_pick(arguments, ["task", *DATA_OPTIONS]))
    display.outline(outline)
    emit(outline)


def predict(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import load
    from seqarena.cli.export import check_output, print_predictions, write_predictions

    if arguments.data and arguments.text:
        raise InputError("Give DATA or --text, not both.")
    if arguments.context is not None and not arguments.text:
        raise InputError("--context goes with a question in --text.")
    if arguments.output:
        check_output(Path(arguments.output), arguments.data)
    model = load(arguments.model, workspace=arguments.workspace)
    instances = [_instance(model.task, text, arguments.context) for text in arguments.text]
    with tempfile.TemporaryDirectory() as scratch:
        data = fetch(arguments.data, Path(scratch)) if arguments.data else instances or None
        predictions = model.predict(data, parameters=_pick(arguments, PARAMETERS), **_pick(arguments, READ_OPTIONS))
    idle = [] if arguments.do_sample else list(_pick(arguments, ["temperature", "top_k", "top_p"]))
    if idle and model.task == "generate":
        warnings.warn(f"--{idle[0].replace('_', '-')} has no effect without --do-sample.", stacklevel=1)
    document = {"model": model.name, "version": model.version, "predictions": predictions}
    if arguments.output:
        write_predictions(document, model.task, Path(arguments.output))
        print(f"Wrote {len(predictions):,} predictions to {arguments.output}.")
    elif not arguments.json:
        print_predictions(predictions, model.task)
    emit(document)


def explain(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import load
    from seqarena.pipelines.explaining import check_drawing

    check_drawing(Path(arguments.output))
    model = load(arguments.model, workspace=arguments.workspace)
    instance = _instance(model.task, arguments.text, arguments.context)
    found = model.explain(instance, arguments.output, layer=arguments.layer, head=arguments.head)
    weights = found.pop("weights")
    print(f"Drew the attention of {len(found['queries'])} tokens over {len(found['keys'])} in {arguments.output}.")
    shape = {"layers": len(weights), "heads": len(weights[0])}
    emit({"model": model.name, "version": model.version, "output": arguments.output, **shape, **found})


def evaluate(arguments: Namespace, emit: Emit) -> None:
    from seqarena.api.model import load

    model = load(arguments.model, workspace=arguments.workspace)
    metrics = model.evaluate(arguments.data, **_pick(arguments, READ_OPTIONS))
    display.metrics(metrics)
    emit({"model": model.name, "version": model.version, "metrics": metrics})


def serve(arguments: Namespace, emit: Emit) -> None:
    from seqarena.serving.server import serve_until_stopped

    workspace = Workspace.at(arguments.workspace)
    models = [locate(model, workspace) for model in arguments.models]

    def on_ready(url: str) -> None:
        display.serving(url, models)
        emit({"url": url, "models": [{"name": model.name, "version": model.version} for model in models]})

    serve_until_stopped(models, arguments.host, arguments.port, waive_key=arguments.no_auth, on_ready=on_ready)


def report(arguments: Namespace, emit: Emit) -> None:
    workspace, model = Workspace.at(arguments.workspace), arguments.model
    if re.fullmatch(r"\w[\w.-]*", model) and (versions := workspace.versions(model)):
        model = f"{model}/{versions[-1]}"
    folder = locate(model, workspace).folder.parent
    if not (folder / RESULT).exists():
        raise InputError(f"{arguments.model} has no report; give the name of a registered model.")
    result = json.loads((folder / RESULT).read_bytes())
    if "winner" not in result:
        if arguments.open:
            raise InputError(f"{arguments.model} was imported, so it has no report. Score it with seqarena evaluate.")
        display.imported(result, arguments.workspace)
        emit({**result, "bundle": str(folder / BUNDLE), "report": None})
        return
    result["report"] = str(folder / REPORT)
    result["winner"]["bundle"] = str(folder / BUNDLE)  # the workspace may have moved
    display.result(result, arguments.workspace)
    emit(result)
    if arguments.open:
        webbrowser.open((folder / REPORT).as_uri())


def ui(arguments: Namespace, emit: Emit) -> None:
    from seqarena.runtime.ports import check_free

    workspace = Workspace.at(arguments.workspace)
    if not workspace.has_store:
        raise InputError(f"Nothing has been run in the workspace {workspace.root} yet.")
    if workspace.tracking_uri.startswith("http"):
        print(f"MLflow is at {workspace.shown_tracking_uri}")
        emit({"url": workspace.shown_tracking_uri})
        return
    check_free("127.0.0.1", arguments.port)
    apply_defaults()
    url = f"http://127.0.0.1:{arguments.port}"
    print(f"MLflow is starting at {url}. Ctrl-C stops it.", flush=True)
    emit({"url": url})
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--backend-store-uri", workspace.tracking_uri]
    command += ["--no-serve-artifacts", "--host", "127.0.0.1", "--port", str(arguments.port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ}
    with subprocess.Popen(
        command, env=environment, cwd=workspace.root, stdout=sys.stderr, start_new_session=True
    ) as ui:
        try:
            ui.wait()
            raise StageError(f"MLflow stopped with status {ui.returncode}.")
        except KeyboardInterrupt:
            os.killpg(ui.pid, signal.SIGTERM)


def samples(arguments: Namespace, emit: Emit) -> None:
    folder = Path(arguments.folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        files = [str(write_sample(name, folder)) for name in SAMPLES]
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    print(*files, sep="\n")
    emit({"files": files})


def _show(result: runs.Result, arguments: Namespace, emit: Emit) -> None:
    display.result(result.to_dict(), arguments.workspace)
    emit(result.to_dict())


def _instance(task: str, text: str, context: str | None) -> str | dict[str, str]:
    if task == "answer" and context is None:
        raise InputError("This model answers from a passage: give that with --context, and the question with --text.")
    if task != "answer" and context is not None:
        raise InputError(f"--context is for the task answer, and this model's task is {task}.")
    return text if context is None else {"question": text, "context": context}


def _pick(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _experiment(arguments: Namespace, *own: str) -> dict[str, Any]:
    names = ["workspace", "name", "task", *own, *DATA_OPTIONS, *RUN_OPTIONS]
    return {**_pick(arguments, names), "set": _assignments(arguments.set)}


def _assignments(texts: list[str]) -> dict[str, Any]:
    assignments = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as families.lstm.width=128, not '{text}'.")
        try:
            assignments[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(f"The value in '--set {text}' is not valid YAML.") from None
    return assignments

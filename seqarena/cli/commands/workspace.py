"""The commands that show a workspace (`report`, `trials`, `ui`), free its space (`gc`) and write the `samples`."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import webbrowser
from argparse import Namespace
from pathlib import Path

from seqarena.api import runs
from seqarena.cli.commands.flags import Commands, Emit
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError, StageError, failing_as_damaged, failing_as_input
from seqarena.components.base.phrases import format_number
from seqarena.components.data.sources.samples import SAMPLES, write_sample
from seqarena.pipelines.experiment.config import flag_seconds
from seqarena.runtime.models import locate
from seqarena.runtime.ports import check_free
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import BUNDLE, NAME, REPORT, RESULT, Workspace, write_atomically


def add_commands(commands: Commands) -> None:
    parser = commands.add("report", report, "show a model's leaderboard, and where its HTML report is")
    parser.add_argument("model", metavar="NAME", help="NAME (its latest run), NAME@alias or NAME/3")
    parser.add_argument("--open", action="store_true", help="Open the report in a browser.")

    parser = commands.add("trials", trials, "list the trials of a search, also while it runs")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--storage", metavar="LOCATION", help="That of a search that ran elsewhere (SEQARENA_STORAGE).")

    commands.add("ui", ui, "open MLflow on the workspace").add_argument("--port", type=int, default=5000, help="(5000)")
    commands.add("samples", samples, "write the sample data sets").add_argument("folder", metavar="DIR")

    parser = commands.add("gc", gc, "free the space of finished trials, and of data that no version needs")
    parser.add_argument("--dry-run", action="store_true", help="Only say what would be freed.")
    parser.add_argument("--versions", action="store_true", help="Also delete the old versions that nothing needs.")
    parser.add_argument("--storage", metavar="LOCATION", help="Also clean this storage.")
    parser.add_argument("--grace", metavar="DURATION", default="1h", help="Spare leftovers younger than this (1h).")


def report(arguments: Namespace, emit: Emit) -> None:
    from seqarena.runtime.registry import RegisteredModel  # MLflow takes seconds to import

    workspace, model = Workspace.at(arguments.workspace), arguments.model
    if NAME.fullmatch(model) and (versions := workspace.versions(model)):
        # A folder may be left from a version that was deleted.
        model = f"{model}/{max(RegisteredModel.open(workspace, model).versions().keys() & versions or versions)}"
    folder = (located := locate(model, workspace)).folder.parent
    if not (folder / RESULT).exists():
        raise InputError(f"{arguments.model} has no report; give the name of a registered model.")
    alias = located.version and RegisteredModel.open(workspace, located.name).alias_of(located.version)
    with failing_as_damaged(folder / RESULT):
        result = json.loads((folder / RESULT).read_bytes())
        entry = result.get("winner", result)
        entry["bundle"] = str(folder / BUNDLE)  # the workspace may have moved
        if located.version:  # and so may the aliases
            entry["alias"] = alias
        result["report"] = str(folder / REPORT) if "winner" in result else None
        if arguments.open and "update" in result:
            race = f"{result['name']}/{result['update']['race']}"
            raise InputError(f"{model} is an update, so it has no report. That of its race is {race}.")
        if arguments.open and not result["report"]:
            raise InputError(f"{arguments.model} was imported, so it has no report. Score it with seqarena evaluate.")
        show = display.updated if "update" in result else display.result if result["report"] else display.imported
        show(result, arguments.workspace)
    emit(result)
    if arguments.open:
        webbrowser.open((folder / REPORT).as_uri())


def trials(arguments: Namespace, emit: Emit) -> None:
    document = runs.trials(arguments.name, workspace=arguments.workspace, storage=arguments.storage)
    metrics = dict.fromkeys(name for trial in document["trials"] for name in trial["validation"])
    rows = [
        {"trial": f"{trial['family']} #{trial['number']}", "seed": str(trial["seed"]), "status": trial["status"]}
        | {"epochs": f"{trial['epochs']:.3g}", "seconds": f"{trial['seconds']:.1f}"}
        | {name: format_number(trial["validation"].get(name)) for name in metrics}
        for trial in document["trials"]
    ]
    display.table(rows, "No trial has ended yet.")
    emit(document)


def ui(arguments: Namespace, emit: Emit) -> None:
    workspace = Workspace.at(arguments.workspace)
    if not workspace.has_store:
        raise InputError(f"Nothing has been run in the workspace {workspace.root} yet.")
    if workspace.tracking_uri.startswith("http"):
        print(f"MLflow is at {workspace.shown_tracking_uri}")
        emit({"url": workspace.shown_tracking_uri})
        return
    check_free("127.0.0.1", arguments.port)
    workspace.create()  # the database may lie elsewhere
    if workspace.owns_store:
        from seqarena.runtime.store import open_store

        open_store(workspace)  # which migrates it, if need be
    url = f"http://127.0.0.1:{arguments.port}"
    print(f"MLflow is starting at {url}. Ctrl-C stops it.", flush=True)
    emit({"url": url})
    _run_mlflow(workspace, arguments.port)


def gc(arguments: Namespace, emit: Emit) -> None:
    grace = flag_seconds(arguments.grace, "grace")
    from seqarena.pipelines.gc.collector import collect

    storage = configured(arguments.storage) if arguments.storage else None
    workspace = Workspace.at(arguments.workspace)
    document = collect(workspace, storage, grace, versions=arguments.versions, dry_run=arguments.dry_run)
    freed = {**document["freed_bytes"], "in all": sum(document["freed_bytes"].values())}
    heading = "would be freed" if arguments.dry_run else "freed"
    display.table([{"what": what, heading: f"{size / 2**20:,.1f} MiB"} for what, size in freed.items()])
    deleted = [f"Versions: {', '.join(document['versions'])}."] if document["versions"] else []
    display.paragraphs(*deleted, *document["notes"])
    emit(document)


def samples(arguments: Namespace, emit: Emit) -> None:
    folder = Path(arguments.folder)
    with failing_as_input(f"Cannot write to {folder}"):
        with tempfile.TemporaryDirectory() as scratch:
            drafts = {folder / draft.name: draft for draft in (write_sample(name, Path(scratch)) for name in SAMPLES)}
            for path, draft in drafts.items():
                if path.exists() and path.read_bytes() != draft.read_bytes():
                    raise InputError(f"{path} exists, and is not the sample. Move it, or give another folder.")
            for path, draft in drafts.items():
                write_atomically(path, draft.read_bytes())
        files = list(map(str, drafts))
    print(*files, sep="\n")
    emit({"files": files})


def _run_mlflow(workspace: Workspace, port: int) -> None:
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--no-serve-artifacts"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # As a flag, the database's password would show in the list of processes.
    store = {"MLFLOW_BACKEND_STORE_URI": workspace.tracking_uri}
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ, **store}
    server = subprocess.Popen(command, env=environment, cwd=workspace.root, stdout=sys.stderr, start_new_session=True)
    with server:
        try:
            raise StageError(f"MLflow stopped with status {server.wait()}.")
        except KeyboardInterrupt:
            os.killpg(server.pid, signal.SIGTERM)

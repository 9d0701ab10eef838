"""The commands that run experiments as Ray jobs."""

import json
import os
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from seqarena.api.runs import progress
from seqarena.cli.commands.flags import Commands, Emit, add_race, assignments, experiment_options
from seqarena.cli.output import display
from seqarena.components.base.errors import InputError, StageError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.models import locate
from seqarena.runtime.workspace import REPORT, RESULT, Workspace

if TYPE_CHECKING:
    from seqarena.pipelines.jobs.client import Jobs

_URL = "SEQARENA_JOBS_URL"


def add_commands(commands: Commands) -> None:
    parser = commands.add("submit", submit, "send a run to a cluster through the Ray Jobs API, and follow it")
    add_race(parser)
    _add_url(parser)
    parser.add_argument("--detach", action="store_true", help="Print the job's id, and do not wait.")

    parser = commands.add("jobs", jobs, "list, follow or stop submitted runs")
    parser.add_argument("action", nargs="?", choices=["list", "follow", "stop"], default="list", help="(list)")
    parser.add_argument("job", metavar="ID", nargs="?", help="the job to follow or stop")
    _add_url(parser)


def submit(arguments: Namespace, emit: Emit) -> None:
    if arguments.address:
        raise InputError("A job joins the cluster that it is sent to, so submit takes no --address.")
    experiment = Experiment.build(arguments.data, experiment_options(arguments, "families"), assignments(arguments))
    experiment.refuse_secrets("a job")
    client = _connect(arguments)
    job = client.submit(experiment, Workspace.at(arguments.workspace))
    print(f"Submitted the job {job}.", flush=True)
    if arguments.detach:
        print(f"  seqarena jobs follow {job} --jobs-url {client.url}")
        emit({"job": job, "name": experiment.name})
    else:
        _follow(client, job, arguments, emit)


def jobs(arguments: Namespace, emit: Emit) -> None:
    if (arguments.job is None) != (arguments.action == "list"):
        raise InputError("Give 'jobs list', 'jobs follow ID' or 'jobs stop ID'.")
    client = _connect(arguments)
    if arguments.action == "follow":
        _follow(client, arguments.job, arguments, emit)
        return
    listed = [client.stop(arguments.job)] if arguments.action == "stop" else client.describe()
    rows = [{key: value or "" for key, value in job.items()} for job in listed]
    display.table(rows, f"There are no jobs of seqarena at {client.url}.")
    emit({"jobs": listed})


def _add_url(parser: ArgumentParser) -> None:
    parser.add_argument("--jobs-url", metavar="URL", help=f"Ray's dashboard, such as http://head:8265 ({_URL}).")


def _connect(arguments: Namespace) -> "Jobs":
    if not (url := arguments.jobs_url or os.environ.get(_URL)):
        raise InputError(f"Name the cluster with --jobs-url or {_URL}.")
    from seqarena.pipelines.jobs.client import Jobs

    return Jobs(url)


def _follow(client: "Jobs", job: str, arguments: Namespace, emit: Emit) -> None:
    try:
        document = client.follow(job, progress(quiet=False))
    except KeyboardInterrupt:
        stop = f"seqarena jobs stop {job} --jobs-url {client.url}"
        raise StageError(f"Interrupted, but the job goes on. To end it: {stop}") from None
    show_result(document, arguments.workspace)
    emit(document)


def show_result(document: dict[str, Any], workspace: str | None) -> None:
    """Print a job's result. The head node's paths in it become local ones, or None unless we share its MLflow store."""
    document["report"] = document["winner"]["bundle"] = None
    with suppress(InputError):
        bundle = locate(f"{document['name']}/{document['winner']['version']}", Workspace.at(workspace)).folder
        if json.loads((bundle.parent / RESULT).read_bytes())["mlflow"]["run_id"] == document["mlflow"]["run_id"]:
            document["report"], document["winner"]["bundle"] = str(bundle.parent / REPORT), str(bundle)
    display.result(document, workspace, warned=True)  # in the job's log
    if document["report"] is None:
        print(f"\nTo use it here, point MLFLOW_TRACKING_URI at the job's MLflow, {document['mlflow']['tracking_uri']}.")

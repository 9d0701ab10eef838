"""Runs an experiment: writes its DVC project, has DVC bring it up to date, and supervises the stages."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any, Literal

from filelock import Timeout

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.base.phrases import printable, shortened
from seqarena.components.base.redaction import redact
from seqarena.pipelines.experiment import channel, lineage
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.project import LOCATIONS, LOG, PREVIOUS_LOG, RESULT, STAGES, Invocation, Project
from seqarena.pipelines.running.status import RunStatus
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace

if TYPE_CHECKING:
    from seqarena.pipelines.registry.versions import Registry

_DVC_ERROR = "ERROR: "
_LONGEST_CAUSE = 500


def run_experiment(
    experiment: Experiment,
    workspace: Workspace,
    command: Literal["run", "train"],
    echo: Callable[[str], None],
    live: bool = False,
) -> dict[str, Any]:
    """Bring the experiment's stages up to date, and return its result document.

    `echo` is given the lines of progress, and each of the result's warnings once. If `live`, the run's status is drawn
    on standard error.
    """
    with RunStatus(echo, live=live) as status:
        result = _run(experiment, workspace, command, status)
        for warning in result["warnings"]:
            status.warn(warning)
    return result


def _run(
    experiment: Experiment, workspace: Workspace, command: Literal["run", "train"], status: RunStatus
) -> dict[str, Any]:
    experiment.data.check()
    for location in experiment.data.locations.values():
        if workspace.root.is_relative_to(os.path.realpath(location)):
            raise InputError(f"The workspace {workspace.root} would lie inside the data. Give another --workspace.")
    apply_defaults()
    workspace.create()
    if storage := configured(experiment.resources.storage):
        storage.check()
        resources = experiment.resources.model_copy(update={"storage": storage.location})
        experiment = experiment.model_copy(update={"resources": resources})
    if workspace.has_store:
        _registry(workspace, experiment.name).check_name_is_ours()  # now, and not after the search
    project = Project(workspace.experiment(experiment.name))
    lock = workspace.lock(f"experiment-{experiment.name}")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        status.echo(f"Waiting for another run of '{experiment.name}' in this workspace.")
        held = lock.acquire()
    with held:
        with workspace.lock("gc"):
            pass  # wait for a running `gc`, which began before this run and would not spare its files
        budget = experiment.search.budget_seconds
        project.lay_out(experiment, Invocation(command=command, deadline=budget and time.time() + budget))
        lineage.forget_dead_claims(project.root)
        if lineage.forget_damaged_outputs(workspace, project.root):
            status.echo("A file of the last run is damaged, so the stage that made it runs again.")
        _forget_a_lost_registration(project)
        with contextlib.suppress(FileNotFoundError):
            (project.root / LOG).replace(project.root / PREVIOUS_LOG)
        with (project.root / LOG).open("a", encoding="utf-8", buffering=1) as log:
            ran = _run_host(project, experiment.data.locations, log, status)
        if unchanged := [stage for stage in STAGES if stage not in ran]:
            status.echo(f"Unchanged, so skipped: {', '.join(unchanged)}.")
        result = project.read(RESULT)
        if "register" not in ran:  # the aliases may have moved since `register` last ran
            result["winner"]["alias"] = _registry(workspace, experiment.name).alias_of(result["winner"]["version"])
        return {**result, "stages": {stage: "ran" if stage in ran else "skipped" for stage in STAGES}}


def _registry(workspace: Workspace, name: str) -> "Registry":
    from seqarena.pipelines.registry.versions import Registry  # MLflow takes seconds to import
    from seqarena.runtime.store import open_store

    return Registry(workspace, open_store(workspace), name)


def _forget_a_lost_registration(project: Project) -> None:
    """DVC cannot see the registry, so `register` is made stale if what it wrote there is gone or elsewhere."""
    if not (lock := project.root / lineage.LOCK).exists() or _is_registered(project):
        return
    from dvc.exceptions import DvcException
    from dvc.utils.serialize import modify_yaml

    # Deleting the stage's outputs would not do: DVC brings them back from its cache, the metrics too.
    with contextlib.suppress(DvcException), modify_yaml(lock) as document:  # `dvc repro` reports a damaged one
        document.get("stages", {}).pop("register", None)


def _is_registered(project: Project) -> bool:
    try:
        result, workspace = project.read(RESULT), project.workspace
        name, number = result["name"], result["winner"]["version"]
        store, run_id = result["mlflow"]["tracking_uri"], result["mlflow"]["run_id"]
    except (InputError, LookupError, TypeError):  # `register` writes a missing or damaged result anew
        return False
    same_store = workspace.has_store and store == workspace.shown_tracking_uri
    return same_store and _registry(workspace, name).has(number, run_id)


def _run_host(project: Project, locations: dict[str, str], log: IO[str], status: RunStatus) -> list[str]:
    """Have the host run `dvc repro`, and return the stages that ran."""
    ran: list[str] = []
    failure: Exception | None = None
    last_error = last_line = ""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "seqarena.pipelines.stages.host"],
        cwd=project.root,
        env={**os.environ, "MLFLOW_TRACKING_URI": project.workspace.tracking_uri, LOCATIONS: json.dumps(locations)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as host:
        assert host.stdout
        try:
            for line in host.stdout:
                event = channel.decode(line)
                if event and event.kind == "leaders":
                    status.leaders = channel.Leaders(*json.loads(event.text))
                    continue
                log.write(redact(f"{time.strftime('%H:%M:%S')} {event.kind} {event.text}\n" if event else line))
                match event:
                    case None if line.strip():
                        last_line = line.strip()
                        last_error = last_line.removeprefix(_DVC_ERROR) if line.startswith(_DVC_ERROR) else last_error
                    case ("began", stage):
                        ran.append(stage)
                        status.stage, status.deadline = stage, project.invocation.deadline
                    case ("progress", text):
                        status.deadline = project.invocation.deadline  # a download moves it
                        status.echo(text)
                    case ("refused", text):
                        failure = InputError(text)
                    case ("crashed", text):
                        failure = StageError(f"{text}. See {log.name}.")
        except BaseException:
            # Kill DVC and the stages together. Finished trials are already on disk.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(host.pid, signal.SIGKILL)
            host.stdout.read()  # the embedded Ray holds this pipe until it has cleaned up
            raise
    if host.returncode < 0:
        stage, name = (ran or STAGES[:1])[-1], signal.Signals(-host.returncode).name
        raise StageError(f"The {stage} stage was ended by {name}, as happens when memory runs out. See {log.name}.")
    if host.returncode:
        cause = printable(shortened(redact(last_error or last_line), _LONGEST_CAUSE)).rstrip(".")
        raise failure or StageError(f"The run could not go on: {cause}. See {log.name}.")
    return ran

"""Runs an experiment: lays out its DVC project, has DVC bring it up to date, and supervises the stages."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Literal

from filelock import Timeout

from seqarena.components.data.sources import check_source
from seqarena.components.errors import InputError, StageError
from seqarena.pipelines import channel
from seqarena.pipelines.experiment import Experiment
from seqarena.pipelines.project import LOG, RESULT, STAGES, Invocation, Project
from seqarena.runtime.embedded import EmbeddedRay
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace


def run_experiment(
    experiment: Experiment, workspace: Workspace, command: Literal["run", "train"], say: Callable[[str], None]
) -> dict[str, Any]:
    """Bring the experiment's stages up to date, and return its result document."""
    for location in experiment.data.locations.values():
        check_source(location)
        if workspace.root.is_relative_to(os.path.realpath(location)):
            raise InputError(f"The workspace {workspace.root} would lie inside the data. Give another --workspace.")
    apply_defaults()
    workspace.create()
    if os.environ.get("MLFLOW_TRACKING_URI"):
        from seqarena.runtime.store import open_store

        open_store(workspace)  # a store that cannot be used is refused now, and not after the search
    project = Project(workspace.experiment(experiment.name))
    lock = workspace.lock(f"experiment-{experiment.name}")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another run of '{experiment.name}' in this workspace.")
        held = lock.acquire()
    with held:
        budget = experiment.search.budget_seconds
        project.lay_out(experiment, Invocation(command=command, deadline=budget and time.time() + budget))
        _forget_a_lost_registration(project)
        (project.root / LOG).unlink(missing_ok=True)
        with (project.root / LOG).open("a", encoding="utf-8", buffering=1) as log:
            ran = _reproduce(project, log, say)
        if unchanged := [stage for stage in STAGES if stage not in ran]:
            say(f"Unchanged, so skipped: {', '.join(unchanged)}.")
        return {**project.read(RESULT), "stages": {stage: "ran" if stage in ran else "skipped" for stage in STAGES}}


def _forget_a_lost_registration(project: Project) -> None:
    """DVC cannot see the registry, so `register` is made stale if what it wrote there is gone or elsewhere."""
    if (project.root / RESULT).exists():
        result, workspace = project.read(RESULT), project.workspace
        same_store = workspace.has_store and result["mlflow"]["tracking_uri"] == workspace.shown_tracking_uri
        if not (same_store and Path(result["winner"]["bundle"]).exists()):
            (project.root / RESULT).unlink()
            (project.root / "metrics" / "register.json").unlink(missing_ok=True)  # not cached, so not restorable


def _reproduce(project: Project, log: IO[str], say: Callable[[str], None]) -> list[str]:
    """Run `dvc repro`, and return the stages that it ran."""
    ran: list[str] = []
    failure: Exception = StageError(f"DVC failed. See {log.name}.")
    with EmbeddedRay(log) as ray:
        environment = {
            **os.environ,
            **({} if project.experiment.resources.address else ray.client_environment),
            channel.SUPERVISED: "1",
            "SEQARENA_PYTHON": sys.executable,
            "MLFLOW_TRACKING_URI": project.workspace.tracking_uri,
            "SHELL": "/bin/sh",
            "DVC_SITE_CACHE_DIR": str(project.root / ".dvc" / "tmp"),
        }
        # The run cache would stand in for `search` and `register`, whose effects reach beyond their outputs.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "dvc", "repro", "--no-run-cache"],
            cwd=project.root,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as dvc:
            assert dvc.stdin
            assert dvc.stdout
            try:
                for line in dvc.stdout:
                    event = channel.decode(line)
                    log.write(f"{time.strftime('%H:%M:%S')} {event.kind} {event.text}\n" if event else line)
                    match event:
                        case ("began", stage):
                            ran.append(stage)
                        case ("progress", text):
                            say(text)
                        case ("needs_ray", _):
                            print(ray.address(), file=dvc.stdin, flush=True)
                        case ("refused", text):
                            failure = InputError(text)
                        case ("crashed", text):
                            failure = StageError(f"The {ran[-1]} stage failed: {text}. See {log.name}.")
            except BaseException:
                # Ending DVC alone would leave its stage running. Finished trials are already on disk.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(dvc.pid, signal.SIGKILL)
                raise
    if dvc.returncode:
        raise failure
    return ran

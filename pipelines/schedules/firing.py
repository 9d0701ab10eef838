"""The work of one firing, in a process of its own: a run, a job or an update, and then the gate."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.core.updater import NothingNewError
from seqarena.components.data.tables.dataset import FILE_OPTIONS, ReadOptions
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.running.runner import run_experiment
from seqarena.pipelines.schedules.records import Request
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.workspace import Workspace


def perform(
    store: Store,
    request: Request,
    experiment: Experiment,
    echo: Callable[[str], None],
    show: Callable[[dict[str, Any]], None],
) -> None:
    """Record the firing's outcome. `echo` is given the run's progress, and `show` its result.

    If this raises, the record still says `running`, and the process that started this one completes it.
    """
    schedule, promotion = request.schedule, None
    if schedule.promote:
        if schedule.jobs_url and not os.environ.get("MLFLOW_TRACKING_URI"):
            # The gate would judge whatever has that name in the workspace's own registry.
            raise InputError("To promote what a cluster trained, set MLFLOW_TRACKING_URI to its server.")
        from seqarena.pipelines.schedules.promotion import ScheduledPromotion  # MLflow takes seconds to import

        promotion = ScheduledPromotion(store.workspace, schedule.name)
    firing, history = request.firing, store.history(schedule.name)
    if firing.action == "update" and not _has_champion(store.workspace, experiment.name):
        echo("There is no champion to update yet, so the experiment is run.")
        firing = firing.but(action="run")
    if firing.action == "update":
        try:
            result = _update(store.workspace, experiment, echo)
        except NothingNewError as error:
            store.record(firing.but(outcome="unchanged", message=str(error), ended=datetime.now(UTC)))
            return
        firing, alias = firing.with_update(result, history), result["alias"]
    else:
        if not schedule.jobs_url:
            result = run_experiment(experiment, store.workspace, "run", echo)
        elif not (result := _run_as_job(store, request, schedule.jobs_url, experiment, echo)):
            return
        show(result)
        firing, alias = firing.with_result(result, history), result["winner"]["alias"]
    if promotion:
        store.record(firing.but(outcome="running", message=""))  # its version, in case the gate does not end
        firing = promotion.judge(firing, alias)
    store.record(firing.but(ended=datetime.now(UTC)))


def _has_champion(workspace: Workspace, name: str) -> bool:
    from seqarena.runtime.registry import has_champion  # MLflow takes seconds to import

    return workspace.has_store and has_champion(workspace, name)


def _update(workspace: Workspace, experiment: Experiment, echo: Callable[[str], None]) -> dict[str, Any]:
    """Update the champion on the experiment's latest file, read as the experiment now says."""
    from seqarena.pipelines.registry.updating import update

    data = experiment.data
    reading = ReadOptions.parse(data.model_dump(include=set(FILE_OPTIONS)))
    result = update(
        workspace, experiment.name, data.test or data.validation or data.path, reading, data.expectations, echo
    )
    for warning in result["warnings"]:
        echo(f"Warning: {warning}")
    return result


def _run_as_job(
    store: Store, request: Request, url: str, experiment: Experiment, echo: Callable[[str], None]
) -> dict[str, Any]:
    """The job's result, or nothing if it was skipped. A job outlives this process, so it has to be stopped."""
    from seqarena.pipelines.jobs.client import Jobs  # which imports Ray

    experiment.refuse_secrets("a job")
    jobs, firing = Jobs(url), request.firing
    if (job := jobs.running(experiment.name)) and not request.attach:
        store.record(firing.but(outcome="skipped", message=f"The job {job} is still running '{experiment.name}'."))
        return {}
    try:
        return jobs.follow(job := job or jobs.submit(experiment, store.workspace), echo)
    except KeyboardInterrupt:
        if job and request.attach and time.monotonic() < request.deadline:
            store.record(firing.but(message=f"The job {job} goes on, and the next firing follows it."))
        elif job:
            # Recorded first, since this process is killed if the cluster takes too long to answer.
            store.record(firing.but(message=f"The job {job} could not be stopped, and may still be running."))
            with suppress(InputError, StageError):
                jobs.stop(job)
                store.record(firing)
        raise

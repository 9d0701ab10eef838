"""Submit, list, follow and stop seqarena's jobs through the Ray Jobs API."""

import asyncio
import json
import logging
import math
import os
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

from seqarena.components.base.errors import InputError, StageError, suggest
from seqarena.components.base.redaction import redact, redact_address
from seqarena.components.data.sources.addresses import fill_variables, has_host
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.jobs import entry
from seqarena.pipelines.jobs.job_package import pack
from seqarena.runtime.cluster import WANTS_TOKEN
from seqarena.runtime.storage import configured
from seqarena.runtime.workspace import Workspace, write_atomically

_NAME = "seqarena.name"
_WITNESS = "locks/witness-"
_CONNECT_SECONDS = 20
_POLL_SECONDS = 1.0
_OUTAGE_SECONDS = 120.0
_RAY_LINE = re.compile(r"\d{4}-\d\d-\d\d [\d:,]+\s+INFO |Running entrypoint for job ")


class Jobs:
    def __init__(self, url: str) -> None:
        self.url = redact_address(url)
        """The address with any password removed, for messages."""
        if not has_host(url, ("http", "https")):
            raise InputError(f"--jobs-url is the address of Ray's dashboard, such as http://head:8265, not {self.url}.")
        url = fill_variables(url)
        for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
            os.environ.pop(name, None)  # Ray would let them overrule `url`
        for logger in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
            logging.getLogger(logger).setLevel(logging.ERROR)
        with self._asking():
            # Probe first: Ray's client reports a missing token before a missing server, and it never times out.
            requests.get(f"{url}/api/version", timeout=_CONNECT_SECONDS)
            self._client = JobSubmissionClient(url)

    def submit(self, experiment: Experiment, workspace: Workspace) -> str:
        """Submit the experiment, and return the job's id."""
        if job := self.running(experiment.name):
            raise InputError(
                f"The job {job} is still running '{experiment.name}'. "
                "Follow or stop it with seqarena jobs, or give another --name."
            )
        if storage := configured(experiment.resources.storage):
            resources = experiment.resources.model_copy(update={"storage": storage.location})
            experiment = experiment.model_copy(update={"resources": resources})
        with tempfile.TemporaryDirectory() as folder, self._asking():
            pack(experiment, Path(folder))
            return self._client.submit_job(
                entrypoint=f"python -P -m {entry.__name__}",
                submission_id=f"seqarena-{uuid.uuid4().hex[:10]}",
                runtime_env={"working_dir": folder, "env_vars": {entry.SUBMITTER: _submitter(workspace)}},
                metadata={_NAME: experiment.name},
            )

    def running(self, name: str) -> str | None:
        """The id of the job that is running the experiment of this name, if there is one."""
        jobs = (job for job in self._ours() if job.metadata[_NAME] == name and not job.status.is_terminal())
        return next((job.submission_id for job in jobs), None)

    def describe(self) -> list[dict[str, Any]]:
        """Describe every seqarena job on the cluster, oldest first."""
        return [_described(job) for job in sorted(self._ours(), key=lambda job: job.start_time or 0)]

    def follow(self, job: str, echo: Callable[[str], None]) -> dict[str, Any]:
        """Pass on the job's progress from its beginning, and return its result document."""
        self._find(job)
        marked = {}

        def show(line: str) -> None:
            if mark := next(filter(line.startswith, (entry.RESULT_MARK, entry.ERROR_MARK)), None):
                marked[mark] = line.removeprefix(mark)
            elif not _RAY_LINE.match(line):
                echo(line)

        return _outcome(asyncio.run(self._tail(job, show)), marked)

    def stop(self, job: str) -> dict[str, Any]:
        """Stop the job if it is running, and describe it once it has ended."""
        self._find(job)
        with self._asking():
            self._client.stop_job(job)
            while not (details := self._client.get_job_info(job)).status.is_terminal():
                time.sleep(_POLL_SECONDS)
        return _described(details)

    def _ours(self) -> list[Any]:
        with self._asking():
            return [job for job in self._client.list_jobs() if job.submission_id and _NAME in (job.metadata or {})]

    def _find(self, job: str) -> None:
        if job not in (known := [details.submission_id for details in self._ours()]):
            raise InputError(f"There is no job '{job}' of seqarena at {self.url}. {suggest(job, known)}")

    async def _tail(self, job: str, show: Callable[[str], None]) -> JobDetails:
        """Stream the job's log until it ends. After an outage Ray sends it from the start, and no line is repeated."""
        shown, lost_at = 0, math.inf
        while True:
            count, partial = 0, ""
            try:
                async for chunk in self._client.tail_job_logs(job):
                    *lines, partial = (partial + chunk).split("\n")
                    for line in lines[max(shown - count, 0) :]:
                        show(line)
                    count += len(lines)
                    shown, lost_at = max(shown, count), math.inf
                if (details := self._client.get_job_info(job)).status.is_terminal():
                    return details
            except (aiohttp.ClientError, requests.RequestException, RuntimeError) as error:
                lost_at = min(lost_at, time.time())
                if time.time() - lost_at > _OUTAGE_SECONDS:
                    raise StageError(f"Lost touch with {self.url}; the job {job} may still be running.") from error
            await asyncio.sleep(_POLL_SECONDS)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise InputError(f"The Ray cluster at {self.url} {WANTS_TOKEN}") from None
        except (ConnectionError, requests.RequestException):
            raise InputError(f"No Ray Jobs API answers at {self.url}.") from None
        except RuntimeError as error:
            cause = redact(str(error)).strip().splitlines()[-1]
            raise StageError(f"The Ray Jobs API at {self.url} said: {cause}") from None


def _submitter(workspace: Workspace) -> str:
    """The `Submitter` as JSON. Every user of the cluster can read it, so a tracking URI with a password is left out."""
    workspace.create()
    uri = os.environ.get("MLFLOW_TRACKING_URI") and workspace.tracking_uri
    witness = next(workspace.root.glob(f"{_WITNESS}*"), workspace.root / f"{_WITNESS}{uuid.uuid4().hex}")
    write_atomically(witness, "")
    return entry.Submitter(
        tracking_uri=uri if uri == workspace.shown_tracking_uri else None,
        needs_tracking_uri=bool(uri),
        workspace=str(workspace.root),
        witness=witness.relative_to(workspace.root).as_posix(),
    ).model_dump_json()


def _described(job: JobDetails) -> dict[str, Any]:
    def when(milliseconds: int | None) -> str | None:
        return datetime.fromtimestamp(milliseconds // 1000, UTC).isoformat() if milliseconds else None

    return {
        "id": job.submission_id,
        "name": (job.metadata or {})[_NAME],
        "status": job.status.value.lower(),
        "started": when(job.start_time),
        "ended": when(job.end_time),
    }


def _outcome(job: JobDetails, marked: dict[str, str]) -> dict[str, Any]:
    if entry.RESULT_MARK in marked:
        return {**json.loads(marked[entry.RESULT_MARK]), "job": job.submission_id}
    if entry.ERROR_MARK in marked:
        raise (InputError if job.driver_exit_code == 2 else StageError)(marked[entry.ERROR_MARK])
    fate = "was stopped" if job.status == JobStatus.STOPPED else f"failed ({(job.message or '').partition(',')[0]})"
    raise StageError(f"The job {job.submission_id} {fate}. Submitted again, it goes on from its finished trials.")

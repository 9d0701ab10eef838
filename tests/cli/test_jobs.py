"""What needs no cluster. The rest is in tests/cluster."""

import os
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from seqarena.cli.commands import jobs
from seqarena.cli.parser import build_parser
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.jobs import client, entry
from seqarena.pipelines.jobs.job_package import pack
from seqarena.runtime.workspace import Workspace
from tests.file_server import files_holding, serving_files

CLUSTER = "http://head:8265"


def test_ctrl_c_gives_the_whole_command_that_stops_the_job(command, monkeypatch):
    def follow(job, echo):
        raise KeyboardInterrupt

    monkeypatch.setattr(jobs, "_connect", lambda _: SimpleNamespace(url=CLUSTER, follow=follow))
    printed = command("jobs", "follow", "seqarena-1", "--jobs-url", CLUSTER, status=1)
    offered = build_parser().parse_args(shlex.split(printed.partition("To end it: seqarena ")[2]))
    assert (offered.action, offered.job, offered.jobs_url) == ("stop", "seqarena-1", CLUSTER)


@pytest.fixture
def host(tmp_path):
    with serving_files(tmp_path) as server:
        yield server.host


def test_a_job_carries_no_secret_and_does_not_fall_back_on_another_store(host, tmp_path, monkeypatch):
    secret, address = os.urandom(8).hex(), f"http://ann:${{DATA_PASSWORD}}@{host}/a.csv"
    monkeypatch.setenv("DATA_PASSWORD", secret)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{host}/mlflow?password={secret}")
    (job := tmp_path / "job").mkdir()
    pack(Experiment.build(address, {}), job)
    submitter = client._submitter(Workspace.at(tmp_path / "arena"))
    assert address in (job / "experiment.yaml").read_text()
    assert not files_holding(secret, job)
    assert secret not in submitter

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    monkeypatch.setenv(entry.SUBMITTER, submitter)
    ended = subprocess.run([sys.executable, "-m", entry.__name__], cwd=job, capture_output=True, text=True)
    assert (ended.returncode, "Set it on the cluster" in ended.stdout) == (2, True), ended.stderr


def test_following_streams_the_log_and_repeats_no_line_after_an_outage(host, monkeypatch):
    connections = [["one\ntw", client.aiohttp.ClientError()], ["one\ntwo\n", f'{entry.RESULT_MARK}{{"name": "a"}}\n']]
    job = SimpleNamespace(submission_id="job", metadata={"seqarena.name": "a"}, status=client.JobStatus.SUCCEEDED)

    async def tail_job_logs(_):
        for chunk in connections.pop(0):
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    # It lacks `get_job_logs`, which fetches the whole log.
    ray = SimpleNamespace(tail_job_logs=tail_job_logs, list_jobs=lambda: [job], get_job_info=lambda _: job)
    monkeypatch.setattr(client, "JobSubmissionClient", lambda url: ray)
    monkeypatch.setattr(client, "_POLL_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shown = []
    assert client.Jobs(f"http://{host}").follow("job", shown.append) == {"name": "a", "job": "job"}
    assert shown == ["one", "two"]

"""The other ways to deploy, each on a Ray of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest

from seqarena import fit
from seqarena.runtime.embedded import EmbeddedRay
from tests import toys
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import write_model
from tests.end_to_end.product import document, eventually, free_port, http, seqarena, started
from tests.extending.additions import installed
from tests.file_server import serving_files
from tests.serving.fuzzing import fuzz
from tests.serving.harness import FIRST, SECOND, STORED, point

pytestmark = pytest.mark.slow

KEY = {"Authorization": "Bearer secret"}


def answer(url, headers=None):
    """The status and the version, or None while nothing listens."""
    with suppress(httpx2.TransportError):
        body = {"instances": ["fine"]}
        reply = httpx2.post(f"{url}/v1/models/reviews:predict", json=body, headers=headers, trust_env=False, timeout=60)
        return reply.status_code, reply.json()["version"] if reply.is_success else None
    return None


def only_loopback():
    interfaces = Path("/proc/net/dev")
    return interfaces.exists() and [line.split()[0] for line in interfaces.read_text().splitlines()[2:]] == ["lo:"]


@pytest.mark.parametrize(
    ("models", "haproxy"),
    [(["reviews"], False), (["--all", "--replicas=2"], False), (["--all"], True)],
)
def test_an_exported_config_deploys_and_takes_its_key_and_registry_from_the_environment(
    models, haproxy, arena, tmp_path, monkeypatch
):
    if haproxy and not only_loopback():
        pytest.skip("HAProxy mode listens on every interface, so it needs a network namespace with loopback alone")
    port, file = free_port(), tmp_path / "serve.yaml"
    document("serve", *models, "--host=127.0.0.1", f"--port={port}", *["--haproxy"] * haproxy, "--export-config", file)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", arena.tracking_uri)
    monkeypatch.setenv("SEQARENA_WORKSPACE", str(tmp_path / "empty"))
    monkeypatch.setenv("SEQARENA_API_KEY", "secret")
    with EmbeddedRay() as ray:
        serve = shutil.which("serve", path=Path(sys.executable).parent)
        command = [serve, "run", file, f"--address={ray.address()}", "--non-blocking"]
        subprocess.run(command, env=os.environ | ray.client_environment, check=True, cwd=tmp_path)
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: answer(url, KEY) == (200, FIRST), seconds=600)
        assert answer(url) == (401, None)
        point(arena, champion=SECOND)
        eventually(lambda: answer(url, KEY) == (200, SECOND))


def test_on_a_cluster_the_commands_key_holds_and_a_second_server_is_refused(arena, monkeypatch):
    with EmbeddedRay() as ray:
        command = ["serve", "reviews", "--workspace", arena.root, "--address", ray.address()]
        for name, value in {**ray.client_environment, "SEQARENA_API_KEY": "secret"}.items():
            monkeypatch.setenv(name, value)
        with started(*command) as server:
            assert [answer(server["url"], KEY), answer(server["url"])] == [(200, FIRST), (401, None)]
            second = seqarena(*command)
            assert (second.returncode, "Serve runs on this cluster already" in second.stderr) == (2, True), (
                second.stderr
            )
            assert answer(server["url"], KEY) == (200, FIRST)
        eventually(lambda: answer(server["url"], KEY) is None)


def test_a_registry_whose_secret_cannot_be_sent_must_be_set_on_the_cluster(tmp_path, monkeypatch):
    with EmbeddedRay() as ray, serving_files(tmp_path) as registry:
        command = ["serve", STORED / "classify-tfidf", "--workspace", tmp_path, "--address", ray.address()]
        for name, value in {**ray.client_environment, "MLFLOW_TRACKING_URI": f"http://hunter2@{registry.host}"}.items():
            monkeypatch.setenv(name, value)
        refused = seqarena(*command)
    assert (refused.returncode, "Set it on every node" in refused.stderr) == (2, True), refused.stderr
    assert "hunter2" not in refused.stderr


def test_a_proxy_that_starts_late_gets_one_message(tmp_path):
    impatient = "import ray.serve._private.api as api; api.HTTP_PROXY_TIMEOUT = 0.001; import seqarena.__main__"
    with EmbeddedRay() as ray:
        flags = [
            STORED / "classify-tfidf",
            "--workspace",
            tmp_path,
            f"--port={free_port()}",
            "--address",
            ray.address(),
        ]
        command, environment = [sys.executable, "-c", impatient, "serve", *flags], os.environ | ray.client_environment
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert "The server did not start: HTTP proxies not available" in done.stderr
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)


def test_a_model_that_the_replica_cannot_load_stops_the_server_with_the_cause(tmp_path):
    with installed(tmp_path / "site", "my_models", {"drift": "my_models.drift:Drift"}):
        fit(toys.sales(), family="drift", horizon=2, output=tmp_path / "sales")
    done = seqarena("serve", tmp_path / "sales", "--workspace", tmp_path, f"--port={free_port()}")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "drift" in done.stderr.partition("The server did not start: ")[2]


def test_a_body_that_never_arrives_gets_408_and_a_slow_answer_504(tmp_path):
    with started("serve", STORED / "generate-ngram", "--request-timeout=1s", "--workspace", tmp_path) as server:
        route, address = "/v1/models/generate-ngram:predict", urlsplit(server["url"])
        with socket.create_connection((address.hostname, address.port), timeout=60) as stalled:
            stalled.sendall(f"POST {route} HTTP/1.1\r\nHost: server\r\nContent-Length: 100\r\n\r\n".encode())
            assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")
        endless = {"instances": ["the"] * 1024, "parameters": {"max_new_tokens": 1024}}
        assert http(server["url"] + route, endless)[0] == 504


def test_load_adds_a_replica_and_a_full_queue_gives_503(tmp_path):
    flags = ["--replicas=1-2", "--max-queue=4", "--workspace", tmp_path]
    with started("serve", STORED / "generate-ngram", *flags) as server, ThreadPoolExecutor(8) as pool:
        model, statuses = f"{server['url']}/v1/models/generate-ngram", set()

        def client(_):
            while len(json.loads(http(model)[1])["replicas"]) < 2:
                statuses.add(http(f"{model}:predict", {"instances": ["the"] * 20})[0])

        list(pool.map(client, range(8), timeout=600))
    assert statuses == {200, 503}


def test_schemathesis_finds_no_server_error_at_any_task(tmp_path):
    imported(write_model(tmp_path / "source", "bert", "AutoModel"), "embed", tmp_path)
    names = ["forecast-theta", "forecast-gru", "classify-cnn", "tag-feature_crf", "translate-gru", "generate-ngram"]
    models = [tmp_path / "bundle", *(STORED / name for name in [*names, "answer-cnn", "fill-bert"])]
    with started("serve", *models, "--runtime=pytorch", "--max-new-tokens=16", "--workspace", tmp_path) as server:
        print(fuzz(server["url"], tmp_path, examples=100, phases="examples,coverage,fuzzing"))

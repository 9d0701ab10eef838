"""One real server with a key, `--all` and two replicas, and clients that misbehave. The last test stops it."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx2
import pytest

from seqarena.runtime.workspace import Workspace
from tests.end_to_end.product import SEQARENA, eventually, free_port
from tests.registered import register
from tests.serving.harness import FIRST, SECOND, STORED, point, total

MODELS = {"places": "tag-lookup", "sales": "forecast-seasonal_naive", "writer": "generate-ngram", "qa": "answer-cnn"}


class Live(SimpleNamespace):
    def ask(self, name, *instances, **more):
        return self.client.post(f"/v1/models/{name}:predict", json={"instances": instances, **more})

    def add_a_model(self):
        register(self.workspace, name := f"new-{uuid.uuid4().hex}", STORED / "tag-lookup")
        assert self.ask(name, "Ada").status_code == 200
        return name

    def total(self, name, **labels):
        return total(self.client.get("/metrics").text, name, **labels)

    def send(self, name, body, length=None):
        """A connection on which a request has been sent, or begun."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=120)
        head = f"POST /v1/models/{name}:predict HTTP/1.1\r\nHost: server\r\nAuthorization: Bearer secret\r\n"
        connection.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
        return connection


@pytest.fixture(scope="module")
def live(filled, tmp_path_factory):
    workspace, port = Workspace.at(shutil.copytree(filled.root, tmp_path_factory.mktemp("all") / "arena")), free_port()
    for name, stored in MODELS.items():
        register(workspace, name, STORED / stored)
    flags = ["--all", "--max-models=2", "--replicas=2", "--request-timeout=10m", f"--workspace={workspace.root}"]
    command, environment = [*SEQARENA, "serve", *flags, f"--port={port}", "--json"], {"SEQARENA_API_KEY": "secret"}
    options = {"headers": {"Authorization": "bearer secret"}, "timeout": 120, "trust_env": False}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
    ):
        try:
            ready = json.loads(process.stdout.readline())
            yield Live(process=process, ready=ready, client=client, port=port, workspace=workspace)
        finally:
            process.terminate()


def test_every_champion_is_announced_and_none_is_loaded(live):
    assert live.ready["models"] == [{"name": name, "version": 1} for name in sorted([*MODELS, "reviews"])]
    assert live.total("replicas") == 0
    assert (live.client.head("/healthz").status_code, live.client.head("/healthz").content) == (200, b"")


def test_requests_go_to_the_replica_that_has_the_model(live):
    def stays_on_one():
        """Serve's routers learn of a load a moment later, so on a busy machine this may take another try."""
        name = live.add_a_model()
        time.sleep(2)
        assert {live.ask(name, "Ada").status_code for _ in range(20)} == {200}
        return live.total("replicas", model=name) == 1

    eventually(stays_on_one)


def test_the_least_recently_used_are_dropped_and_load_again_at_their_alias(live):
    assert live.ask("reviews", "fine").json()["version"] == FIRST
    others = {"places": "Ada", "sales": {"values": [1, 2, 3]}, "writer": "the"}

    def is_dropped():
        assert {live.ask(name, instance).status_code for name, instance in others.items()} == {200}
        live.add_a_model()
        assert live.total("replicas") <= 2 * 2
        return not live.total("replicas", model="reviews")

    eventually(is_dropped)
    point(live.workspace, champion=SECOND)
    assert live.ask("reviews", "fine").json()["version"] == SECOND
    point(live.workspace, champion=FIRST)
    eventually(lambda: live.ask("reviews", "fine").json()["version"] == FIRST)


def test_a_reply_of_over_4_mib_arrives_whole(live):
    one = live.ask("places", "x" * 500_000).json()["predictions"]
    reply = live.ask("places", *["x" * 500_000] * 10)
    assert (reply.status_code, len(reply.content) > 4 * 2**20) == (200, True)
    assert reply.json()["predictions"] == one * 10
    assert len(live.ask("sales", *[{"values": list(range(30))}] * 1024).json()["predictions"]) == 1024


@pytest.mark.parametrize(
    ("name", "instance", "status"),
    [
        pytest.param("qa", {"question": "Why?", "context": "." * 100_000}, 200, id="dots"),
        pytest.param("qa", {"question": "Why?", "context": "!?" * 50_000}, 200, id="marks of punctuation"),
        pytest.param("reviews", "a" + "\u0301\u0316" * 20_000, 200, id="combining marks"),
        pytest.param("sales", {"values": [1, 2], "time": [0, 2**62]}, 422, id="times"),
        pytest.param("reviews", {"k" * 2**20: 1}, 422, id="a long key"),
    ],
)
def test_an_odd_instance_is_answered_or_refused_in_few_words(live, name, instance, status):
    reply = live.ask(name, instance)
    assert reply.status_code == status
    assert status == 200 or len(reply.content) < 500


def test_a_small_request_passes_long_generations_which_stop_when_their_client_leaves(live):
    body = {"instances": ["the"] * 1024, "parameters": {"max_new_tokens": 1024}}
    with live.send("writer", json.dumps(body).encode()):
        eventually(lambda: live.total("queued_requests"))
        assert live.ask("writer", "the", parameters={"max_new_tokens": 2}).status_code == 200
        assert live.total("queued_requests") == 1
    eventually(lambda: live.total("requests_total", model="writer", status=499) == 1)
    assert live.total("queued_requests") == 0


def test_stalled_uploads_keep_out_no_request_and_do_not_hold_up_sigterm(live):
    with ExitStack() as stack:
        stalled = [stack.enter_context(live.send("reviews", b'{"inst', length=2**17)) for _ in range(520)]
        assert {live.ask("reviews", "fine").status_code for _ in range(10)} == {200}
        assert live.total("queued_requests") == 0
        live.process.terminate()
        assert live.process.wait(120) == 0
        replies = set()
        for connection in stalled:
            with suppress(ConnectionResetError):  # the server does not wait until it has told each of them
                replies.add(connection.recv(12))
    assert replies - {b""} == {b"HTTP/1.1 503"}

"""One real server with two replicas and a canary, under steady load. The last test stops it."""

import json
import shutil
import socket
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import openai
import psutil
import pytest

from seqarena.runtime.ports import is_loopback
from seqarena.runtime.workspace import Workspace
from tests.end_to_end.product import SEQARENA, eventually, free_port, http, marked_environment, survivors
from tests.serving.fuzzing import fuzz
from tests.serving.harness import ALL_NAN, DAMAGED, FIRST, FLAKY, SECOND, STORED, point, total

CLIENTS = 4


class Live:
    def __init__(self, process, url, workspace, log):
        self.process, self.url, self.workspace, self.log = process, url, workspace, log

    def status(self):
        return json.loads(http(f"{self.url}/v1/models/reviews")[1])

    def total(self, name, **labels):
        return total(http(f"{self.url}/metrics")[1], name, **labels)

    def ask(self):
        """The version that answered, or else what went wrong."""
        try:
            status, text = http(f"{self.url}/v1/models/reviews:predict", {"instances": ["a superb story"]})
        except OSError as error:
            return repr(error)
        return json.loads(text)["version"] if status == 200 else f"{status} {text}"

    @contextmanager
    def loaded(self):
        """Gives the list that the outcomes are added to."""
        outcomes, stop = [], threading.Event()

        def client():
            while not stop.wait(0.1):
                outcomes.append(self.ask())

        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(client) for _ in range(CLIENTS)]
            try:
                eventually(lambda: len(outcomes) > CLIENTS)
                yield outcomes
            finally:
                stop.set()
        for one in clients:
            one.result()

    def move(self, version):
        point(self.workspace, champion=version)
        eventually(lambda: {replica["version"] for replica in self.status()["replicas"]} == {version})

    def descendants(self, fact):
        """A fact of each process under the server. Ray's idle workers may end while they are asked."""
        facts = {}
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                facts[process] = fact(process)
        return facts

    def replicas(self):
        return [one for one, words in self.descendants(psutil.Process.cmdline).items() if "ServeReplica" in str(words)]

    def send(self, name, body, length=None):
        """A connection on which a request has been sent, or begun."""
        address = urlsplit(self.url)
        connection = socket.create_connection((address.hostname, address.port), timeout=60)
        head = f"POST /v1/models/{name} HTTP/1.1\r\nHost: server\r\nContent-Length: {length or len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        return connection


@pytest.fixture(scope="module")
def live(filled, tmp_path_factory):
    folder, environment = tmp_path_factory.mktemp("live"), marked_environment()
    del environment["SPT_NOENV"]  # the replicas are announced by their titles
    workspace = Workspace.at(shutil.copytree(filled.root, folder / "arena"))
    flags = [
        "--replicas=2",
        "--canary=50%",
        "--max-latency=10s",
        "--request-timeout=10m",
        f"--workspace={workspace.root}",
        f"--port={free_port()}",
        "--json",
    ]
    writer = shutil.copytree(STORED / "generate-ngram", folder / "generate-ngram")
    command = [*SEQARENA, "serve", "reviews", str(writer), *flags]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment) as process,
    ):
        try:
            ready = process.stdout.readline()
            assert ready, (folder / "log").read_text()
            yield Live(process, json.loads(ready)["url"], workspace, folder / "log")
        finally:
            process.terminate()
    eventually(lambda: not survivors(environment))


def test_every_port_is_on_loopback(live):
    sockets = live.descendants(psutil.Process.net_connections).values()
    hosts = {one.laddr.ip for own in sockets for one in own if one.status == "LISTEN"}
    assert hosts
    assert all(is_loopback(host.removeprefix("::ffff:")) for host in hosts), hosts


def test_bodies_of_every_size_get_through_the_proxy_or_get_413(live):
    for size in (30, 2**16, 2**16 + 1, 2**20):
        assert http(f"{live.url}/v1/models/reviews:predict", b'{"instances": ["fine"]}'.rjust(size))[0] == 200
    with live.send("reviews:predict", b"{", length=2**30) as huge:
        assert huge.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_promotion_and_a_rollback_fail_no_request_and_every_one_is_counted(live):
    before, moves = live.total("requests_total", status=200), live.log.read_text().count("is now version")
    with live.loaded() as outcomes:
        live.move(SECOND)
        assert {live.ask() for _ in range(10)} == {SECOND}
        live.move(FIRST)
        assert {live.ask() for _ in range(10)} == {FIRST}
    assert set(outcomes) <= {FIRST, SECOND}
    eventually(lambda: live.total("requests_total", status=200) == before + len(outcomes) + 20)
    eventually(lambda: live.log.read_text().count("reviews is now version") == moves + 2)


def test_a_broken_version_fails_no_request(live):
    with live.loaded() as outcomes:
        for version in (DAMAGED, ALL_NAN):
            point(live.workspace, champion=version)
            eventually(lambda version=version: live.total("load_failures_total", version=version) >= 2)
    assert set(outcomes) == {FIRST}
    assert live.status()["failed"]["version"] == ALL_NAN
    live.move(FIRST)


def test_a_good_canary_and_a_failing_one_fail_no_request(live):
    with live.loaded() as outcomes:
        point(live.workspace, challenger=SECOND)
        eventually(lambda: outcomes.count(SECOND) > 10)
        point(live.workspace, challenger=FLAKY)
        eventually(lambda: live.total("challenger_withdrawn", version=FLAKY))
    assert set(outcomes) == {FIRST, SECOND}
    eventually(lambda: "the canary, reviews version 5, is withdrawn" in live.log.read_text())
    point(live.workspace, challenger=None)


def test_a_killed_replica_loses_only_what_it_held_and_comes_back_despite_an_outage_and_a_damaged_model(live):
    live.move(SECOND)
    first = {replica["id"] for replica in live.status()["replicas"]}
    away, counts = live.workspace.database.rename(live.workspace.root / "away.db"), []
    weights = next((live.log.parent / "generate-ngram" / "model").iterdir())
    hidden = weights.rename(live.log.parent / "hidden")
    with live.loaded() as outcomes:
        counts.append(live.total("requests_total"))
        live.replicas()[0].kill()

        def replaced():
            time.sleep(1)
            status, text = http(f"{live.url}/metrics")
            counts.extend([total(text, "requests_total")] if status == 200 else [])
            now = {replica["id"] for replica in live.status()["replicas"]} if status == 200 else first
            return len(now) == 2 and now != first

        eventually(replaced)
    tally = Counter(outcomes)
    assert len(outcomes) - tally[SECOND] <= CLIENTS, tally
    assert counts == sorted(counts)
    assert [replica["version"] for replica in live.status()["replicas"]] == [SECOND] * 2
    assert live.total("version_failed", model="generate-ngram") == 1
    eventually(lambda: "generate-ngram failed to load, and is not served" in live.log.read_text())
    hidden.rename(weights)
    eventually(lambda: not live.total("version_failed", model="generate-ngram"))
    away.rename(live.workspace.database)
    live.move(FIRST)


def test_clients_that_time_out_and_leave_harm_no_later_request(live):
    slow = json.dumps({"instances": ["the"], "parameters": {"max_new_tokens": 1024}}).encode()
    leaving = [live.send(f"generate-ngram:{verb}", slow) for verb in ("predict", "stream") * 4]
    leaving.append(live.send("generate-ngram:predict", b'{"inst', length=100))
    eventually(lambda: live.total("queued_requests", model="generate-ngram"))
    for connection in leaving:
        connection.close()
    eventually(lambda: not live.total("queued_requests"))
    assert live.total("requests_total", status=499)
    body = {"instances": ["the"], "parameters": {"max_new_tokens": 2}}
    assert {http(f"{live.url}/v1/models/generate-ngram:predict", body)[0] for _ in range(6)} == {200}


def test_openais_client_gets_a_completion_whole_and_streamed_and_stops_one_by_leaving(live):
    body = {"model": "generate-ngram", "prompt": "the", "max_tokens": 8}
    with openai.OpenAI(base_url=f"{live.url}/v1", api_key="none", max_retries=0) as client:
        pieces = [chunk.choices[0].text for chunk in client.completions.create(**body, stream=True)]
        assert "".join(pieces) == client.completions.create(**body).choices[0].text != ""
        left, long = live.total("requests_total", status=499), body | {"prompt": ["the"] * 256, "max_tokens": 1024}
        with client.completions.create(**long, stream=True) as stream:
            next(stream)
    eventually(lambda: live.total("requests_total", status=499) == left + 1)
    eventually(lambda: live.total("generated_tokens_total") > 16)
    assert live.total("generated_tokens_total") < 256 * 1024


def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(live, tmp_path):
    fuzz(live.url, tmp_path, examples=10, phases="fuzzing")


def test_sigterm_finishes_the_request_in_hand_and_refuses_new_ones(live):
    body = json.dumps({"instances": ["the"] * 40, "parameters": {"max_new_tokens": 1024}}).encode()
    with live.send("generate-ngram:predict", body) as held:
        eventually(lambda: live.total("queued_requests"))
        live.process.terminate()
        eventually(lambda: str(live.ask()).startswith("503"))
        assert held.recv(4096).startswith(b"HTTP/1.1 200")
    assert live.process.wait(120) == 0

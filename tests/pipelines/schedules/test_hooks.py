import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from seqarena import InputError
from seqarena.pipelines.schedules import hooks
from tests.end_to_end.product import free_port
from tests.pipelines.schedules.conftest import fire

FAILURE = InputError("The file sales.csv does not exist.")


@pytest.fixture
def receiver(monkeypatch):
    """The address of a server whose first path segment says how it answers, and the bodies that it got."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bodies, over = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if (answer := self.path.split("/")[1]) == "drip":
                while not over.wait(0.05):
                    self.wfile.write(b"H")
            else:
                self.send_response_only(int(answer))
                self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        over.set()
        server.shutdown()


def test_a_real_runs_failure_reaches_the_command_and_the_webhook(store, add, receiver, tmp_path):
    address, bodies = receiver
    add(on_failure='cat > told.json; echo "$SEQARENA_SCHEDULE: $SEQARENA_MESSAGE" > told.txt', webhook=f"{address}/200")
    firing = fire(store)
    assert (firing.outcome, firing.message) == ("failed", "Cannot read sales.yaml: No such file or directory.")
    assert [(alert.hook, alert.error) for alert in firing.alerts] == [("command", None), ("webhook", None)]
    assert (tmp_path / "told.txt").read_text() == f"sales: {firing.message}\n"
    assert bodies == [json.loads((tmp_path / "told.json").read_text())]
    assert firing.message in bodies[0]["text"]
    assert store.history("sales") == [firing]


@pytest.mark.parametrize(
    ("hook", "answer", "errors"),
    [("exit 7", "500", ["exited with 7", "answered 500"]), ("sleep 600", "drip", ["ended after", "did not answer"])],
)
def test_hooks_that_fail_or_hang_are_recorded(store, add, scripted, receiver, monkeypatch, hook, answer, errors):
    if answer == "drip":
        monkeypatch.setattr(hooks, "HOOK_SECONDS", 0.3)
    add(on_failure=hook, webhook=f"{receiver[0]}/{answer}")
    scripted(FAILURE)
    fire(store)
    for alert, words in zip(store.history("sales")[0].alerts, errors, strict=True):
        assert words in alert.error


def test_a_webhook_takes_its_secret_from_the_environment(store, add, scripted, receiver, monkeypatch):
    add(webhook="${HOOK}/SECRET")
    scripted(FAILURE, FAILURE)
    assert "${HOOK} has a variable that is not set" in fire(store).alerts[0].error
    monkeypatch.setenv("HOOK", f"{receiver[0]}/200")
    assert fire(store).alerts[0].error is None
    assert len(receiver[1]) == 1


def test_no_command_prints_the_secrets_of_a_hook(store, add, scripted, command, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    host = f"127.0.0.1:{free_port()}"
    add(webhook=f"http://me:SECRET@{host}/SECRET?key=SECRET", on_failure="false SECRET")
    scripted(FAILURE)
    printed = [command("schedule", "trigger", "sales", status=1)]
    printed += [command("schedule", action, *flag) for action in ("list", "history") for flag in ([], ["--json"])]
    assert f"The webhook at http://{host} could not be reached" in printed[0]
    assert "SECRET" not in "".join(printed)
    assert (store.workspace.root / "schedules" / "sales").stat().st_mode & 0o077 == 0

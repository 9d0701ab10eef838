"""Ordinary requests to `seqarena serve`, first alone, then beside stalled, oversized, abandoned and odd ones.

python benchmarks/serving_abuse.py DATA_FOLDER --bundle FOLDER [--minutes 5] [--connections 8]

FOLDER is a text classifier, such as the one that serving.py leaves. Its champion is swapped every minute of the second
part. It exits with 1 if an ordinary request fails, or if their p99 is over three times what it was alone.
"""

import argparse
import itertools
import json
import os
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
from serving_load import SEQARENA, runtime_is_settled, started

from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.workspace import Workspace

CHECKOUT = Path(__file__).parents[1]
NAME, WRITER, FORECASTER, ANSWERER = "questions", "generate-ngram", "forecast-seasonal_naive", "answer-cnn"
STALLED = 520
ODD: list[tuple[str, object]] = [
    (ANSWERER, {"instances": [{"question": "Why?", "context": "." * 100_000}]}),
    (ANSWERER, {"instances": [{"question": "Why?", "context": "!?" * 50_000}]}),
    (NAME, {"instances": ["." * 100_000]}),
    (NAME, {"instances": ["a" + "\u0301\u0316" * 20_000]}),
    (NAME, {"instances": [{"k" * 2**20: 1}]}),
    (NAME, b"[" * 100_000),
    (FORECASTER, {"instances": [{"values": [1, 2], "time": [0, 2**62]}]}),
    (FORECASTER, {"instances": [{"values": list(range(100))}] * 1024}),
]


class Abuser:
    """Each method is one round of one kind of client. `outcomes` counts the statuses that they got."""

    def __init__(self, url: str, texts: list[str]) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self._address, self._texts = (urlsplit(url).hostname, urlsplit(url).port), texts
        self._odd, self._stalled = itertools.cycle(ODD), []

    def stall(self) -> None:
        for connection in self._stalled[:]:
            with suppress(BlockingIOError):
                self._note("stalled", connection)
                self._stalled.remove(connection)
                connection.close()
        for _ in range(min(STALLED - len(self._stalled), 52)):
            self._stalled.append(self._send(NAME, b'{"inst', "Content-Length: 100"))
            self._stalled[-1].setblocking(False)

    def oversize(self) -> None:
        with self._send(NAME, b"{", f"Content-Length: {2**30}") as announced:
            self._note("oversized", announced)
        with self._send(NAME, b"100000\r\n%b\r\n" % (b" " * 2**20) * 17, "Transfer-Encoding: chunked") as chunked:
            self._note("oversized", chunked)

    def abandon(self) -> None:
        generations = {"instances": ["the"] * 64, "parameters": {"max_new_tokens": 1024}}
        with self._send(NAME, {"instances": self._texts[:1024]}), self._send(WRITER, generations):
            time.sleep(0.5)
        self.outcomes["abandoned", "none"] += 2

    def be_odd(self) -> None:
        with self._send(*next(self._odd)) as connection:
            self._note("odd", connection)

    def _send(self, name: str, body: object, length: str = "") -> socket.socket:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"POST /v1/models/{name}:predict HTTP/1.1\r\nHost: server\r\n{length or f'Content-Length: {len(data)}'}"
        connection = socket.create_connection(self._address, timeout=120)
        connection.sendall(f"{head}\r\n\r\n".encode() + data)
        return connection

    def _note(self, kind: str, connection: socket.socket) -> None:
        self.outcomes[kind, connection.recv(12).decode()[-3:]] += 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="holds classify/trec_train.csv")
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=5, help="of the second part; the first is a fifth of it")
    parser.add_argument("--connections", type=int, default=8, help="of the ordinary clients")
    given = parser.parse_args()
    apply_defaults()
    sys.path.append(str(CHECKOUT))
    from seqarena.runtime.registry import CHAMPION
    from seqarena.runtime.store import open_store
    from tests.registered import register

    texts = list(pd.read_csv(given.data / "classify" / "trec_train.csv")["text"])
    ordinary = (f"/v1/models/{NAME}:predict", [{"instances": [text]} for text in texts], given.connections)
    others = [CHECKOUT / "tests" / "stored" / "v1" / name for name in (WRITER, FORECASTER, ANSWERER)]
    seconds, stop = round(60 * given.minutes), threading.Event()

    def repeat(step: Callable[[], object], pause: float) -> None:
        while not stop.wait(pause):
            step()

    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace.at(scratch)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{workspace.database}"  # never the user's own registry
        versions = itertools.cycle([register(workspace, NAME, given.bundle) for _ in range(2)][::-1])

        def swap() -> None:
            open_store(workspace).set_registered_model_alias(NAME, CHAMPION, str(next(versions)))

        with (
            started(*SEQARENA, "serve", NAME, *others, f"--workspace={scratch}") as server,
            ThreadPoolExecutor(5) as pool,
        ):
            server.wait_for(f"/v1/models/{NAME}", runtime_is_settled)
            server.load(*ordinary, 5)  # to warm up
            alone, abuser = server.load(*ordinary, seconds // 5), Abuser(server.url, texts)
            rounds = {abuser.stall: 1, abuser.oversize: 5, abuser.abandon: 3, abuser.be_odd: 1, swap: 59}
            clients = [pool.submit(repeat, step, pause) for step, pause in rounds.items()]
            try:
                abused = server.load(*ordinary, seconds)
            finally:
                stop.set()
            for client in clients:
                client.result()

    print("| Ordinary requests | Answered | Failed | p50, ms | p99, ms |\n|---|---|---|---|---|")
    for row, load in {"Alone": alone, "Beside the others": abused}.items():
        print(f"| {row} | {load.requests - load.failed:,} | {load.failed} | {load.p50_ms:.1f} | {load.p99_ms:.1f} |")
    print(", ".join(f"{count} {kind} got {status}" for (kind, status), count in sorted(abuser.outcomes.items())))
    raise SystemExit(bool(alone.failed or abused.failed or abused.p99_ms > 3 * alone.p99_ms))


if __name__ == "__main__":
    main()

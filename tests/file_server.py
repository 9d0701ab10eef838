"""A file server on loopback that keeps the credentials of each request."""

import base64
import os
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest


@contextmanager
def serving_files(folder, host="127.0.0.1"):
    """Its `host`, and its `requests` as a login and a query each. It redirects a query with `to` to that address."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def do_GET(self):
            login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
            requests.append((login, query := dict(parse_qsl(urlsplit(self.path).query))))
            if "to" in query:
                self.send_response(302)
                self.send_header("Location", query["to"])
                self.end_headers()
            elif os.path.isfile(self.translate_path(self.path)):  # noqa: PTH113
                super().do_GET()
            else:
                self.send_error(403, f"No entry for {self.path}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", host)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield SimpleNamespace(host=f"{host}:{server.server_port}", requests=requests)
        finally:
            server.shutdown()


def files_holding(secret, folder):
    return [file for file in folder.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()]

"""A Hugging Face Hub on the loopback interface, with the few routes that a download uses."""

import hashlib
import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, hf_api

NAME = "maker/model"


class Hub(ThreadingHTTPServer):
    """It holds the one model `NAME`. `refused` gives an HTTP status for the paths that end in its keys."""

    def __init__(self, cache: Path) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.cache = cache
        self.commits: dict[str, dict[str, bytes]] = {}
        self.refs: dict[str, str] = {}
        self.refused: dict[str, int] = {}
        self.asked: list[str] = []

    def push(self, files: Path | dict[str, bytes], ref: str = "main") -> str:
        if isinstance(files, Path):
            files = {str(path.relative_to(files)): path.read_bytes() for path in files.rglob("*") if path.is_file()}
        commit = self.refs[ref] = _digest(bytes([len(self.commits)]))
        self.commits[commit] = files
        return commit


class _Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.asked.append(path)
        verb, revision, *rest = [*path.removeprefix("/api/models").removeprefix(f"/{NAME}/").split("/"), ""]
        commit, file = hub.refs.get(revision, revision), "/".join(rest[:-1])
        status = next((status for end, status in hub.refused.items() if path.endswith(end)), 200)
        body, headers, files = b"", {"X-Repo-Commit": commit}, hub.commits.get(commit)
        if files is None:
            status, headers = 404, {"X-Error-Code": "RevisionNotFound"}
        elif verb == "revision":
            body = json.dumps({"id": NAME, "sha": commit, "siblings": [{"rfilename": name} for name in files]}).encode()
        elif verb == "tree":
            tree = [
                {"type": "file", "path": name, "size": len(own), "oid": _digest(own)} for name, own in files.items()
            ]
            body = json.dumps(tree).encode()
        elif file in files:
            body, headers["ETag"] = files[file], _digest(files[file])
        else:
            status, headers["X-Error-Code"] = 404, "EntryNotFound"
        self.send_response(status)
        for key, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        pass


@pytest.fixture
def remote(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Hub]:
    """The Hub that this process talks to, with an empty cache."""
    with Hub(tmp_path / "cache") as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(hf_api.api, "endpoint", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(hub.cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield hub
        hub.shutdown()


def _digest(content: bytes) -> str:
    return hashlib.sha1(content, usedforsecurity=False).hexdigest()

"""The folder that holds everything a run writes."""

import errno
import json
import os
import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from filelock import FileLock

from seqarena.components.base.errors import InputError, failing_as_input
from seqarena.components.base.redaction import redact_address
from seqarena.components.base.versioned import read_versioned
from seqarena.runtime.files import replacing

FORMAT_VERSION = 1
DISK_FULL = os.strerror(errno.ENOSPC)
"""The message of a full disk. Libraries wrap that failure in errors of their own, but keep its text."""

# What the folder of a registered version holds.
BUNDLE = "bundle"
TESTED_BUNDLE = "tested"
HISTORY = "history.parquet"
REPORT = "report.html"
RESULT = "result.json"

_MARKER = "workspace.json"
NAME = re.compile(r"(?!.*\.\.)\w[\w.-]{0,99}")
# The .gitignore entries. Listed one by one, so that a workspace in the user's own folder ignores none of their files.
_OURS = [".gitignore", _MARKER, "cache", "experiments", "locks", "mlflow.db*", "mlflow", "models", "schedules"]
_OURS += ["serving", "snapshots"]


def check_name(name: str) -> str:
    """A model's name becomes a folder, an MLflow name and part of a route, so it must be safe as each."""
    if not NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a model: use up to 100 letters, digits, '_', '-' and single dots.")
    return name


@dataclass(frozen=True)
class Workspace:
    """The paths within a workspace folder, and the address of its MLflow store."""

    root: Path

    @classmethod
    def at(cls, root: str | os.PathLike[str] | None = None) -> Self:
        """The workspace at `root`, else at SEQARENA_WORKSPACE, else ./arena. It need not exist yet."""
        path = Path(root or os.environ.get("SEQARENA_WORKSPACE") or "arena").expanduser().resolve()
        if (path / _MARKER).is_file():
            read_versioned(path / _MARKER, FORMAT_VERSION, f"The workspace {path}")
        return cls(path)

    def create(self) -> None:
        with failing_as_input(f"Cannot write to the workspace {self.root}"):
            (self.root / "locks").mkdir(parents=True, exist_ok=True)
            with self.lock("create"):
                if not (ignored := self.root / ".gitignore").exists():
                    write_atomically(ignored, "".join(f"/{name}\n" for name in _OURS))
                if not (self.root / _MARKER).exists():
                    write_atomically(self.root / _MARKER, json.dumps({"format_version": FORMAT_VERSION}))

    def identity(self) -> str:
        """An id, made on first use, that tells apart workspaces on one MLflow store, even if their paths are equal."""
        self.create()
        with self.lock("create"):
            marker = json.loads((self.root / _MARKER).read_bytes())
            if "id" not in marker:
                marker["id"] = uuid.uuid4().hex
                write_atomically(self.root / _MARKER, json.dumps(marker))
        return str(marker["id"])

    def lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / f"{name}.lock")

    @property
    def cache(self) -> Path:
        """DVC's store of inputs and stage outputs by hash, shared by all experiments. Large files are links to it."""
        return self.root / "cache"

    @property
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.root / "mlflow"

    def artifact_folder(self, uri: str) -> Path | None:
        """The folder at an MLflow artifact URI, if it is here. A copied workspace's database names the original's."""
        prefix = f"{self.artifacts.as_uri()}/"
        return self.artifacts / unquote(uri.removeprefix(prefix)) if uri.startswith(prefix) else None

    @property
    def tracking_uri(self) -> str:
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.database}"
        # Stages run in another folder than the command, so a relative database would become two.
        return f"sqlite:///{Path(uri.removeprefix('sqlite:///')).absolute()}" if uri.startswith("sqlite:///") else uri

    @property
    def shown_tracking_uri(self) -> str:
        """The tracking URI with secrets redacted, for messages and records."""
        return redact_address(self.tracking_uri)

    @property
    def has_store(self) -> bool:
        return bool(os.environ.get("MLFLOW_TRACKING_URI")) or self.database.exists()

    @property
    def owns_store(self) -> bool:
        return self.tracking_uri == f"sqlite:///{self.database}"

    @property
    def has_server(self) -> bool:
        """Whether MLflow is a server, which keeps the artifacts. With a bare database, the workspace keeps them."""
        return self.tracking_uri.startswith(("http", "databricks"))

    @property
    def exists(self) -> bool:
        return (self.root / _MARKER).is_file()

    def experiment(self, name: str) -> Path:
        """The DVC project of one experiment."""
        return self.root / "experiments" / check_name(name)

    def version(self, name: str, version: int) -> Path:
        """The folder of one registered version, with its Bundles, report and result."""
        return self.root / "models" / check_name(name) / str(version)

    def versions(self, name: str) -> list[int]:
        """The versions of a model that have a folder here, oldest first."""
        return sorted(int(folder.name) for folder in self.version(name, 0).parent.glob("*") if folder.name.isdecimal())

    def frame(self, digest: str) -> Path:
        """Where a DataFrame that was given in place of a file is saved."""
        return self.root / "snapshots" / digest / "data.parquet"

    def restored(self, digest: str) -> Path:
        """Where the input of an earlier run is restored, to reproduce that run."""
        return self.root / "snapshots" / f"restored-{digest}"

    def snapshot(self, data_version: str) -> Path:
        """The history of a model that was trained on this data, which its Bundle does not hold."""
        return self.root / "snapshots" / f"{Path(data_version).name}.parquet"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Write atomically: a reader, or a crash, finds the old file or the new one and never a partial one."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)

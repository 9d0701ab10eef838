"""Configure DVC's cache and remote, and restore the stage outputs that a version was made from."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from seqarena.components.base.errors import InputError
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.links import discard_damaged
from seqarena.runtime.storage import Storage, configured
from seqarena.runtime.workspace import Workspace, write_atomically

LOCK = "dvc.lock"
EXPERIMENT = "experiment.yaml"
DVC = [sys.executable, "-P", "-m", "dvc"]


def remote_of(storage: Storage) -> Storage:
    return storage / "dvc"


def configure(project: Path, workspace: Workspace, storage: Storage | None) -> None:
    """Make `project` a DVC project over the workspace's cache, with its remote in `storage`."""
    lines = ["[core]", "no_scm = true", "check_update = false", *["remote = storage"] * bool(storage)]
    lines += ["[cache]", f"dir = {os.path.relpath(workspace.cache, project / '.dvc')}"]
    # With hardlink last, DVC makes no links, and keeps those that `share` has made. It would link small files too,
    # and to objects that it has not checked.
    lines += ['type = "reflink,copy,hardlink"']
    if storage:
        lines += ["['remote \"storage\"']", f'url = "{remote_of(storage).location}"']
    write_atomically(project / ".dvc" / "config", "\n".join(lines) + "\n")


def environment(project: Path) -> dict[str, str]:
    """The environment variables that keep DVC's own files inside the project."""
    return {"DVC_SITE_CACHE_DIR": str(project / ".dvc" / "tmp")}


def forget_dead_claims(project: Path) -> None:
    """Release the path locks that a killed DVC process still holds.

    DVC does so only once the process id is gone. In a container nothing may reap it, or a restart hands it out again.
    """
    claims = project / ".dvc" / "tmp" / "rwlock"
    if claims.exists():
        holders = set(re.findall(rb'"pid": (\d+)', claims.read_bytes()))  # the kill may have cut its JSON short
        if not any(_is_dvc_in(project, int(holder)) for holder in holders):
            claims.unlink(missing_ok=True)


def _is_dvc_in(project: Path, pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        is_dvc = any(Path(word).name == "dvc" for word in process.cmdline())
        return is_dvc and Path(process.cwd()).is_relative_to(project.resolve())
    except psutil.Error:  # gone, a zombie, or another user's
        return False


@contextmanager
def recorded(file: Path) -> Iterator[Any]:
    """Yield a run's YAML record. Raise `InputError` if it cannot be read, or lacks a key that the block looks up."""
    try:
        yield yaml.safe_load(file.read_bytes())
    except (OSError, yaml.YAMLError, LookupError, TypeError, AttributeError):
        raise InputError(f"The record {file} is damaged or missing.") from None


def outputs(lock: Path) -> dict[str, dict[str, Any]]:
    """The entry of each stage output in a DVC lock file, keyed by its path."""
    with recorded(lock) as document:
        return {out["path"]: out for stage in document["stages"].values() for out in stage.get("outs", ())}


def with_contents(store: Storage, hashes: set[str]) -> set[str]:
    """`hashes`, and those of the files in each folder among them that the DVC cache or remote `store` lists."""
    found = set(hashes)
    for listing in (store / "files" / "md5" / md5[:2] / md5[2:] for md5 in hashes if md5.endswith(".dir")):
        try:
            found |= set() if (content := listing.read()) is None else {file["md5"] for file in json.loads(content)}
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{listing.location} is damaged.") from None
    return found


def forget_damaged_outputs(workspace: Workspace, project: Path) -> bool:
    """Make a stage stale if one of its cached outputs was damaged after the last run, and return whether any was."""
    with suppress(InputError, KeyError):  # nothing has run yet, or `dvc repro` reports the damaged record
        hashes = {out["md5"] for out in outputs(project / LOCK).values()}
        hashes = with_contents(Storage(str(workspace.cache)), hashes)
        return discard_damaged(workspace, hashes, since=(project / LOCK).stat().st_mtime)
    return False


def restore(workspace: Workspace, version: Path, output: str, target: Path) -> Path:
    """Put at `target` one output of the run that made the version in the folder `version`."""
    label = f"{version.parent.name}/{version.name}"
    if not (version / LOCK).exists():
        raise InputError(f"{label} was not made by a run, so its data is not on record.")
    with recorded(version / EXPERIMENT) as experiment:
        resources = experiment.get("resources") or {}
    storage = configured(None) or configured(resources.get("storage"))
    if output not in (found := outputs(version / LOCK)):
        raise InputError(f"The record {version / LOCK} is damaged: it does not name {output}.")
    entry = {**found[output], "path": "restored"}
    apply_defaults()
    workspace.create()
    with suppress(InputError, KeyError):  # DVC refuses a damaged listing or entry
        discard_damaged(workspace, with_contents(Storage(str(workspace.cache)), {entry["md5"]}))
    with tempfile.TemporaryDirectory(dir=workspace.root, prefix=".restoring-") as scratch:
        configure(project := Path(scratch), workspace, storage)
        (project / "restored.dvc").write_text(yaml.safe_dump({"outs": [entry]}))
        for action in ["checkout", *["pull"] * bool(storage)]:
            variables = {**os.environ, **environment(project)}
            if not subprocess.run([*DVC, action], cwd=project, env=variables, capture_output=True).returncode:
                target.parent.mkdir(parents=True, exist_ok=True)
                return Path(shutil.move(project / "restored", target))
    cure = f"{storage.location} does not have it either" if storage else "if it ran elsewhere, set SEQARENA_STORAGE"
    raise InputError(f"The data of {label} ({output}) is not in the workspace's cache; {cure}.")

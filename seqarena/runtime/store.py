"""The MLflow store of a workspace: its client, and the model registry."""

import json
import shutil
import sqlite3
import tempfile
import time
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.redaction import redact
from seqarena.runtime.workspace import RESULT, Workspace, check_name

CHAMPION = "champion"
CHALLENGER = "challenger"
VERSION_ARTIFACT = "version"
BUNDLE_KEY = "seqarena.bundle_key"
"""The tag that every version of ours has. It tells one Bundle of a run from another."""
_KEY_FILE = "bundle_key.txt"
INCOMPLETE = "seqarena.incomplete"
"""The tag of a version whose files are still being stored. Such a version counts as absent."""
# MLflow adds missing tables by itself, but refuses any other change of schema, with no error code of its own.
_OUTDATED = "out-of-date database schema"


def open_store(workspace: Workspace) -> MlflowClient:
    """A client of the workspace's store. The lock lets only one process create or upgrade the SQLite schema."""
    workspace.create()
    with workspace.lock("store"):
        try:
            client = _connect(workspace)
            client.search_registered_models(max_results=1)  # the model registry connects only on first use
        except (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError) as error:
            cause = redact(str(error)).splitlines()[0]
            raise InputError(f"Cannot use the MLflow store at {workspace.shown_tracking_uri}: {cause}") from None
    return client


def _connect(workspace: Workspace) -> MlflowClient:
    try:
        return MlflowClient(workspace.tracking_uri, workspace.tracking_uri)
    except MlflowException as error:
        # Other tools may share a store that the user named, so when to upgrade that one is their choice.
        if not (_OUTDATED in str(error) and workspace.owns_store):
            raise
    from seqarena.runtime.schema import upgrade  # Alembic is slow to import

    upgrade(workspace.database)
    return MlflowClient(workspace.tracking_uri, workspace.tracking_uri)


def open_model(workspace: Workspace, name: str) -> tuple[MlflowClient, RegisteredModel]:
    check_name(name)
    if not workspace.has_store:
        raise InputError(f"There is no model '{name}': nothing has been run in the workspace {workspace.root}.")
    client = open_store(workspace)
    try:
        return client, client.get_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        known = [model.name for model in client.search_registered_models()]
        raise InputError(f"There is no model '{name}' in {workspace.root}. {suggest(name, known)}") from None


def find_version(workspace: Workspace, name: str, alias: str | None, number: int | None) -> int:
    """Resolve `alias` or `number` to a version number, and fetch that version's folder if the workspace lacks it."""
    client, model = open_model(workspace, name)
    aliases = model.aliases
    if number is None:
        if (alias := alias or CHAMPION) not in aliases:
            raise InputError(f"The model '{name}' has no alias '{alias}'. {suggest(alias, aliases)}")
        number = int(aliases[alias])
    versions = complete_versions(client, name)
    if number not in versions:
        listed = ", ".join(map(str, versions)) or "none"
        raise InputError(f"The model '{name}' has no version {number}; it has {listed}.")
    if BUNDLE_KEY not in (version := versions[number]).tags:
        raise InputError(f"{name}/{number} was registered in MLflow by another tool, and is no seqarena model.")
    folder = workspace.version(name, number)
    with workspace.lock(f"version-{name}-{number}"):
        if not holds_version(folder, version):
            _fetch_version(client, version, folder)
    return number


def complete_versions(client: MlflowClient, name: str) -> dict[int, ModelVersion]:
    """The model's completely registered versions by number, oldest first."""
    found = sorted(client.search_model_versions(f"name = '{name}'"), key=lambda version: int(version.version))
    return {int(version.version): version for version in found if INCOMPLETE not in version.tags}


def holds_version(folder: Path, version: ModelVersion) -> bool:
    """Whether `folder` holds `version`. If it holds another version, it is renamed and kept.

    A new store, or a name that was deleted, counts versions from 1 again, and the old model must not be served under
    the new one's name.
    """
    if holds_bundle(folder, str(version.run_id), version.tags[BUNDLE_KEY]):
        return True
    if folder.exists():
        folder.rename(folder.with_name(f"replaced-{folder.name}-{run_of(folder)}-{time.time_ns()}"))
    return False


def holds_bundle(folder: Path, run_id: str, key: str | None) -> bool:
    """Whether a version's folder has that run's Bundle with that key. Release 0.3.0 recorded only the run."""
    noted = folder / _KEY_FILE
    return run_of(folder) == run_id and (key is None or not noted.exists() or noted.read_bytes() == key.encode())


def label_folder(folder: Path, version: ModelVersion) -> None:
    """Record in a version's new folder which Bundle it holds, for `holds_version`."""
    (folder / _KEY_FILE).write_bytes(version.tags[BUNDLE_KEY].encode())


def run_of(folder: Path) -> str | None:
    """The id of the run that made the version in `folder`, if it has a record that can be read."""
    try:
        return str(json.loads((folder / RESULT).read_bytes())["mlflow"]["run_id"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _fetch_version(client: MlflowClient, version: ModelVersion, folder: Path) -> None:
    """Download a version's folder from the run that made it, atomically."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetching-") as scratch:
        try:
            fetched = client.download_artifacts(str(version.run_id), f"{VERSION_ARTIFACT}-{version.version}", scratch)
        except MlflowException as error:
            cause = redact(str(error)).splitlines()[0]
            raise InputError(f"The files of {version.name}/{version.version} cannot be fetched: {cause}") from None
        shutil.move(fetched, folder)

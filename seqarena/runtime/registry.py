"""Look up a model's versions in MLflow's registry, and keep their folders in the workspace."""

import json
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

from mlflow import MlflowClient
from mlflow.entities import model_registry
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.utils import get_results_from_paginated_fn
from sqlalchemy.exc import SQLAlchemyError

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.redaction import redact
from seqarena.runtime.links import share
from seqarena.runtime.store import StoreError, open_store, require_database, suppress_code
from seqarena.runtime.workspace import NAME, RESULT, Workspace, check_name

CHAMPION = "champion"
CHALLENGER = "challenger"
BUNDLE_KEY = "seqarena.bundle_key"
"""The tag that every version of ours has. It tells one Bundle of a run from another."""
KEY_FILE = "bundle_key.txt"
"""The file in which a version's folder records that tag."""
INCOMPLETE = "seqarena.incomplete"
"""The tag of a version whose files are still being stored. Such a version counts as absent."""

Aliases: TypeAlias = dict[str, int]
"""The number of the version that each alias names."""


@dataclass(frozen=True)
class RegisteredModel:
    """The model `name` in the registry. Every call reads it afresh, and raises `InputError` if it is not there."""

    workspace: Workspace
    client: MlflowClient
    name: str

    @classmethod
    def open(cls, workspace: Workspace, name: str) -> Self:
        """Connect to the workspace's store, which must exist."""
        check_name(name)
        if not workspace.has_store:
            raise StoreError(f"There is no model '{name}': nothing has been run in the workspace {workspace.root}.")
        return cls(workspace, open_store(workspace), name)

    def entry(self) -> model_registry.RegisteredModel:
        with suppress_code("RESOURCE_DOES_NOT_EXIST"):
            return self.client.get_registered_model(self.name)
        known = [model.name for model in self.client.search_registered_models()]
        raise InputError(f"There is no model '{self.name}' in {self.workspace.root}. {suggest(self.name, known)}")

    def aliases(self, required: str | None = None) -> Aliases:
        """The model's aliases, among which the `required` one must be."""
        aliases = _aliases(self.entry())
        if required and required not in aliases:
            raise InputError(f"The model '{self.name}' has no alias '{required}'. {suggest(required, aliases)}")
        return aliases

    def alias_of(self, number: int) -> str | None:
        """`champion` or `challenger`, if the version has either at present."""
        aliases = self.aliases()
        return next((alias for alias in (CHAMPION, CHALLENGER) if aliases.get(alias) == number), None)

    def versions(self) -> dict[int, ModelVersion]:
        """The completely registered versions by number, oldest first. There are none if the model is absent."""
        found = sorted(self.client.search_model_versions(f"name = '{self.name}'"), key=lambda one: int(one.version))
        return {int(version.version): version for version in found if INCOMPLETE not in version.tags}

    def resolve(self, which: str | int) -> int:
        """The number of the version that `which`, an alias or a number, names."""
        number = self.aliases(which)[which] if isinstance(which, str) else which
        if number not in (versions := self.versions()):
            self.entry()  # a misspelt name is the likelier cause
            listed = ", ".join(map(str, versions)) or "none"
            raise InputError(f"The model '{self.name}' has no version {number}; it has {listed}.")
        if BUNDLE_KEY not in versions[number].tags:
            raise InputError(
                f"{self.name}/{number} was registered in MLflow by another tool, and is no seqarena model."
            )
        return number

    def fetch(self, which: str | int) -> Path:
        """The folder of the version that `which` names. If the workspace lacks it, it is downloaded atomically."""
        folder = self.workspace.version(self.name, number := self.resolve(which))
        version = self.client.get_model_version(self.name, str(number))
        with self.workspace.lock(f"version-{self.name}-{number}"):
            if not holds_bundle(folder, str(version.run_id), version.tags[BUNDLE_KEY]):
                self._download(version, folder)
        return folder

    def _download(self, version: ModelVersion, folder: Path) -> None:
        """Put the store's copy of `version` in `folder`. What is there is set aside only once a sound copy has come."""
        damage = f"The record {folder / RESULT} is damaged. " if folder.exists() and run_of(folder) is None else ""
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".fetching-") as scratch:
            try:
                fetched = download(self.client, version, scratch)
            except InputError as error:
                raise InputError(f"{damage}{error}") from None
            if run_of(fetched) is None:
                raise InputError(
                    f"{damage}MLflow's copy of {self.name}/{version.version} has no sound {RESULT}. Restore that file "
                    "from a backup, or use another version."
                )
            if not holds_version(folder, version):
                share(self.workspace, fetched)
                fetched.rename(folder)
        if damage:
            warnings.warn(f"{damage}The version was fetched again from MLflow.", stacklevel=2)


def champions(workspace: Workspace) -> dict[str, Aliases]:
    """The aliases of each model of ours that has a champion. A shared server may hold other tools' models."""
    with _reading(workspace) as client:
        models = get_results_from_paginated_fn(
            lambda size, token: client.search_registered_models(max_results=size, page_token=token), 1000
        )
    return {model.name: _aliases(model) for model in models if _is_our_champion(model)}


def has_champion(workspace: Workspace, name: str) -> bool:
    """Whether `champions` would list `name`."""
    with _reading(workspace) as client, suppress_code("RESOURCE_DOES_NOT_EXIST"):
        return _is_our_champion(client.get_registered_model(name))
    return False


@contextmanager
def _reading(workspace: Workspace) -> Iterator[MlflowClient]:
    require_database(workspace)
    client = open_store(workspace)
    try:
        yield client
    except (MlflowException, SQLAlchemyError) as error:
        cause = redact(str(error)).splitlines()[0]
        raise StoreError(f"Cannot read the registry at {workspace.shown_tracking_uri}: {cause}") from None


def _is_our_champion(model: model_registry.RegisteredModel) -> bool:
    is_ours = any(BUNDLE_KEY in version.tags for version in model.latest_versions)
    return is_ours and CHAMPION in model.aliases and bool(NAME.fullmatch(model.name))


def _aliases(model: model_registry.RegisteredModel) -> Aliases:
    return {alias: int(number) for alias, number in model.aliases.items()}


def artifact_path(number: int | str) -> str:
    """Where a version's folder is kept among the artifacts of the run that made it."""
    return f"version-{number}"


def download(client: MlflowClient, version: ModelVersion, target: str, file: str = "") -> Path:
    """Download the version's folder, or one `file` of it, into `target`."""
    try:
        return Path(
            client.download_artifacts(str(version.run_id), str(Path(artifact_path(version.version), file)), target)
        )
    except MlflowException as error:
        cause = redact(str(error)).splitlines()[0]
        raise InputError(f"The files of {version.name}/{version.version} cannot be fetched: {cause}") from None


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
    noted = folder / KEY_FILE
    return run_of(folder) == run_id and (key is None or not noted.exists() or noted.read_bytes() == key.encode())


def run_of(folder: Path) -> str | None:
    """The id of the run that made the version in `folder`, if it has a record that can be read."""
    try:
        return str(json.loads((folder / RESULT).read_bytes())["mlflow"]["run_id"])
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        return None

"""Resolve a model's alias in the MLflow registry, and fetch the version that it names."""

import os
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.core.bundle import MANIFEST
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.workspace import BUNDLE, Workspace, check_name
from seqarena.serving.base.background import cause, run_in_daemon_thread
from seqarena.serving.models.rollout_state import Release

if TYPE_CHECKING:
    from mlflow import MlflowClient

T = TypeVar("T")

_BY_ALIAS = re.compile(r"(?P<name>\w[\w.-]*)(?:@(?P<alias>[\w-]+))?")
_START_TIMEOUT = 20.0
_MLFLOW_SETTINGS = {
    # By default one call retries for minutes. Here the next poll is the retry.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    # A kept connection would go on reading a SQLite file that a backup has replaced.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}


class OutageError(InputError):
    """The registry did not answer, as opposed to answering that it has no such model."""


def configure_mlflow() -> None:
    """Set MLflow's environment for serving. Call it once in a process. Variables that the user set are kept."""
    apply_defaults()
    for name, value in _MLFLOW_SETTINGS.items():
        os.environ.setdefault(name, value)


def require_distinct(names: list[str]) -> None:
    if (commonest := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"Two of the models are called '{commonest[0]}', and a name can have only one route.")


class RegistryAlias:
    """One alias of a model in the registry. Its methods block, so they are called off the event loop."""

    def __init__(self, workspace: Workspace, name: str, alias: str | None) -> None:
        from seqarena.runtime.store import CHAMPION  # MLflow takes seconds to import

        self.workspace, self.name, self.alias = workspace, check_name(name), alias or CHAMPION
        self._client: MlflowClient | None = None
        self._asking: Future[tuple[Release, Release | None]] | None = None

    @classmethod
    def of(cls, model: str, workspace: Workspace) -> Self | None:
        """The source of `model`, or None if it is pinned: `NAME/3` or a folder."""
        found = _BY_ALIAS.fullmatch(model)
        return cls(workspace, found["name"], found["alias"]) if found and not Path(model, MANIFEST).exists() else None

    def resolve(self, timeout: float) -> tuple[Release, Release | None]:
        """The versions that the alias and `challenger` name. While one query hangs, no other is sent."""
        asking = self._asking = self._asking or run_in_daemon_thread(self._ask)
        if not wait([asking], timeout).done:  # a later call gets the result, so a slow registry is still followed
            raise OutageError(f"The registry at {self.workspace.shown_tracking_uri} does not answer.")
        self._asking = None
        return asking.result()

    def fetch(self, release: Release) -> ModelLocation:
        """The version's Bundle. If it is in the workspace already, the registry is not needed."""
        from seqarena.runtime.store import find_version, holds_bundle

        folder = self.workspace.version(self.name, release.version)
        if not holds_bundle(folder, release.run_id, release.bundle_key):
            self._require_store()
            find_version(self.workspace, self.name, None, release.version)
            if not holds_bundle(folder, release.run_id, release.bundle_key):
                raise InputError(f"Version {release.version} of '{self.name}' has been replaced in the registry.")
        return ModelLocation(self.name, release.version, folder / BUNDLE)

    def first(
        self, load: Callable[[ModelLocation], T], last_served: Release | None, *, restart: bool
    ) -> tuple[Release, T, Exception | None]:
        """Load the initial version: the alias's, or else `last_served`, which is returned with the error.

        A restarted replica falls back even if the alias was removed, as its peers still serve. A new server does not.
        """
        wanted = None
        try:
            wanted, _ = self.resolve(_START_TIMEOUT)
            return wanted, load(self.fetch(wanted)), None
        except Exception as error:
            absent = wanted is None and not isinstance(error, OutageError)
            if last_served is None or last_served == wanted or (absent and not restart):
                raise
            try:
                return last_served, load(self.fetch(last_served)), error
            except Exception:
                raise error from None

    def _ask(self) -> tuple[Release, Release | None]:
        from mlflow.exceptions import MlflowException

        from seqarena.runtime.store import BUNDLE_KEY, CHALLENGER, open_store

        self._require_store()
        try:
            client = self._client = self._client or open_store(self.workspace)
            try:
                aliases = client.get_registered_model(self.name).aliases
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                aliases, known = None, [model.name for model in client.search_registered_models()]
            versions = {
                alias: client.get_model_version(self.name, str(number))
                for alias, number in (aliases or {}).items()
                if alias in (self.alias, CHALLENGER)
            }
        except InputError as error:
            raise OutageError(str(error)) from None
        except Exception as error:
            shown = self.workspace.shown_tracking_uri
            raise OutageError(f"Cannot read the registry at {shown}: {cause(error)}") from None
        if aliases is None:
            raise InputError(f"There is no model '{self.name}' in {self.workspace.root}. {suggest(self.name, known)}")
        found = {
            alias: Release(int(version.version), str(version.run_id), version.tags.get(BUNDLE_KEY))
            for alias, version in versions.items()
        }
        if self.alias not in found:
            raise InputError(f"The model '{self.name}' has no alias '{self.alias}'. {suggest(self.alias, aliases)}")
        return found[self.alias], found.get(CHALLENGER)

    def _require_store(self) -> None:
        """Raise `OutageError` if the database file is missing, since SQLite would create an empty one in its place."""
        uri = self.workspace.tracking_uri
        if uri.startswith("sqlite:///") and not (file := Path(uri.removeprefix("sqlite:///").split("?")[0])).exists():
            if self._client or self.workspace.has_store:
                raise OutageError(f"The registry's database {file} is missing.")
            root = self.workspace.root
            raise OutageError(f"There is no model '{self.name}': nothing has been run in the workspace {root}.")

"""Resolve a model's alias in the MLflow registry, and fetch the version that it names."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

from seqarena.components.base.errors import InputError
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.registry import BUNDLE_KEY, CHALLENGER, CHAMPION, RegisteredModel, holds_bundle
from seqarena.runtime.store import StoreError, require_database
from seqarena.runtime.workspace import BUNDLE, Workspace
from seqarena.serving.base.background import cause, run_in_daemon_thread
from seqarena.serving.models.rollout_state import RolloutState, VersionRef

T = TypeVar("T")

_START_TIMEOUT = 20.0
_OUTAGE_TIMEOUT = 0.2  # where the registry is known to be down, and other models wait to load


class RegistryAlias:
    """One alias of a model in the registry. Its methods block, so they are called off the event loop."""

    def __init__(self, workspace: Workspace, name: str, alias: str | None) -> None:
        self.workspace, self.name, self.alias = workspace, name, alias or CHAMPION
        self.state = RolloutState(workspace, name)
        self._model: RegisteredModel | None = None
        self._query: Future[tuple[VersionRef, VersionRef | None]] | None = None

    def resolve(self, timeout: float) -> tuple[VersionRef, VersionRef | None]:
        """The versions that the alias and `challenger` name. While one query hangs, no other is sent."""
        query = self._query = self._query or run_in_daemon_thread(self._read_aliases)
        if not wait([query], timeout).done:  # a later call gets the result, so a slow registry is still followed
            raise StoreError(f"The registry at {self.workspace.shown_tracking_uri} does not answer.")
        self._query = None
        return query.result()

    def versions(self, aliases: Mapping[str, int]) -> tuple[int | None, int | None]:
        """The numbers that `resolve` would find among these aliases."""
        return aliases.get(self.alias), aliases.get(CHALLENGER)

    def fetch(self, ref: VersionRef) -> ModelLocation:
        """The version's Bundle. If it is in the workspace already, the registry is not needed."""
        folder = self.workspace.version(self.name, ref.version)
        if not holds_bundle(folder, ref.run_id, ref.bundle_key):
            self._connect().fetch(ref.version)
            if not holds_bundle(folder, ref.run_id, ref.bundle_key):
                raise InputError(f"Version {ref.version} of '{self.name}' has been replaced in the registry.")
        return ModelLocation(self.name, ref.version, folder / BUNDLE)

    def load_first(
        self, load: Callable[[ModelLocation], T], restart: bool = False, outage: bool = False
    ) -> tuple[VersionRef, T]:
        """Load the initial version: the alias's, or else the one that it was last served with.

        A restarted replica falls back even if the alias was removed, as its peers still serve. A new server does not.
        """
        wanted, last_served = None, self.state.last_served(self.alias)
        try:
            wanted, _ = self.resolve(_OUTAGE_TIMEOUT if outage else _START_TIMEOUT)
            return wanted, load(self.fetch(wanted))
        except Exception as error:
            absent = wanted is None and not isinstance(error, StoreError)
            if last_served is None or last_served == wanted or (absent and not restart):
                raise
            try:
                return last_served, load(self.fetch(last_served))
            except Exception:
                raise error from None

    def _read_aliases(self) -> tuple[VersionRef, VersionRef | None]:
        def ref(number: int) -> VersionRef:
            version = model.client.get_model_version(self.name, str(number))
            return VersionRef(number, str(version.run_id), version.tags.get(BUNDLE_KEY))

        try:
            aliases = (model := self._connect()).aliases(self.alias)
            return ref(aliases[self.alias]), ref(aliases[CHALLENGER]) if CHALLENGER in aliases else None
        except InputError:
            raise
        except Exception as error:
            raise StoreError(
                f"Cannot read the registry at {self.workspace.shown_tracking_uri}: {cause(error)}"
            ) from None

    def _connect(self) -> RegisteredModel:
        if self._model or self.workspace.has_store:
            require_database(self.workspace)
        self._model = self._model or RegisteredModel.open(self.workspace, self.name)
        return self._model

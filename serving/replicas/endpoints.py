"""The set of models that a replica serves. They load one at a time, and one that cannot load stops no other."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from seqarena.runtime.models import is_folder, locate, parse_reference
from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.background import cause, in_daemon_thread, in_turn, repeat
from seqarena.serving.base.options import Options
from seqarena.serving.models.alias_watcher import AliasWatcher
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.loaded_model import LoadedModel
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import FailedVersion, ModelStatus
from seqarena.serving.replicas.coordinator import SharedState

if TYPE_CHECKING:
    from seqarena.serving.models.registry_alias import RegistryAlias

_POLL_SECONDS = 2.0
_PERIODIC_SECONDS = 0.5
_RETRY_SECONDS = 10.0


class UnavailableError(Exception):
    """A model that should be served is not loaded, and cannot be."""


class _Failure(NamedTuple):
    error: Exception
    retry_at: float


def followed_alias(model: str, workspace: Workspace) -> "RegistryAlias | None":
    """The alias that `model` follows, or None if it is pinned: `NAME/3` or a folder."""
    name, which = ("", 0) if is_folder(model) else parse_reference(model)
    if isinstance(which, int):
        return None
    from seqarena.serving.models.registry_alias import RegistryAlias  # MLflow takes seconds to import

    return RegistryAlias(workspace, name, which)


class Endpoints(ABC):
    def __init__(self, options: Options, recorder: Recorder) -> None:
        self.loaded: dict[str, Endpoint] = {}
        self.references: dict[str, str] = {}
        """The model that the user gave for each name. Any other name stands for its champion."""
        self._options, self._recorder, self._workspace = options, recorder, Workspace.at(options.workspace)
        self._shared = SharedState()
        self._loading: dict[str, asyncio.Task[None]] = {}
        self._failures: dict[str, _Failure] = {}
        self._waiting: Counter[str] = Counter()
        """The requests that wait for each name to load."""
        self._registry_error: str | None = None
        self._turn = asyncio.Lock()
        self._background_tasks: list[asyncio.Task[None]] = []

    @abstractmethod
    def names(self) -> list[str]:
        """The names that are served, loaded or not."""

    @abstractmethod
    async def serves(self, name: str) -> bool:
        """Whether a request for `name` is to be answered."""

    @abstractmethod
    async def poll(self) -> None:
        """Follow the registry."""

    async def start(self, shared: SharedState) -> None:
        self._shared = shared
        self._repeat(self._run_periodic_tasks, _PERIODIC_SECONDS)
        self._repeat(self.poll, _POLL_SECONDS)

    def stop(self) -> None:
        for task in [*self._background_tasks, *self._loading.values()]:
            task.cancel()
        for endpoint in self.loaded.values():
            endpoint.close()

    async def get(self, name: str) -> Endpoint:
        """The endpoint of a name that is served, once it is loaded. Raises `UnavailableError` if it cannot be."""
        if self._waiting[name] >= self._options.max_queue:
            raise UnavailableError(f"The queue of '{name}' is full while it loads. Try again shortly.")
        self._waiting[name] += 1
        try:
            while name not in self.loaded:
                if (loading := self._start_loading(name)) is None:
                    raise UnavailableError(f"'{name}' could not be loaded. {cause(self._failures[name].error)}")
                await asyncio.shield(loading)
        finally:
            self._waiting[name] -= 1
        return self.loaded[name]

    def status(self, name: str, replica: str, *, ready: bool) -> ModelStatus:
        """The status of a name that is served, on this replica alone."""
        if endpoint := self.loaded.get(name):
            return endpoint.status(replica, ready=ready)
        if failure := self._failures.get(name):
            return ModelStatus.unloaded(
                name, ready=False, failed=FailedVersion(version=None, reason=cause(failure.error))
            )
        return ModelStatus.unloaded(name, ready=ready)

    def statuses(self, replica: str, *, ready: bool) -> dict[str, ModelStatus]:
        """Those of the models that are loaded or have failed to."""
        return {name: self.status(name, replica, ready=ready) for name in [*self.loaded, *self._failures]}

    def watchers(self) -> list[AliasWatcher]:
        return [endpoint for endpoint in self.loaded.values() if isinstance(endpoint, AliasWatcher)]

    def share(self, shared: SharedState) -> None:
        """Take in what the other replicas have recorded."""
        if shared.records != self._shared.records:
            for watcher in self.watchers():
                if watcher.state.merge(shared.records):
                    watcher.reconcile()
        self._shared = shared

    def _start_loading(self, name: str) -> asyncio.Task[None] | None:
        """The task that loads `name`, or None if it has failed too recently to try again."""
        if name not in self._loading and (name not in self._failures or self._failures[name].retry_at <= monotonic()):
            self._loading[name] = asyncio.create_task(self._load(name))
        return self._loading.get(name)

    async def _load(self, name: str) -> None:
        try:
            await in_turn(self._turn, partial(self._try_to_load, name))
        finally:
            del self._loading[name]

    async def _try_to_load(self, name: str) -> None:
        began = monotonic()
        try:
            self.loaded[name] = await self._open(self.references.get(name, f"{name}@champion"))
        except Exception as error:
            if name not in self._failures:
                self._recorder.notify(f"Warning: {name} failed to load, and is not served.", cause(error))
            self._recorder.count("load_failures", name, None)
            wait = max(_RETRY_SECONDS, 10 * (monotonic() - began))
            self._failures[name] = _Failure(error.with_traceback(None), monotonic() + wait)
        else:
            if self._failures.pop(name, None):
                self._recorder.notify(f"{name} is served again.")

    async def _open(self, model: str) -> Endpoint:
        load = partial(LoadedModel, options=self._options)
        if (source := await in_daemon_thread(followed_alias, model, self._workspace)) is None:
            loaded = await in_daemon_thread(lambda: load(locate(model, self._workspace)))
            return Endpoint(loaded, self._options, self._workspace, self._recorder)
        source.state.merge(self._shared.records)
        outage = self._registry_error is not None
        ref, loaded = await in_daemon_thread(source.load_first, load, self._shared.restart, outage)
        source.state.merge(self._shared.records)  # those that came while it loaded
        return AliasWatcher(source, ref, loaded, self._options, self._recorder, self._turn)

    async def _run_periodic_tasks(self) -> None:
        for endpoint in list(self.loaded.values()):
            await endpoint.run_periodic_tasks()

    def _repeat(self, step: Callable[[], Awaitable[object]], pause: float) -> None:
        self._background_tasks.append(asyncio.create_task(repeat(step, pause)))

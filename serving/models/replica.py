"""One replica of the server: every model's endpoint, and their background tasks. It does not depend on Ray."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from seqarena.components.base.errors import InputError
from seqarena.runtime import in_use
from seqarena.runtime.models import is_folder, locate, parse_reference
from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.background import in_daemon_thread, repeat
from seqarena.serving.base.options import Options
from seqarena.serving.models.alias_watcher import AliasWatcher
from seqarena.serving.models.coordinator import Coordinator, Overview, Report, SharedState
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.loaded_model import LoadedModel
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import ModelStatus, merged

if TYPE_CHECKING:
    from seqarena.serving.models.registry_alias import RegistryAlias

_POLL_SECONDS = 2.0
_PERIODIC_SECONDS = 0.5


def followed_alias(model: str, workspace: Workspace) -> "RegistryAlias | None":
    """The alias that `model` follows, or None if it is pinned: `NAME/3` or a folder."""
    name, which = ("", 0) if is_folder(model) else parse_reference(model)
    if isinstance(which, int):
        return None
    from seqarena.serving.models.registry_alias import RegistryAlias  # MLflow takes seconds to import

    return RegistryAlias(workspace, name, which)


def require_distinct(names: list[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two of the models are called '{repeated[0]}', and a name can have only one route.")


class Replica:
    def __init__(self, options: Options, coordinator: Coordinator) -> None:
        self.options, self.recorder = options, Recorder()
        self.id = uuid.uuid4().hex[:8]
        self.endpoints: dict[str, Endpoint] = {}
        self.draining = False
        self._coordinator, self._workspace = coordinator, Workspace.at(options.workspace)
        self._watchers: list[AliasWatcher] = []
        self._background_tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Load the models and start the background tasks. Returns once every model has made a warm-up prediction."""
        shared = SharedState({}, draining=False, restart=False)
        with suppress(ConnectionError):
            shared = await self._coordinator.state()
        endpoints = [await self._load(model, shared) for model in self.options.models]
        require_distinct([endpoint.name for endpoint in endpoints])
        for endpoint in endpoints:
            self.endpoints[endpoint.name] = endpoint
            self._repeat(endpoint.run_periodic_tasks, _PERIODIC_SECONDS)
            if isinstance(endpoint, AliasWatcher):
                self._watchers.append(endpoint)
                self._repeat(endpoint.poll, _POLL_SECONDS)
            elif (number := endpoint.champion.version) is not None:
                self._repeat(partial(self._renew_lease, endpoint.name, number), in_use.RENEWAL_SECONDS)
        self._repeat(self._heartbeat, 0)

    async def stop(self) -> None:
        for task in self._background_tasks:
            task.cancel()
        for endpoint in self.endpoints.values():
            endpoint.close()
        with suppress(ConnectionError):
            await self._coordinator.submit(self._report({}))

    async def overview(self) -> Overview:
        """The whole server's state. It raises `ConnectionError` if the coordinator cannot be reached."""
        return await self._coordinator.overview(self._report(self._statuses()))

    async def status(self, name: str) -> ModelStatus:
        try:
            replicas = (await self.overview()).replicas
        except ConnectionError:  # clients read `ready` here, and the model does answer
            replicas = [self._statuses()]
        return merged([replica[name] for replica in replicas if name in replica])

    async def _load(self, model: str, shared: SharedState) -> Endpoint:
        load = partial(LoadedModel, options=self.options)
        if (source := followed_alias(model, self._workspace)) is None:
            loaded = await in_daemon_thread(load, locate(model, self._workspace))
            return Endpoint(loaded, self.options, self._workspace, self.recorder)
        source.state.merge(shared.records)
        ref, loaded = await in_daemon_thread(source.load_first, load, shared.restart)
        return AliasWatcher(source, ref, loaded, self.options, self.recorder)

    async def _renew_lease(self, name: str, number: int) -> None:
        with suppress(Exception):  # a pinned model is still served while its registry is down or read-only
            await in_daemon_thread(in_use.renew_lease, self._workspace, name, number)

    async def _heartbeat(self) -> None:
        try:
            shared = await self._coordinator.heartbeat(self._report(self._statuses()))
        except ConnectionError:
            await asyncio.sleep(1)
            return
        self.draining = shared.draining
        for watcher in self._watchers:
            if watcher.state.merge(shared.records):
                watcher.reconcile()

    def _statuses(self) -> dict[str, ModelStatus]:
        return {name: endpoint.status(self.id, ready=not self.draining) for name, endpoint in self.endpoints.items()}

    def _report(self, statuses: dict[str, ModelStatus]) -> Report:
        notices = [self.recorder.notices.popleft() for _ in range(len(self.recorder.notices))]
        records = {key: record for watcher in self._watchers for key, record in watcher.state.records.items()}
        return Report(self.id, self.recorder.counts.copy(), statuses, records, notices)

    def _repeat(self, step: Callable[[], Awaitable[object]], pause: float) -> None:
        self._background_tasks.append(asyncio.create_task(repeat(step, pause)))

"""One replica of the server: every model's endpoint, and their background tasks. It does not depend on Ray."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Protocol, Self

from seqarena.runtime import in_use
from seqarena.runtime.models import locate
from seqarena.runtime.workspace import Workspace
from seqarena.serving.background import repeat, run_in_daemon_thread
from seqarena.serving.models import alias_watcher
from seqarena.serving.models.alias_watcher import AliasWatcher
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.hub import HubState, Overview, Report
from seqarena.serving.models.notes import Notes
from seqarena.serving.models.served import ServedModel
from seqarena.serving.models.source import RegistryAlias, require_distinct
from seqarena.serving.monitoring.journal import Journal
from seqarena.serving.monitoring.status import ModelStatus, merged
from seqarena.serving.options import Options

_CHORE_SECONDS = 0.5


class HubLink(Protocol):
    """A `Hub`, or a proxy for a remote one. A call raises `ConnectionError` if the hub cannot be reached."""

    async def orders(self) -> HubState: ...
    async def beat(self, report: Report) -> HubState: ...
    async def hear(self, report: Report) -> None: ...
    async def overview(self, report: Report | None = None) -> Overview: ...


class Replica:
    def __init__(self, options: Options, hub: HubLink, notes: Notes) -> None:
        self.options, self.journal = options, Journal()
        self.id = uuid.uuid4().hex[:8]
        self.endpoints: dict[str, Endpoint] = {}
        self.draining = False
        self._hub, self._notes = hub, notes
        self._background_tasks: list[asyncio.Task[None]] = []

    @classmethod
    async def start(cls, options: Options, hub: HubLink) -> Self:
        """Load the models and start the background tasks. Returns once every model has made a warm-up prediction."""
        workspace = Workspace.at(options.workspace)
        sources = {model: RegistryAlias.of(model, workspace) for model in options.models}
        notes = Notes(workspace, [source.name for source in sources.values() if source])
        replica, restart = cls(options, hub, notes), False
        with suppress(ConnectionError):
            orders = await hub.orders()
            notes.merge(orders.notes)
            restart = orders.restart

        load, endpoints = partial(ServedModel, options=options), list[Endpoint]()
        for model, source in sources.items():
            if source is None:
                served = await asyncio.wrap_future(run_in_daemon_thread(partial(load, locate(model, workspace))))
                endpoints.append(Endpoint(served, options, workspace, replica.journal))
            else:
                first = partial(source.first, load, notes.last_served(source.name, source.alias), restart=restart)
                release, served, trouble = await asyncio.wrap_future(run_in_daemon_thread(first))
                if trouble is None:
                    notes.served(source.name, source.alias, release)
                endpoints.append(AliasWatcher(source, release, served, options, notes, replica.journal))
        require_distinct([endpoint.name for endpoint in endpoints])

        for endpoint in endpoints:
            replica.endpoints[endpoint.name] = endpoint
            replica._repeat(endpoint.run_periodic_tasks, _CHORE_SECONDS)
            if isinstance(endpoint, AliasWatcher):
                replica._repeat(endpoint.poll, alias_watcher.POLL_SECONDS)
            elif (number := endpoint.champion.version) is not None:
                renew = partial(in_use.renew_lease, workspace, endpoint.name, number)
                replica._repeat(partial(_tried, renew), in_use.RENEWAL_SECONDS)
        replica._repeat(replica._beat, 0)
        return replica

    async def stop(self) -> None:
        for chore in self._background_tasks:
            chore.cancel()
        for endpoint in self.endpoints.values():
            endpoint.close()
        with suppress(ConnectionError):
            await self._hub.hear(self._report({}))

    async def overview(self) -> Overview:
        """The whole server's state. Without the hub it raises `ConnectionError`, rather than give one replica's."""
        return await self._hub.overview(self._report(self._views()))

    async def status(self, name: str) -> ModelStatus:
        try:
            replicas = (await self.overview()).replicas
        except ConnectionError:  # clients read `ready` here, and the model does answer
            replicas = [self._views()]
        return merged([replica[name] for replica in replicas if name in replica])

    async def _beat(self) -> None:
        try:
            orders = await self._hub.beat(self._report(self._views()))
        except ConnectionError:
            await asyncio.sleep(1)
            return
        self.draining = orders.draining
        if self._notes.merge(orders.notes):
            for endpoint in self.endpoints.values():
                if isinstance(endpoint, AliasWatcher):
                    endpoint.settle()

    def _views(self) -> dict[str, ModelStatus]:
        return {name: endpoint.status(self.id, ready=not self.draining) for name, endpoint in self.endpoints.items()}

    def _report(self, views: dict[str, ModelStatus]) -> Report:
        notices = [self.journal.notices.popleft() for _ in range(len(self.journal.notices))]
        return Report(self.id, self.journal.counts.copy(), views, self._notes.all, notices)

    def _repeat(self, step: Callable[[], Awaitable[object]], pause: float) -> None:
        self._background_tasks.append(asyncio.create_task(repeat(step, pause)))


async def _tried(work: Callable[[], None]) -> None:
    """Run `work` and ignore its errors, so a pinned model is still served while its registry is down or read-only."""
    with suppress(Exception):
        await asyncio.wrap_future(run_in_daemon_thread(work))

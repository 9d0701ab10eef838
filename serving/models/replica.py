"""One replica of the server: every model's endpoint, and their background tasks. It does not depend on Ray."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Self

from seqarena.runtime import in_use
from seqarena.runtime.models import locate
from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.background import repeat, run_in_daemon_thread
from seqarena.serving.base.options import Options
from seqarena.serving.models import alias_watcher
from seqarena.serving.models.alias_watcher import AliasWatcher
from seqarena.serving.models.coordinator import Coordinator, Overview, Report
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.loaded_model import LoadedModel
from seqarena.serving.models.registry_alias import RegistryAlias, require_distinct
from seqarena.serving.models.rollout_state import RolloutState
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import ModelStatus, merged

_PERIODIC_SECONDS = 0.5


class Replica:
    def __init__(self, options: Options, coordinator: Coordinator, state: RolloutState) -> None:
        self.options, self.recorder = options, Recorder()
        self.id = uuid.uuid4().hex[:8]
        self.endpoints: dict[str, Endpoint] = {}
        self.draining = False
        self._coordinator, self._state = coordinator, state
        self._background_tasks: list[asyncio.Task[None]] = []

    @classmethod
    async def start(cls, options: Options, coordinator: Coordinator) -> Self:
        """Load the models and start the background tasks. Returns once every model has made a warm-up prediction."""
        workspace = Workspace.at(options.workspace)
        sources = {model: RegistryAlias.of(model, workspace) for model in options.models}
        state = RolloutState(workspace, [source.name for source in sources.values() if source])
        replica, restart = cls(options, coordinator, state), False
        with suppress(ConnectionError):
            shared = await coordinator.state()
            state.merge(shared.records)
            restart = shared.restart

        load, endpoints = partial(LoadedModel, options=options), list[Endpoint]()
        for model, source in sources.items():
            if source is None:
                loaded = await asyncio.wrap_future(run_in_daemon_thread(partial(load, locate(model, workspace))))
                endpoints.append(Endpoint(loaded, options, workspace, replica.recorder))
            else:
                first = partial(source.first, load, state.last_served(source.name, source.alias), restart=restart)
                release, loaded, trouble = await asyncio.wrap_future(run_in_daemon_thread(first))
                if trouble is None:
                    state.record_served(source.name, source.alias, release)
                endpoints.append(AliasWatcher(source, release, loaded, options, state, replica.recorder))
        require_distinct([endpoint.name for endpoint in endpoints])

        for endpoint in endpoints:
            replica.endpoints[endpoint.name] = endpoint
            replica._repeat(endpoint.run_periodic_tasks, _PERIODIC_SECONDS)
            if isinstance(endpoint, AliasWatcher):
                replica._repeat(endpoint.poll, alias_watcher.POLL_SECONDS)
            elif (number := endpoint.champion.version) is not None:
                renew = partial(in_use.renew_lease, workspace, endpoint.name, number)
                replica._repeat(partial(_ignoring_errors, renew), in_use.RENEWAL_SECONDS)
        replica._repeat(replica._heartbeat, 0)
        return replica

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

    async def _heartbeat(self) -> None:
        try:
            shared = await self._coordinator.heartbeat(self._report(self._statuses()))
        except ConnectionError:
            await asyncio.sleep(1)
            return
        self.draining = shared.draining
        if self._state.merge(shared.records):
            for endpoint in self.endpoints.values():
                if isinstance(endpoint, AliasWatcher):
                    endpoint.reconcile()

    def _statuses(self) -> dict[str, ModelStatus]:
        return {name: endpoint.status(self.id, ready=not self.draining) for name, endpoint in self.endpoints.items()}

    def _report(self, statuses: dict[str, ModelStatus]) -> Report:
        notices = [self.recorder.notices.popleft() for _ in range(len(self.recorder.notices))]
        return Report(self.id, self.recorder.counts.copy(), statuses, self._state.all, notices)

    def _repeat(self, step: Callable[[], Awaitable[object]], pause: float) -> None:
        self._background_tasks.append(asyncio.create_task(repeat(step, pause)))


async def _ignoring_errors(work: Callable[[], None]) -> None:
    """Run `work` and ignore its errors, so a pinned model is still served while its registry is down or read-only."""
    with suppress(Exception):
        await asyncio.wrap_future(run_in_daemon_thread(work))

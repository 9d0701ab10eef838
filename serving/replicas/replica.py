"""One replica of the server: its models, and its reports to the coordinator. It does not depend on Ray."""

import asyncio
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from seqarena.serving.base.background import repeat
from seqarena.serving.base.options import Options
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import ModelStatus, merged
from seqarena.serving.replicas.coordinator import Coordinator, Overview, Report, SharedState
from seqarena.serving.replicas.endpoints import Endpoints


class Replica:
    def __init__(
        self, options: Options, coordinator: Coordinator, endpoints: Callable[[Options, Recorder], Endpoints]
    ) -> None:
        self.options, self.recorder = options, Recorder()
        self.id = uuid.uuid4().hex[:8]
        self.endpoints = endpoints(options, self.recorder)
        self.draining = False
        self.on_drain: Callable[[], None] = lambda: None
        self._coordinator = coordinator
        self._in_flight = 0

    async def start(self) -> None:
        """Start the models and the heartbeat. A model that is loaded has made a warm-up prediction."""
        shared = SharedState()
        with suppress(ConnectionError):
            shared = await self._coordinator.state()
        await self.endpoints.start(shared)
        self._heartbeats = asyncio.create_task(repeat(self._heartbeat, 0))

    async def stop(self) -> None:
        self._heartbeats.cancel()
        self.endpoints.stop()
        with suppress(ConnectionError):
            await self._coordinator.submit(self._report(stopped=True))

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Count a request as one that the server waits for before it stops."""
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1

    async def overview(self) -> Overview:
        """The whole server's state. It raises `ConnectionError` if the coordinator cannot be reached."""
        return await self._coordinator.overview(self._report())

    async def status(self, name: str) -> ModelStatus:
        views = []
        with suppress(ConnectionError):  # clients read `ready` here, and the model does answer
            views = [replica[name] for replica in (await self.overview()).replicas if name in replica]
        return merged(views or [self.endpoints.status(name, self.id, ready=not self.draining)])

    async def _heartbeat(self) -> None:
        try:
            shared = await self._coordinator.heartbeat(self._report())
        except ConnectionError:
            await asyncio.sleep(1)
            return
        self.draining = shared.draining
        if self.draining:
            self.on_drain()
        self.endpoints.share(shared)

    def _report(self, *, stopped: bool = False) -> Report:
        endpoints = self.endpoints
        return Report(
            replica=self.id,
            counts=self.recorder.counts.copy(),
            models=None if stopped else endpoints.statuses(self.id, ready=not self.draining),
            busy=self._in_flight + (not self.draining),
            names={model: name for name, model in endpoints.references.items()},
            records={key: record for watcher in endpoints.watchers() for key, record in watcher.state.records.items()},
            notices=[self.recorder.notices.popleft() for _ in range(len(self.recorder.notices))],
        )

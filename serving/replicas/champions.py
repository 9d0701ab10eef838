"""`serve --all`: every name that has a champion, loaded on first use and dropped by Serve's model multiplexing."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from time import monotonic
from types import SimpleNamespace
from typing import TypeAlias

from seqarena.runtime.registry import CHAMPION, Aliases, champions, has_champion
from seqarena.runtime.store import StoreError
from seqarena.runtime.workspace import NAME
from seqarena.serving.base.background import cause, in_daemon_thread, release_memory_soon, run_in_daemon_thread
from seqarena.serving.base.options import Options
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.rollout_state import RolloutState
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.replicas.coordinator import SharedState
from seqarena.serving.replicas.endpoints import Endpoints, UnavailableError

Loader: TypeAlias = Callable[[str], Awaitable[object]]

_REGISTRY_TIMEOUT = 5.0
_LISTING_SHARE = 0.05  # of the replica's time


class AllChampions(Endpoints):
    """`multiplexed` is `serve.multiplexed` with its limit. It keeps the order of use, and tells the routers.

    Models are loaded before they are handed to it: it would evict one for a load that then fails, and it holds one lock
    over all loads.
    """

    def __init__(self, options: Options, recorder: Recorder, multiplexed: Callable[[Loader], Loader]) -> None:
        super().__init__(options, recorder)

        async def entry(name: str) -> object:
            return SimpleNamespace(__del__=partial(self._unload, name))  # Serve calls that when it evicts the model

        self._mark_used = multiplexed(entry)
        self._listed: dict[str, Aliases] = {}
        self._listing: Future[dict[str, Aliases]] | None = None
        self._next_listing: float | None = None
        """None until the registry has been read."""
        self._lookup = asyncio.Lock()

    def names(self) -> list[str]:
        return sorted(self._listed)

    async def serves(self, name: str) -> bool:
        """A name that is not listed is looked up, so a new model answers at once.

        A replica that starts during an outage has no list, and serves the names that its workspace has served.
        """
        if name in self._listed or not NAME.fullmatch(name):
            return name in self._listed
        if self._registry_error is None:
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(_REGISTRY_TIMEOUT), self._lookup:
                    if found := await in_daemon_thread(has_champion, self._workspace, name):
                        self._listed[name] = {}
                    return found
        if self._next_listing is None and RolloutState(self._workspace, name).last_served(CHAMPION):
            return True
        raise UnavailableError(f"The registry cannot be read at present, and '{name}' is not known to have a champion.")

    async def start(self, shared: SharedState) -> None:
        await self.poll()
        await super().start(shared)

    async def get(self, name: str) -> Endpoint:
        endpoint = await super().get(name)
        await self._mark_used(name)
        return endpoint

    async def poll(self) -> None:
        """List all aliases in one query. Only a model whose aliases have moved reads its own."""
        before = self._listed
        if self._next_listing is None or monotonic() >= self._next_listing:
            await self._list()
        for name in before:
            if before[name] != self._listed.get(name):
                self._failures.pop(name, None)
        if self._registry_error is None:
            for name in self.loaded.keys() - self._listed.keys():
                await self._unload(name)
        for watcher in self.watchers():
            if self._registry_error:
                watcher.registry_error = self._registry_error
            elif watcher.is_behind(self._listed.get(watcher.name, {})):
                await watcher.poll()
            else:
                watcher.reconcile()

    async def _list(self) -> None:
        """While one query hangs, no other is sent. A large registry is read less often."""
        began = monotonic()
        self._listing = listing = self._listing or run_in_daemon_thread(partial(champions, self._workspace))
        try:
            self._listed = await asyncio.wait_for(asyncio.wrap_future(listing), _REGISTRY_TIMEOUT)
        except (StoreError, TimeoutError) as error:
            reason = cause(error) if listing.done() else "The registry does not answer."
            if self._registry_error is None:
                self._recorder.notify("Warning: every model stays on its version.", reason)
            self._registry_error = reason
        else:
            if self._registry_error is not None:
                self._recorder.notify("The models follow their aliases again.")
            self._registry_error, self._next_listing = None, began + (monotonic() - began) / _LISTING_SHARE
        finally:
            self._listing = None if listing.done() else listing

    async def _try_to_load(self, name: str) -> None:
        if self._waiting[name]:
            await super()._try_to_load(name)
        if name in self.loaded:  # even if its client has left meanwhile
            await self._mark_used(name)

    async def _unload(self, name: str) -> None:
        if endpoint := self.loaded.pop(name, None):
            endpoint.close()
            release_memory_soon()

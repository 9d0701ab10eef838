"""The models that `serve` was given by name or folder. They load at the start, and stay loaded."""

import asyncio
from contextlib import suppress

from seqarena.components.base.errors import InputError
from seqarena.runtime import in_use
from seqarena.runtime.models import is_folder, locate, parse_reference
from seqarena.serving.base.background import in_daemon_thread
from seqarena.serving.models.alias_watcher import AliasWatcher
from seqarena.serving.replicas.coordinator import SharedState
from seqarena.serving.replicas.endpoints import Endpoints


def require_distinct(names: list[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two of the models are called '{repeated[0]}', and a name can have only one route.")


class NamedModels(Endpoints):
    def names(self) -> list[str]:
        return list(self.references)

    async def serves(self, name: str) -> bool:
        return name in self.references

    async def start(self, shared: SharedState) -> None:
        """Load every model. A new server needs them all, but a restarted replica goes on without those that fail."""
        names = [self._name_of(model, shared) for model in self._options.models]
        require_distinct(names)
        self.references, self._shared = dict(zip(names, self._options.models, strict=True)), shared
        await asyncio.gather(*filter(None, map(self._start_loading, names)))
        if self._failures and not shared.restart:
            raise next(iter(self._failures.values())).error
        await super().start(shared)
        self._repeat(self._renew_leases, in_use.RENEWAL_SECONDS)

    async def poll(self) -> None:
        for name in self._failures:
            self._start_loading(name)
        await asyncio.gather(*(watcher.poll() for watcher in self.watchers()))

    def _name_of(self, model: str, shared: SharedState) -> str:
        try:
            return locate(model, self._workspace).name if is_folder(model) else parse_reference(model)[0]
        except InputError:
            if model not in shared.names:
                raise
            return shared.names[model]  # the folder has been damaged or removed since the server started

    async def _renew_leases(self) -> None:
        for name, endpoint in list(self.loaded.items()):
            if not isinstance(endpoint, AliasWatcher) and (number := endpoint.champion.version) is not None:
                with suppress(Exception):  # a pinned model is still served while its registry is down or read-only
                    await in_daemon_thread(in_use.renew_lease, self._workspace, name, number)

"""An endpoint that polls its alias and the challenger's, and loads, warms up and swaps versions as they move."""

import asyncio
import time
from functools import partial
from typing import Literal, NamedTuple

from seqarena.components.base.errors import InputError
from seqarena.components.compatibility import input_changes
from seqarena.serving.background import cause, release_memory_soon, run_in_daemon_thread
from seqarena.serving.models.challenge import Canary, ChallengerRollout
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.notes import Notes, Release, model_folder
from seqarena.serving.models.served import ServedModel
from seqarena.serving.models.shadow import Shadow, ShadowLog
from seqarena.serving.models.source import RegistryAlias
from seqarena.serving.monitoring.journal import Journal
from seqarena.serving.monitoring.status import ChallengerStatus, FailedVersion, ModelStatus
from seqarena.serving.options import Options

POLL_SECONDS = 2.0
_POLL_PATIENCE = 5.0
_FIRST_RETRY, _LAST_RETRY = 10.0, 600.0


class _Failure(NamedTuple):
    reason: str
    wait: float
    retry_at: float


class AliasWatcher(Endpoint):
    def __init__(
        self,
        source: RegistryAlias,
        release: Release,
        champion: ServedModel,
        options: Options,
        notes: Notes,
        journal: Journal,
    ) -> None:
        super().__init__(champion, options, source.workspace, journal)
        self._source, self._notes = source, notes
        self._current = self._wanted = release
        self._rival: Release | None = None
        self._registry_error: str | None = None
        self._loaded = {release: champion}
        self._loading: dict[Release, asyncio.Future[ServedModel]] = {}
        self._failures: dict[Release, _Failure] = {}
        self._record = ShadowLog(model_folder(source.workspace, self.name))

    async def run_periodic_tasks(self) -> None:
        await super().run_periodic_tasks()
        await self._record.flush()

    async def poll(self) -> None:
        """Read the aliases. If they cannot be read, nothing changes."""
        try:
            self._wanted, rival = await asyncio.wrap_future(
                run_in_daemon_thread(partial(self._source.look, _POLL_PATIENCE))
            )
        except InputError as error:
            if self._registry_error is None:
                self._journal.say(f"Warning: {self.name} stays on version {self._current.version}.", str(error))
            self._registry_error = str(error)
        else:
            if self._registry_error is not None:
                self._journal.say(f"{self.name} follows its alias again.")
            self._registry_error = None
            self._rival = rival if self._options.tries_challenger and rival != self._wanted else None
            self.settle()

    def settle(self) -> None:
        """Bring what is loaded and served into line with what the aliases name."""
        if self._wanted != self._current and self._wanted in self._loaded:
            self._journal.say(f"{self.name} is now version {self._wanted.version}, after {self._current.version}.")
            self._notes.served(self.name, self._source.alias, self._wanted)
            self._current, self.champion, self._since = self._wanted, self._loaded[self._wanted], time.time()

        rival = self._rival
        if rival is None or rival == self._current or self._notes.withdrawal(self.name, rival):
            rival = None
        challenger = self._loaded.get(rival) if rival else None
        if rival and challenger and (mismatch := _mismatch(challenger, self.champion)):
            challenger = None
            if self._current == self._wanted:
                self._withdraw(rival, mismatch)
                return
        if challenger and self.champion.runtime.name.startswith("onnx") and not self._held[challenger].done():
            challenger = None  # until its own export is ready, it would lose on latency
        if challenger is not (self.challenge.challenger if self.challenge else None):
            self.challenge = self._challenge(rival, challenger) if rival and challenger else None

        needed = {self._current, self._wanted} | ({rival} if rival else set())
        self._drop_all_but(needed)
        for release in needed - self._loaded.keys() - self._loading.keys():
            if release not in self._failures or self._failures[release].retry_at <= time.monotonic():
                self._loading[release] = asyncio.wrap_future(run_in_daemon_thread(partial(self._load, release)))
                self._loading[release].add_done_callback(partial(self._arrive, release))

    def status(self, replica: str, *, ready: bool) -> ModelStatus:
        status = super().status(replica, ready=ready)
        status.alias, status.registry_error = self._source.alias, self._registry_error
        if failure := self._failures.get(self._wanted):
            status.failed = FailedVersion(version=self._wanted.version, reason=failure.reason)
        if rival := self._rival:
            status.challenger = self._challenger_status(rival)
        return status

    def close(self) -> None:
        super().close()
        for loading in self._loading.values():
            loading.cancel()

    @property
    def _mode(self) -> Literal["canary", "shadow"]:
        return "shadow" if self._options.shadow else "canary"

    def _challenger_status(self, rival: Release) -> ChallengerStatus:
        status = partial(ChallengerStatus, version=rival.version, mode=self._mode)
        if reason := self._notes.withdrawal(self.name, rival):
            return status(share=0, state="withdrawn", reason=reason)
        if failure := self._failures.get(rival):
            return status(share=0, state="failed", reason=failure.reason)
        if self.challenge:
            runtime = self.challenge.challenger.runtime.name
            return status(share=self._options.canary or 0, state="active", runtime=runtime)
        return status(share=0, state="loading")

    def _load(self, release: Release) -> ServedModel:
        return ServedModel(self._source.fetch(release), self._options)

    def _arrive(self, release: Release, loading: asyncio.Future[ServedModel]) -> None:
        if loading.cancelled():
            return
        if self._loading.get(release) is loading:
            del self._loading[release]
        if error := loading.exception():
            earlier = self._failures.get(release)
            wait = min(2 * earlier.wait, _LAST_RETRY) if earlier else _FIRST_RETRY
            self._failures[release] = _Failure(cause(error), wait, time.monotonic() + wait)
            self._journal.count("load_failures", self.name, release.version)
            if not earlier:
                self._journal.say(f"Warning: {self.name} version {release.version} failed to load.", cause(error))
        else:
            self._failures.pop(release, None)
            self._loaded[release] = loading.result()
            self._adopt(loading.result())
        self.settle()

    def _challenge(self, rival: Release, challenger: ServedModel) -> ChallengerRollout:
        self._journal.say(f"{self.name} version {rival.version} is on trial as a {self._mode}.")
        withdraw = partial(self._withdraw, rival)
        if self._options.shadow:
            return Shadow(challenger, self._options, self._journal, withdraw, self._record)
        return Canary(challenger, self._options, self._journal, withdraw)

    def _withdraw(self, rival: Release, reason: str) -> None:
        # Requests in flight may report on a challenger that is withdrawn already, or has been promoted.
        if rival == self._rival and not self._notes.withdrawal(self.name, rival):
            self._notes.withdrawn(self.name, rival, reason)
            self._journal.say(f"Warning: the {self._mode}, {self.name} version {rival.version}, is withdrawn.", reason)
            self.settle()

    def _drop_all_but(self, needed: set[Release]) -> None:
        self._failures = {release: failure for release, failure in self._failures.items() if release in needed}
        for release in self._loading.keys() - needed:
            self._loading.pop(release).cancel()  # so a load that hangs never holds up a rollback
        if dropped := self._loaded.keys() - needed:
            for release in dropped:
                self._held.pop(self._loaded.pop(release)).cancel()
            release_memory_soon()


def _mismatch(challenger: ServedModel, champion: ServedModel) -> str | None:
    """Why the challenger must not answer requests that were meant for the champion, if so."""
    ours, theirs = challenger.bundle.manifest, champion.bundle.manifest
    if ours.task != theirs.task:
        return f"Its task is {ours.task}, and the champion's is {theirs.task}."
    changes = input_changes(ours, theirs)
    return f"It takes other inputs than the champion: {'; '.join(changes)}." if changes else None

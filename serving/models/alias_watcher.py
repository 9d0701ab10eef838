"""An endpoint that polls its alias and the challenger's, and loads, warms up and swaps versions as they move."""

import asyncio
from collections.abc import Mapping
from functools import partial
from time import monotonic, time
from typing import TYPE_CHECKING, Literal, NamedTuple

from seqarena.components.base.errors import InputError
from seqarena.serving.base.background import cause, in_daemon_thread, in_turn, release_memory_soon
from seqarena.serving.base.options import Options
from seqarena.serving.models.endpoint import Endpoint
from seqarena.serving.models.loaded_model import LoadedModel
from seqarena.serving.models.rollout import Canary, ChallengerRollout
from seqarena.serving.models.rollout_state import VersionRef
from seqarena.serving.models.shadow import Shadow
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import ChallengerStatus, FailedVersion, ModelStatus

if TYPE_CHECKING:
    from seqarena.serving.models.registry_alias import RegistryAlias

_POLL_TIMEOUT = 5.0
_STALE_SECONDS = 60.0
_FIRST_RETRY, _LAST_RETRY = 10.0, 600.0


class _Failure(NamedTuple):
    reason: str
    wait: float
    retry_at: float


class AliasWatcher(Endpoint):
    def __init__(
        self,
        source: "RegistryAlias",
        ref: VersionRef,
        champion: LoadedModel,
        options: Options,
        recorder: Recorder,
        turn: asyncio.Lock,
    ) -> None:
        super().__init__(champion, options, source.workspace, recorder)
        self._source, self.state, self._turn = source, source.state, turn
        self._closed = False
        self.state.record_served(source.alias, ref)
        self._mode: Literal["canary", "shadow"] = "shadow" if options.shadow else "canary"
        self._current = self._wanted = ref
        self._candidate: VersionRef | None = None
        self.registry_error: str | None = None
        self._seen: tuple[int | None, int | None] = (ref.version, None)
        self._polled_at = monotonic()
        self._loaded = {ref: champion}
        self._loading: dict[VersionRef, asyncio.Future[LoadedModel]] = {}
        self._failures: dict[VersionRef, _Failure] = {}

    async def poll(self) -> None:
        """Read the aliases. If they cannot be read, nothing changes."""
        self._polled_at = monotonic()
        try:
            self._wanted, candidate = await in_daemon_thread(self._source.resolve, _POLL_TIMEOUT)
        except InputError as error:
            if self.registry_error is None:
                self._recorder.notify(f"Warning: {self.name} stays on version {self._current.version}.", str(error))
            self.registry_error = str(error)
        else:
            if self.registry_error is not None:
                self._recorder.notify(f"{self.name} follows its alias again.")
            self.registry_error, self._seen = None, (self._wanted.version, candidate.version if candidate else None)
            self._candidate = candidate if self._options.tries_challenger and candidate != self._wanted else None
            self.reconcile()

    def is_behind(self, aliases: Mapping[str, int]) -> bool:
        """Whether to `poll`, given the model's aliases. Equal numbers may be those of another registry's versions."""
        is_stale = self.registry_error is not None or monotonic() > self._polled_at + _STALE_SECONDS
        return is_stale or self._seen != self._source.versions(aliases)

    def reconcile(self) -> None:
        """Bring what is loaded and served into line with what the aliases name."""
        if self._closed:
            return
        if self._wanted != self._current and self._wanted in self._loaded:
            self._recorder.notify(f"{self.name} is now version {self._wanted.version}, after {self._current.version}.")
            self.state.record_served(self._source.alias, self._wanted)
            self._current, self.champion, self._since = self._wanted, self._loaded[self._wanted], time()

        candidate = self._candidate
        if candidate is None or candidate == self._current or self.state.withdrawal(candidate):
            candidate = None
        challenger = self._loaded.get(candidate) if candidate else None
        if candidate and challenger and (mismatch := _mismatch(challenger, self.champion)):
            challenger = None
            if self._current == self._wanted:
                self._withdraw(candidate, mismatch)
                return
        if challenger and self.champion.runtime.name.startswith("onnx") and not self._exports[challenger].done():
            challenger = None  # until its own export is ready, it would lose on latency
        if challenger is not (self.rollout.challenger if self.rollout else None):
            self.rollout = self._start_rollout(candidate, challenger) if candidate and challenger else None

        needed = {self._current, self._wanted} | ({candidate} if candidate else set())
        self._drop_all_but(needed)
        for ref in needed - self._loaded.keys() - self._loading.keys():
            if ref not in self._failures or self._failures[ref].retry_at <= monotonic():
                self._loading[ref] = asyncio.create_task(
                    in_turn(self._turn, partial(in_daemon_thread, self._load, ref))
                )
                self._loading[ref].add_done_callback(partial(self._on_loaded, ref))

    def status(self, replica: str, *, ready: bool) -> ModelStatus:
        status = super().status(replica, ready=ready)
        status.alias, status.registry_error = self._source.alias, self.registry_error
        if failure := self._failures.get(self._wanted):
            status.failed = FailedVersion(version=self._wanted.version, reason=failure.reason)
        if candidate := self._candidate:
            status.challenger = self._challenger_status(candidate)
        return status

    def close(self) -> None:
        super().close()
        self._closed, self.rollout = True, None  # the rollout refers back to us, and would keep the models in memory
        for loading in self._loading.values():
            loading.cancel()

    def _challenger_status(self, candidate: VersionRef) -> ChallengerStatus:
        status = partial(ChallengerStatus, version=candidate.version, mode=self._mode)
        if reason := self.state.withdrawal(candidate):
            return status(share=0, state="withdrawn", reason=reason)
        if failure := self._failures.get(candidate):
            return status(share=0, state="failed", reason=failure.reason)
        if self.rollout:
            runtime = self.rollout.challenger.runtime.name
            return status(share=self._options.canary or 0, state="active", runtime=runtime)
        return status(share=0, state="loading")

    def _load(self, ref: VersionRef) -> LoadedModel:
        return LoadedModel(self._source.fetch(ref), self._options)

    def _on_loaded(self, ref: VersionRef, loading: asyncio.Future[LoadedModel]) -> None:
        if loading.cancelled() or self._closed:
            return
        if self._loading.get(ref) is loading:
            del self._loading[ref]
        if error := loading.exception():
            earlier = self._failures.get(ref)
            wait = min(2 * earlier.wait, _LAST_RETRY) if earlier else _FIRST_RETRY
            self._failures[ref] = _Failure(cause(error), wait, monotonic() + wait)
            self._recorder.count("load_failures", self.name, ref.version)
            if not earlier:
                self._recorder.notify(f"Warning: {self.name} version {ref.version} failed to load.", cause(error))
        else:
            self._failures.pop(ref, None)
            self._loaded[ref] = loading.result()
            self._start_export(loading.result())
        self.reconcile()

    def _start_rollout(self, candidate: VersionRef, challenger: LoadedModel) -> ChallengerRollout:
        self._recorder.notify(f"{self.name} version {candidate.version} is on trial as a {self._mode}.")
        withdraw = partial(self._withdraw, candidate)
        if self._options.shadow:
            return Shadow(challenger, self._options, self._recorder, withdraw, self.state.folder)
        return Canary(challenger, self._options, self._recorder, withdraw)

    def _withdraw(self, candidate: VersionRef, reason: str) -> None:
        # Requests in flight may report on a challenger that is withdrawn already, or has been promoted.
        if candidate == self._candidate and not self.state.withdrawal(candidate):
            self.state.record_withdrawal(candidate, reason)
            self._recorder.notify(
                f"Warning: the {self._mode}, {self.name} version {candidate.version}, is withdrawn.", reason
            )
            self.reconcile()

    def _drop_all_but(self, needed: set[VersionRef]) -> None:
        self._failures = {ref: failure for ref, failure in self._failures.items() if ref in needed}
        for ref in self._loading.keys() - needed:
            self._loading.pop(ref).cancel()  # so a load that hangs never holds up a rollback
        if dropped := self._loaded.keys() - needed:
            for ref in dropped:
                self._exports.pop(self._loaded.pop(ref)).cancel()
            release_memory_soon()


def _mismatch(challenger: LoadedModel, champion: LoadedModel) -> str | None:
    """Why the challenger must not answer requests that were meant for the champion, if so."""
    ours, theirs = challenger.bundle.manifest, champion.bundle.manifest
    if ours.task != theirs.task:
        return f"Its task is {ours.task}, and the champion's is {theirs.task}."
    changes = list(challenger.bundle.task.Evaluator().input_changes(ours, theirs))
    return f"It takes other inputs than the champion: {'; '.join(changes)}." if changes else None

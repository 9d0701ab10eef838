"""One served model name: the version that answers for it, and its canary or shadow, if any."""

import asyncio
import time
from weakref import WeakKeyDictionary, WeakSet

from seqarena.runtime.workspace import Workspace
from seqarena.serving.http.limits import PredictRequest
from seqarena.serving.models.acceleration import accelerate
from seqarena.serving.models.challenge import ChallengerRollout
from seqarena.serving.models.served import Answer, ServedModel
from seqarena.serving.monitoring.journal import Journal
from seqarena.serving.monitoring.status import ModelStatus, ReplicaStatus
from seqarena.serving.options import Options


class Endpoint:
    """Serves a pinned version. `AliasWatcher` adds swaps, in which a request ends on the version that it began on."""

    def __init__(self, champion: ServedModel, options: Options, workspace: Workspace, journal: Journal) -> None:
        self.name, self.champion = champion.name, champion
        self.challenge: ChallengerRollout | None = None
        self.queued = 0
        self._options, self._workspace, self._journal = options, workspace, journal
        self._since = time.time()
        self._held: dict[ServedModel, asyncio.Task[None]] = {}
        """Each version that is loaded, with the task that tries it on ONNX Runtime."""
        self._batches_counted: WeakKeyDictionary[ServedModel, int] = WeakKeyDictionary()
        self._warned_of_drift: WeakSet[ServedModel] = WeakSet()
        self._adopt(champion)

    async def answer(self, asked: PredictRequest) -> Answer:
        if self.challenge:
            return await self.challenge.answer(asked, self.champion)
        return await self.champion.answer(asked)

    async def run_periodic_tasks(self) -> None:
        """Do the periodic work that no request should wait for: count batches, measure drift and warn of it."""
        for served in self._held:
            counted, self._batches_counted[served] = self._batches_counted.get(served, 0), served.batcher.batches
            self._journal.count("batches", self.name, served.version, by=self._batches_counted[served] - counted)
        for served in list(self._held):
            await served.measure_drift()
        champion = self.champion
        drifted = [signal.message for signal in champion.drift or () if signal.drifted]
        if drifted and champion not in self._warned_of_drift:
            self._warned_of_drift.add(champion)
            headline = f"Warning: the requests to {champion.label} drift from its training data."
            self._journal.say(headline, " ".join(drifted))

    def status(self, replica: str, *, ready: bool) -> ModelStatus:
        """The model's status on this replica alone."""
        served = self.champion
        return ModelStatus(
            name=self.name,
            ready=ready,
            version=served.version,
            task=served.bundle.manifest.task,
            family=served.bundle.manifest.family,
            alias=None,
            runtime=served.runtime,
            drift=served.drift,
            challenger=None,
            failed=None,
            registry_error=None,
            replicas=[
                ReplicaStatus(id=replica, version=served.version, runtime=served.runtime.name, queued=self.queued)
            ],
            since=self._since,
        )

    def close(self) -> None:
        for served, task in self._held.items():
            task.cancel()
            served.release()

    def _adopt(self, served: ServedModel) -> None:
        moving = accelerate(served, self._options, self._workspace, self._journal)
        self._held[served] = asyncio.create_task(moving)

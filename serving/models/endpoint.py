"""One served model name: the version that answers for it, and its canary or shadow, if any."""

import asyncio
import time

from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.options import Options
from seqarena.serving.models.acceleration import accelerate
from seqarena.serving.models.loaded_model import Answer, Ask, LoadedModel
from seqarena.serving.models.rollout import ChallengerRollout
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.monitoring.status import ModelStatus, ReplicaStatus


class Endpoint:
    """Serves a pinned version. `AliasWatcher` adds swaps, in which a request ends on the version that it began on."""

    def __init__(self, champion: LoadedModel, options: Options, workspace: Workspace, recorder: Recorder) -> None:
        self.name, self.champion = champion.name, champion
        self.rollout: ChallengerRollout | None = None
        self.queued = 0
        self._options, self._workspace, self._recorder = options, workspace, recorder
        self._since = time.time()
        self._exports: dict[LoadedModel, asyncio.Task[None]] = {}
        """Each version that is loaded, with the task that tries it on ONNX Runtime."""
        self._start_export(champion)

    async def answer(self, ask: Ask) -> Answer:
        if self.rollout:
            return await self.rollout.answer(ask, self.champion)
        return await self.champion.answer(ask)

    async def run_periodic_tasks(self) -> None:
        """Do the periodic work that no request should wait for: count the work, measure drift and warn of it."""
        self._count_work()
        for model in list(self._exports):
            await model.measure_drift()
        champion = self.champion
        drifted = [signal.message for signal in champion.drift or () if signal.drifted]
        if drifted and not champion.warned_of_drift:
            champion.warned_of_drift = True
            headline = f"Warning: the requests to {champion.label} drift from its training data."
            self._recorder.notify(headline, " ".join(drifted))

    def status(self, replica: str, *, ready: bool) -> ModelStatus:
        """The model's status on this replica alone."""
        model = self.champion
        return ModelStatus(
            name=self.name,
            ready=ready,
            version=model.version,
            task=model.bundle.manifest.task,
            family=model.bundle.manifest.family,
            alias=None,
            runtime=model.runtime,
            drift=model.drift,
            challenger=None,
            failed=None,
            registry_error=None,
            replicas=[ReplicaStatus(id=replica, version=model.version, runtime=model.runtime.name, queued=self.queued)],
            since=self._since,
        )

    def close(self) -> None:
        self._count_work()
        for model, task in self._exports.items():
            task.cancel()
            model.release()

    def _count_work(self) -> None:
        for model in self._exports:
            self._recorder.count("batches", self.name, model.version, by=model.batcher.uncounted_batches)
            if model.uncounted_tokens:
                self._recorder.count("generated_tokens", self.name, model.version, by=model.uncounted_tokens)
            model.batcher.uncounted_batches = model.uncounted_tokens = 0

    def _start_export(self, model: LoadedModel) -> None:
        moving = accelerate(model, self._options, self._workspace, self._recorder)
        self._exports[model] = asyncio.create_task(moving)

"""What every worker of a search or a refit is sent."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import ray

from seqarena.pipelines.experiment.config import Experiment, seconds
from seqarena.pipelines.search.outbox import Outbox
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.records import TrialSpec
from seqarena.pipelines.search.trial import TrialData, WorkerContext

RETRIES = 3
"""Of a trial whose worker dies."""


@dataclass(frozen=True)
class Launch:
    trial_data: "ray.ObjectRef[TrialData]"
    placement: Placement
    checkpoint_seconds: float

    @classmethod
    def of(cls, trial_data: TrialData, placement: Placement, experiment: Experiment) -> Self:
        return cls(ray.put(trial_data), placement, seconds(experiment.resources.checkpoint_every))

    def fetch(self) -> TrialData:
        return _fetch(self.trial_data)

    def worker_context(self, order: TrialSpec, outbox: Outbox) -> WorkerContext:
        """The context in which this process, a Ray worker, runs the trial."""
        gpus = tuple(map(str, ray.get_gpu_ids()))  # none, in a trial that only drives Train jobs
        return WorkerContext(
            device="cuda" if gpus and self.placement.cuda and order.has_network else "cpu",
            cores=self.placement.cores(order.all_cores),
            checkpointing=outbox.checkpointing(order, self.checkpoint_seconds),
            node=ray.get_runtime_context().get_node_id(),
            gpus=gpus,
        )


@lru_cache(maxsize=1)
def _fetch(trial_data: "ray.ObjectRef[TrialData]") -> TrialData:
    return ray.get(trial_data)

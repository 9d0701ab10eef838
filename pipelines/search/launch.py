"""What every worker of a search or a refit is sent."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import ray

from seqarena.pipelines.experiment.config import Experiment, seconds
from seqarena.pipelines.search.outbox import Outbox
from seqarena.pipelines.search.placement import Placement
from seqarena.pipelines.search.records import Order
from seqarena.pipelines.search.trial import Materials, Seat

RETRIES = 3
"""Of a trial whose worker dies."""


@dataclass(frozen=True)
class Launch:
    materials: "ray.ObjectRef[Materials]"
    placement: Placement
    checkpoint_seconds: float

    @classmethod
    def of(cls, materials: Materials, placement: Placement, experiment: Experiment) -> Self:
        return cls(ray.put(materials), placement, seconds(experiment.resources.checkpoint_every))

    def fetch(self) -> Materials:
        return _fetch(self.materials)

    def seat(self, order: Order, outbox: Outbox) -> Seat:
        """Where this process, a Ray worker, runs the order."""
        gpus = tuple(map(str, ray.get_gpu_ids()))  # none, in a trial that only drives Train jobs
        return Seat(
            device="cuda" if gpus and self.placement.cuda and order.has_network else "cpu",
            cores=self.placement.cores(order.all_cores),
            checkpointing=outbox.checkpointing(order, self.checkpoint_seconds),
            node=ray.get_runtime_context().get_node_id(),
            gpus=gpus,
        )


@lru_cache(maxsize=1)
def _fetch(materials: "ray.ObjectRef[Materials]") -> Materials:
    return ray.get(materials)

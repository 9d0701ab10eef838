"""What each trial asks of the cluster, and how many can run at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seqarena.components.base.errors import InputError
from seqarena.pipelines.experiment.config import Experiment
from seqarena.runtime.cluster import Node

_DRIVER = {"memory": 100.0 * 2**20}  # a trial that only drives a Train job leaves every core to its workers


@dataclass(frozen=True)
class Placement:
    workers: int
    gpus: float
    """For each worker."""
    uses_train: bool
    refits_on_train: bool
    slots: int
    node_cores: int
    """The cores of the smallest node."""
    single_node: bool
    all_cores: int
    sharded: bool = False
    cuda: bool = False
    """Whether PyTorch can use the GPUs that Ray counts."""

    @property
    def trial_resources(self) -> dict[str, float]:
        return _DRIVER if self.uses_train else {"CPU": 1, "GPU": self.gpus}

    @property
    def can_pool_cores(self) -> bool:
        return self.single_node and not self.gpus and self.slots * self.workers >= self.node_cores > self.workers

    def cores(self, all_cores: bool) -> int:
        """The threads of each worker."""
        return max(self.node_cores // self.workers, 1) if all_cores else 1


def place(experiment: Experiment, nodes: Sequence[Node], *, on_train: bool) -> Placement:
    """Fit the experiment's request to the nodes, or refuse it with the arithmetic."""
    resources, gpus = experiment.resources, gpus_per_worker(experiment, nodes)
    workers, nodes = resources.workers, [node for node in nodes if node.cpus >= 1]
    if (seats := room(nodes, gpus)) < workers:
        raise InputError(
            f"A trial needs {workers} worker(s), each with 1 CPU and {gpus:g} GPU on one node, and only {seats} fit: "
            f"Ray has {sum(n.cpus for n in nodes):g} CPUs and {sum(n.gpus for n in nodes):g} GPUs on {len(nodes)} "
            "node(s). Lower --workers or --gpus-per-worker."
        )
    return Placement(
        workers=workers,
        gpus=gpus,
        uses_train=on_train or workers > 1,
        refits_on_train=on_train or workers > 1 or gpus > 0 or resources.address is not None,
        slots=min(seats // workers, experiment.search.max_concurrent or seats),
        node_cores=int(min(node.cpus for node in nodes)),
        single_node=len(nodes) == 1,
        all_cores=int(sum(node.cpus for node in nodes)),
        sharded=resources.strategy == "fsdp",
    )


def gpus_per_worker(experiment: Experiment, nodes: Sequence[Node]) -> float:
    asked = experiment.resources.gpus_per_worker
    return float(any(node.gpus and node.cpus >= 1 for node in nodes)) if asked is None else asked


def room(nodes: Sequence[Node], gpus: float) -> int:
    """How many workers fit, each with a CPU and `gpus`."""
    return sum(int(min(node.cpus, _workers_on(node.gpus, gpus))) for node in nodes)


def _workers_on(gpus: float, each: float) -> float:
    """Shares of a GPU never straddle two of them."""
    if not each:
        return math.inf
    return gpus * math.floor(1 / each + 1e-9) if each < 1 else gpus // each

"""What each trial asks of the cluster, and how many such trials the nodes can hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Kind
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment.config import Experiment, FamilyResources
from seqarena.runtime.cluster import Node

if TYPE_CHECKING:
    from ray.tune import PlacementGroupFactory

_MOST_CPUS_OF_A_GPU_WORKER = 4  # enough to collate the next batches while the GPU computes
_TRAIN_DRIVER = {"memory": 100.0 * 2**20}  # a trial that only drives a Train job leaves every core to its workers


@dataclass(frozen=True)
class TrialResources:
    """The resources of one trial. `cpus` and `gpus` are for each of its workers."""

    cpus: int = 1
    gpus: float = 0.0
    workers: int = 1
    on_train: bool = False
    """Whether the trial is a Ray Train job."""
    sharded: bool = False
    cuda: bool = False
    """Whether it has GPUs that PyTorch can use."""
    avoided_node: str | None = None
    """The id of a head with no CPUs, which must not get the trial's Train driver either."""

    def __str__(self) -> str:
        return f"{self.workers} worker(s), each with {self.cpus} CPU and {self.gpus:g} GPU"

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus, **({"GPU": self.gpus} if self.gpus else {})}

    def for_tune(self) -> "PlacementGroupFactory":
        """What Tune reserves. Train reserves its workers itself."""
        from ray.tune import PlacementGroupFactory

        if not self.on_train:
            return PlacementGroupFactory([self.per_worker])
        selector = [{"ray.io/node-id": f"!{self.avoided_node}"}] if self.avoided_node else None
        return PlacementGroupFactory([_TRAIN_DRIVER], bundle_label_selector=selector)

    def for_task(self) -> dict[str, float]:
        """The options of a Ray task that does one worker's share."""
        return {"num_cpus": self.cpus, "num_gpus": self.gpus}

    def device(self) -> str:
        """The device of a Tune actor or a Ray task, which sees only its own GPU."""
        return "cuda" if self.cuda else "cpu"

    def fit_context(self, metric: str, device: str, **more: Any) -> FitContext:
        """The context of a fit on a worker that holds these resources, and has `device`."""
        if self.sharded:
            device, more["sharded_on"] = "cpu", device
        return FitContext(metric, device=device, threads=self.cpus, gpu_share=self.gpus or 1.0, **more)

    def room(self, nodes: Sequence[Node]) -> int:
        """How many of its workers the nodes can hold. A share of a GPU never straddles two of them."""
        on_a_gpu = math.floor(1 / self.gpus + 1e-9) if self.gpus else 0
        return sum(int(min(node.cpus // self.cpus, node.gpus * on_a_gpu if self.gpus else math.inf)) for node in nodes)

    def check_fits(self, nodes: Sequence[Node]) -> None:
        """Refuse a request that the nodes could not hold even if they were idle."""
        if (room := self.room(nodes)) < self.workers:
            usable = [node for node in nodes if node.cpus]
            raise InputError(
                f"A trial needs {self} on one node, and only {room} fit: Ray has {sum(n.cpus for n in usable):g} CPUs "
                f"and {sum(n.gpus for n in usable):g} GPUs on {len(usable)} node(s). "
                "Lower --workers, --gpus-per-worker or the family's own resources."
            )


def resources_of(
    experiment: Experiment, family: str, kind: Kind, nodes: Sequence[Node], *, cuda: bool, on_train: bool
) -> TrialResources:
    """The resources of a family's trials: its own, else the experiment's, else what suits the nodes.

    Args:
        experiment: Holds the user's requests.
        family: The family's name.
        kind: A baseline holds no GPU, and only a network that is trained can have several workers.
        nodes: The cluster's live nodes.
        cuda: Whether PyTorch can use their GPUs.
        on_train: Train a network with Ray Train even if it has one worker.
    """
    own, shared = experiment.family_resources.get(family, FamilyResources()), experiment.resources
    trains = kind in ("neural", "pretrained")
    if not trains and (own.workers or 1) > 1:
        raise InputError(f"'families.{family}.resources.workers' must be 1: {family} trains no network.")
    if not trains and kind != "zero_shot":
        if own.gpus:
            raise InputError(f"'families.{family}.resources.gpus' must be 0: {family} cannot use a GPU.")
        return TrialResources(cpus=own.cpus or 1)

    gpu_nodes = [node for node in nodes if node.gpus and node.cpus >= 1]
    asked = shared.gpus_per_worker if own.gpus is None else own.gpus
    gpus = float(bool(gpu_nodes)) if asked is None else min(asked, 1.0)  # a stored experiment may say more
    # No more than its GPU's share of any node's CPUs, so that CPUs never leave a GPU idle.
    share = min((int(node.cpus * gpus / node.gpus) for node in gpu_nodes), default=1)
    workers = (own.workers or shared.workers) if trains else 1
    return TrialResources(
        cpus=own.cpus or max(min(share, _MOST_CPUS_OF_A_GPU_WORKER), 1),
        gpus=gpus,
        workers=workers,
        on_train=trains and (on_train or workers > 1),
        sharded=workers > 1 and shared.strategy == "fsdp",
        cuda=cuda and gpus > 0,
        avoided_node=next((node.id for node in nodes if node.is_head and not node.cpus), None),
    )

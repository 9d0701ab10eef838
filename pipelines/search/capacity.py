"""Keeps a search in step with a cluster whose nodes come and go."""

import os
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from seqarena.components.base.errors import InputError, StageError
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.search.placement import Placement, gpus_per_worker, place, room
from seqarena.pipelines.search.race import Race
from seqarena.runtime.cluster import Node, autoscales, live_nodes, run_on_nodes
from seqarena.runtime.storage import Storage

NO_CUDA = "Ray counts GPUs, but PyTorch finds no CUDA device on their nodes, so the trials hold them and run on CPUs."

_PATIENCE_SECONDS = 20 * 60  # for nodes to come up, or to come back
_LOOK_SECONDS = 2.0
_MOST_SLOTS = 1024


class Capacity:
    """Where the cluster autoscales, it is asked to grow by placement groups that wait. They end with this process."""

    def __init__(self, project: Project, say: Callable[[str], None]) -> None:
        self._project, self._experiment, self._say = project, project.experiment, say
        self._autoscales = self._experiment.resources.address is not None and autoscales(live_nodes())
        self._gpus = self._experiment.resources.gpus_per_worker or 0.0
        self._wishes: list[PlacementGroup] = []
        self._looked = self._last_fitted = time.time()
        self.most_slots = self._experiment.search.max_concurrent or _MOST_SLOTS

    def secure(self, exchange: Storage, *, on_train: bool) -> Placement:
        """Room for at least one trial, on nodes that have what it needs. A wait is not taken from the budget."""
        if self._autoscales and not self._slots(live_nodes()):
            self._wait_for_room()
        nodes = live_nodes()
        placement = place(self._experiment, nodes, on_train=on_train)
        self._gpus = gpus_per_worker(self._experiment, nodes)
        others = [node for node in nodes if node.cpus and not node.is_here]
        _check_nodes(others, exchange, self._experiment.family_files())
        cuda = placement.gpus > 0 and _has_cuda(next(node for node in nodes if node.gpus))
        if placement.gpus and not cuda:
            self._say(f"Warning: {NO_CUDA}")
        self._last_fitted = time.time()
        return replace(placement, cuda=cuda, single_node=placement.single_node and not self._autoscales)

    def follow(self, race: Race) -> None:
        """Give the race the slots that there are now, and ask for as many again while it fills them."""
        if time.time() - self._looked < _LOOK_SECONDS:
            return
        self._looked, slots = time.time(), self._slots(live_nodes())
        if slots:
            self._last_fitted = self._looked
        elif self._looked - self._last_fitted > _PATIENCE_SECONDS:
            raise StageError(f"the cluster has had no room for a trial for {_PATIENCE_SECONDS // 60} minutes")
        if max(slots, 1) != race.slots:
            self._say(f"The cluster now has room for {slots} trial(s) at a time.")
            race.slots = max(slots, 1)
        wanted = min(slots, self.most_slots - slots) if self._autoscales and len(race.running) >= slots else 0
        # A wish that has been granted must let go, or it would keep the new node from the trials.
        if len(self._wishes) != wanted or any(wish.wait(0) for wish in self._wishes):
            self._wish_for(wanted)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._wish_for(0)

    def _slots(self, nodes: Sequence[Node]) -> int:
        return min(room(nodes, self._gpus) // self._experiment.resources.workers, self.most_slots)

    def _wait_for_room(self) -> None:
        workers, began = self._experiment.resources.workers, time.time()
        request = f"{workers} worker(s), each with 1 CPU and {self._gpus:g} GPU"
        self._say(f"Waiting for the cluster to scale up to {request}.")
        with self:
            self._wish_for(1)
            if not self._wishes[0].wait(_PATIENCE_SECONDS):
                raise StageError(f"the cluster did not scale up to {request} in {_PATIENCE_SECONDS // 60} minutes")
        self._project.extend_deadline(time.time() - began)

    def _wish_for(self, trials: int) -> None:
        for wish in self._wishes:
            remove_placement_group(wish)
        bundles = [{"CPU": 1.0, "GPU": self._gpus}] * self._experiment.resources.workers
        self._wishes = [placement_group(bundles) for _ in range(trials)]


def _check_nodes(nodes: Sequence[Node], exchange: Storage, files: Sequence[str]) -> None:
    """Refuse nodes on which every trial would fail."""
    if not nodes:
        return
    marker = exchange / f".probe-{uuid.uuid4().hex}"
    paths = [*files, *[marker.location] * marker.is_folder]

    def look() -> tuple[str | None, list[str]]:
        try:
            return version("seqarena"), [path for path in paths if not Path(path).exists()]
        except PackageNotFoundError:
            return None, []

    marker.write(b"")
    try:
        answers = run_on_nodes(nodes, look)
    finally:
        marker.delete()
    for node, (installed, missing) in zip(nodes, answers, strict=True):
        if installed != version("seqarena"):
            raise InputError(
                f"The node {node.host} has {f'seqarena {installed}' if installed else 'no seqarena'}, and this is "
                f"{version('seqarena')}. Install the same there, or use seqarena submit, which brings it along."
            )
        if marker.location in missing:
            raise InputError(
                f"The node {node.host} cannot see {exchange.location}. "
                "Nodes that share no disk need --storage s3://BUCKET/PREFIX."
            )
        if missing:
            raise InputError(f"The node {node.host} cannot see {missing[0]}. Copy it there, or use seqarena submit.")


def _has_cuda(node: Node) -> bool:
    def look() -> bool:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray hides them from a task that has asked for none
        import torch

        return torch.cuda.is_available()

    return run_on_nodes([node], look)[0]

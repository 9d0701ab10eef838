"""Keeps a search in step with a cluster whose nodes come and go, and which other jobs use too."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

import numpy as np
import ray
from numpy.typing import NDArray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.core.task import Kind
from seqarena.pipelines.experiment.project import Project
from seqarena.pipelines.placement.node_checks import NodeCheck, check_nodes
from seqarena.pipelines.placement.resources import TrialResources, resources_of
from seqarena.runtime.cluster import Node, autoscales, live_nodes
from seqarena.runtime.storage import Storage

NO_CUDA = "Ray counts GPUs, but PyTorch finds no CUDA device on their nodes, so the trials hold them and run on CPUs."
PATIENCE_SECONDS = 20 * 60
"""How long to wait for nodes to come up or come back, and for other jobs to free them."""

_POLL_SECONDS = 2.0
_ACTOR_START_SECONDS = 30.0  # for this long, a pending trial may only be waiting for its imports
_RELEASE_SECONDS = 10.0  # for the actors of trials that have just ended to give their resources back
_MOST_SLOTS = 1024


class Capacity:
    """The room that the cluster has for a run's trials.

    Amounts are arrays of CPUs and GPUs. Where the cluster autoscales, it is asked to grow by placement groups that
    stay pending. They end with the `with` block, or with this process.
    """

    def __init__(self, project: Project, echo: Callable[[str], None]) -> None:
        self._project, self._experiment, self._echo = project, project.experiment, echo
        self._is_shared = self._experiment.resources.address is not None
        self._nodes = self._first_nodes = live_nodes()
        self._held_by_others = np.zeros(2)
        self._checked: set[str] = set()
        self._checking: Future[list[NodeCheck]] | None = None
        self._requests: list[PlacementGroup] = []
        self._stalled_since: dict[TrialResources, float] = {}
        self._announced: set[TrialResources] = set()
        self._polled = time.time()
        self._on_train = False
        self.cuda = False
        """Whether trials will run on GPUs, and so whether models of a GPU's size are in reach."""
        self._gpu_memory = 0.0
        self.notes: list[str] = []
        self.most_slots = self._experiment.search.max_concurrent or _MOST_SLOTS

    def ensure_ready(self, exchange: Storage, *, on_train: bool = False) -> None:
        """Refuse requests that can never fit, and nodes on which trials would fail.

        Args:
            exchange: Where trials leave their results.
            on_train: Train every network with Ray Train, even one with a single worker.
        """
        self._exchange, self._on_train = exchange, on_train
        self._files = self._experiment.family_files()
        for request in self._requested():
            if request.room(self._nodes) < request.workers and self._autoscales:
                self._wait_for_scale_up(request)
            request.check_fits(self._nodes)
        self._wants_gpus = any(request.gpus for request in self._requested())
        if self._is_shared or self._wants_gpus:
            checks = self._check(self._nodes)
            self.cuda = any(check.cuda for check in checks)
            self._gpu_memory = min((check.gpu_memory for check in checks if check.cuda), default=0.0)
            self._refuse_unfit(checks)
        if self._wants_gpus and not self.cuda:
            self.notes.append(NO_CUDA)
            self._echo(f"Warning: {NO_CUDA}")
        if self._is_shared:
            self._held_by_others = np.maximum(self._total() - _free(), 0)
        if self._held_by_others.any():
            (cpus, gpus), (all_cpus, all_gpus) = self._held_by_others, self._total()
            self._echo(f"Other jobs hold {cpus:g} of {all_cpus:g} CPUs and {gpus:g} of {all_gpus:g} GPUs.")

    @property
    def cpus(self) -> int:
        """All those that other jobs leave."""
        return max(int(self._ours()[0]), 1)

    @property
    def gpu_memory(self) -> float:
        """The GiB that a worker has of the smallest GPU, or 0 if trials run on CPUs."""
        return self._gpu_memory * (self.resources("", "neural").gpus or 1.0)

    @property
    def single_node(self) -> bool:
        return sum(node.cpus >= 1 for node in self._nodes) == 1 and not self._autoscales

    def resources(self, family: str, kind: Kind) -> TrialResources:
        """What the family's trials ask for. Nodes that join do not change it, so that actors can be reused."""
        nodes = self._first_nodes
        resources = resources_of(self._experiment, family, kind, nodes, cuda=self.cuda, on_train=self._on_train)
        if resources.room(nodes) < resources.workers and not self._autoscales:
            resources.check_fits(nodes)
        return resources

    def pooled(self, resources: TrialResources) -> TrialResources:
        """The same with all the cores, if a lone machine would otherwise be filled with such one-core workers."""
        is_all_ours = self.single_node and self.slots(resources) * resources.workers >= self.cpus
        if is_all_ours and resources.cpus == 1 and not resources.gpus:
            return replace(resources, cpus=max(self.cpus // resources.workers, 1))
        return resources

    def slots(self, resources: TrialResources) -> int:
        """How many such trials can run at once. At least one, which may have to wait."""
        return max(min(self._room(resources), self.most_slots), 1)

    def has_room(self, resources: TrialResources, running: Collection[TrialResources]) -> bool:
        """Whether one more trial can start beside the `running` ones, which include those that are pending."""
        counts = Counter(running)
        if len(running) >= self.most_slots or counts[resources] >= self.slots(resources):
            return False
        # A trial that other jobs keep waiting takes nothing from the trials of another shape.
        waiting = {trial for trial in {*counts, resources} if not self._room(trial)}
        placed = _amounts(trial for trial in [*running, resources] if trial not in waiting)
        return bool((placed <= self._ours() + 1e-6).all())

    def follow(self, started: Collection[TrialResources], pending: Collection[TrialResources]) -> None:
        """Take in what has changed in the cluster, say what trials wait for, and ask the autoscaler for more.

        Args:
            started: The resources of each trial that is running.
            pending: Those of each trial that Tune has not started yet.
        """
        if time.time() - self._polled < _POLL_SECONDS:
            return
        self._polled, before, self._nodes = time.time(), self._total(), live_nodes()
        if (before != self._total()).any():
            self._echo("The cluster now has {:g} CPUs and {:g} GPUs.".format(*self._total()))
        # Our own idle actors, and Train workers that may not have started, look like other jobs' use. So what other
        # jobs hold can only be seen to fall. If they take more, our trials stay pending, which is announced.
        not_ours = self._total() - _free() - _amounts(trial for trial in started if not trial.on_train)
        self._held_by_others = np.clip(not_ours, 0, self._held_by_others)
        self._check_new_nodes()
        self._announce_waits(started, pending)
        if self._autoscales:
            self._ask_for_more([*started, *pending])

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._request([])

    @cached_property
    def _autoscales(self) -> bool:
        return self._is_shared and autoscales(self._nodes)

    def _requested(self) -> list[TrialResources]:
        """The experiment's request for a network, and the least that each family's own resources come to."""
        stated = self._experiment.family_resources.values()
        least = [TrialResources(each.cpus or 1, each.gpus or 0.0, each.workers or 1) for each in stated]
        return [self.resources("", "neural"), *least]

    def _total(self) -> NDArray[np.float64]:
        return np.array([sum(n.cpus for n in self._nodes), sum(n.gpus for n in self._nodes if n.cpus)], dtype=float)

    def _ours(self) -> NDArray[np.float64]:
        return np.maximum(self._total() - self._held_by_others, 0)

    def _room(self, resources: TrialResources) -> int:
        ours, needed = self._ours(), _amounts([resources])
        by_amount = (ours[needed > 0] / needed[needed > 0] + 1e-6).min()
        return min(resources.room(self._nodes) // resources.workers, int(by_amount))

    def _check(self, nodes: Sequence[Node]) -> list[NodeCheck]:
        self._checked |= {node.id for node in nodes}
        workers = [node for node in nodes if node.cpus and (node.gpus or not node.is_here)]
        return check_nodes(workers, self._exchange, self._files, gpus=self._wants_gpus)

    def _check_new_nodes(self) -> None:
        """In a thread, since a new node may take many seconds to answer, and Tune's loop must go on."""
        if self._checking and self._checking.done():
            checks, self._checking = self._checking.result(), None
            self._refuse_unfit(checks)
        if not self._checking and (new := [node for node in self._nodes if node.id not in self._checked]):
            self._checking = ThreadPoolExecutor(1).submit(self._check, new)

    def _refuse_unfit(self, checks: Iterable[NodeCheck]) -> None:
        for check in checks:
            if check.problem:
                raise InputError(check.problem)
            if self.cuda and check.node.gpus and not check.cuda:
                raise InputError(
                    f"PyTorch finds no CUDA device on the node {check.node.host}, but does on others. "
                    "Mend its driver, or start it with --num-gpus=0."
                )

    def _announce_waits(self, started: Collection[TrialResources], pending: Collection[TrialResources]) -> None:
        now, working = time.time(), {trial for trial in started if not trial.on_train or self._room(trial)}
        stalled = {*started, *pending} - working
        self._stalled_since = {trial: self._stalled_since.get(trial, now) for trial in stalled}
        self._announced &= stalled
        for trial, since in self._stalled_since.items():
            if not working and now - since > PATIENCE_SECONDS:
                raise StageError(f"after {PATIENCE_SECONDS // 60} minutes, {waiting_for(trial)}")
            if trial not in self._announced and (not self._room(trial) or now - since > _ACTOR_START_SECONDS):
                self._announced.add(trial)
                self._echo(f"A trial is waiting, as {waiting_for(trial)}.")

    def _ask_for_more(self, running: Collection[TrialResources]) -> None:
        """Ask for as many trials again, of each shape that fills its slots.

        For CPUs alone an autoscaler starts GPU machines too, so those are asked for only up to --max-concurrent.
        """
        wanted = [
            trial
            for trial, count in Counter(running).items()
            if count >= self.slots(trial) and (trial.gpus or self._experiment.search.max_concurrent)
            for _ in range(count)
        ][: max(self.most_slots - len(running), 0)]
        # A request that has been granted must let go, or it would keep the new node from the trials.
        if len(self._requests) != len(wanted) or any(request.wait(0) for request in self._requests):
            self._request(wanted)

    def _wait_for_scale_up(self, resources: TrialResources) -> None:
        """The wait is not taken from the budget."""
        began = time.time()
        self._echo(f"Waiting for the cluster to scale up to {resources}.")
        wait_for_room(resources, self._echo)
        self._nodes = self._first_nodes = live_nodes()
        self._project.extend_deadline(time.time() - began)

    def _request(self, trials: Iterable[TrialResources]) -> None:
        for request in self._requests:
            remove_placement_group(request)
        self._requests = [placement_group([trial.per_worker] * trial.workers) for trial in trials]


def wait_for_room(resources: TrialResources, echo: Callable[[str], None]) -> None:
    """Wait until the cluster could start such a trial. An autoscaler sees the request."""
    request = placement_group([resources.per_worker] * resources.workers)
    try:
        if not request.wait(_RELEASE_SECONDS):
            echo(f"Waiting, as {waiting_for(resources)}.")
            if not request.wait(PATIENCE_SECONDS):
                raise StageError(f"after {PATIENCE_SECONDS // 60} minutes, {waiting_for(resources)}")
    finally:
        remove_placement_group(request)


def waiting_for(resources: TrialResources) -> str:
    """The reason why such a trial has not started."""
    free, total = _free(), ray.cluster_resources()
    cause = f"the cluster has no room for {resources}"
    if (free >= _amounts([resources])).all():
        cause = f"the cluster is slow to start {resources}, or no single node has room"
    cpus, gpus = f"{free[0]:g} of its {total.get('CPU', 0):g} CPUs", f"{free[1]:g} of its {total.get('GPU', 0):g} GPUs"
    return f"{cause}: {cpus} and {gpus} are free"


def _amounts(trials: Iterable[TrialResources]) -> NDArray[np.float64]:
    return sum((np.array([t.cpus, t.gpus]) * t.workers * n for t, n in Counter(trials).items()), np.zeros(2))


def _free() -> NDArray[np.float64]:
    free = ray.available_resources()
    return np.array([free.get("CPU", 0.0), free.get("GPU", 0.0)])

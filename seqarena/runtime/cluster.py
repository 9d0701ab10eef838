"""The connection to Ray, and the cluster's nodes and resources."""

import logging
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import ray
import yaml
from ray.exceptions import AuthenticationError, NodeDiedError, TaskUnschedulableError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from seqarena.components.base.errors import InputError

T = TypeVar("T")

WANTS_TOKEN = "wants its token: set RAY_AUTH_MODE=token, and RAY_AUTH_TOKEN to the cluster's."

_HEAD = "node:__internal_head__"
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float
    id: str = ""
    host: str = ""
    is_head: bool = False

    @property
    def is_here(self) -> bool:
        return bool(self.id == ray.get_runtime_context().get_node_id())

    @property
    def pinned(self) -> NodeAffinitySchedulingStrategy:
        """The scheduling strategy of a task that must run on this node."""
        return NodeAffinitySchedulingStrategy(self.id, soft=False)


def connect(address: str) -> list[Node]:
    """Join Ray without its log noise, and list the live nodes."""
    _check_address(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except AuthenticationError:
        raise InputError(f"The Ray cluster at {address} {WANTS_TOKEN}") from None
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
    return live_nodes()


def live_nodes() -> list[Node]:
    """The nodes that are alive now."""
    offers = [(node, node["Resources"]) for node in ray.nodes() if node["Alive"]]
    return [
        Node(offer.get("CPU", 0), offer.get("GPU", 0), node["NodeID"], node["NodeManagerAddress"], _HEAD in offer)
        for node, offer in offers
    ]


def run_on_nodes(nodes: Sequence[Node], question: Callable[[], T], seconds: float | None = None) -> list[T | None]:
    """Run `question` on each node, even a busy one. The answer is None if the node dies, or takes over `seconds`.

    A nested function is pickled by value, so it runs on a node where seqarena is not installed.
    """
    task = ray.remote(num_cpus=0, max_calls=1)(question)
    asked = [task.options(scheduling_strategy=node.pinned).remote() for node in nodes]
    ready, _ = ray.wait(asked, num_returns=len(asked), timeout=seconds) if asked else ([], [])
    answers: dict[object, T] = {}
    for reference in ready:
        with suppress(NodeDiedError, TaskUnschedulableError, WorkerCrashedError):
            answers[reference] = ray.get(reference)
    return [answers.get(reference) for reference in asked]


def autoscales(nodes: Sequence[Node]) -> bool:
    """Whether the cluster autoscales. Ray does not say, but KubeRay and `ray up` each leave a trace on the head."""

    def look() -> bool:
        # KubeRay turns the head's own monitor off when it adds the autoscaler beside it.
        if "--no-monitor" in os.environ.get("KUBERAY_GEN_RAY_START_CMD", ""):
            return True
        file = Path.home() / "ray_bootstrap_config.yaml"
        return file.exists() and bool((yaml.safe_load(file.read_bytes()) or {}).get("max_workers"))

    return any(run_on_nodes([node for node in nodes if node.is_head], look))


def _check_address(address: str) -> None:
    """Refuse a wrong address early, since Ray would keep retrying it for minutes."""
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(
            f"--address takes 'auto' or the head's HOST:PORT, on a machine of the cluster, not {address}. "
            "From outside, use seqarena submit --jobs-url."
        )
    if address in ("auto", "local"):
        return
    try:
        parts = urlsplit(f"//{address}")
        if parts.port is None:
            raise ValueError("it has no port")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}.") from None

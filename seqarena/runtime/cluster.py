"""The connection to Ray, and what the cluster has to offer."""

import logging
from dataclasses import dataclass

import ray

from seqarena.components.errors import InputError


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float


def connect(address: str) -> list[Node]:
    """Join Ray without its log noise, and list the live nodes."""
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
    offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return [Node(offer.get("CPU", 0), offer.get("GPU", 0)) for offer in offers]

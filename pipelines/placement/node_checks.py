"""Ask each node what a trial would find there: the version of seqarena, the files, and CUDA."""

import os
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import ray

from seqarena.runtime.cluster import Node, run_on_nodes
from seqarena.runtime.storage import Storage


@dataclass(frozen=True)
class NodeCheck:
    node: Node
    problem: str | None
    """Why every trial would fail on the node, and the cure."""
    gpu_memory: float
    """The GiB of its smallest GPU, or 0 if CUDA was not looked for or not found."""

    @property
    def cuda(self) -> bool:
        return self.gpu_memory > 0


def check_nodes(
    nodes: Sequence[Node],
    exchange: Storage | None,
    files: Sequence[str],
    *,
    gpus: bool = False,
    seconds: float | None = None,
) -> list[NodeCheck]:
    """Check the nodes all at once, even if they are busy. One that dies or does not answer is left out.

    Args:
        nodes: Those to check.
        exchange: Where trials leave their results. If it is a folder, each node must see it.
        files: Local files and folders that families read.
        gpus: Look for CUDA on the nodes that have GPUs, which costs an import of PyTorch.
        seconds: How long to wait for the answers.
    """
    marker = exchange / f".probe-{uuid.uuid4().hex}" if exchange and exchange.is_folder else None
    paths = [*files, *([marker.location] if marker else [])]
    with_gpus = {node.id for node in nodes if gpus and node.gpus}

    def look() -> tuple[str | None, list[str], float]:
        try:
            installed = version("seqarena")
        except PackageNotFoundError:
            return None, [], 0.0
        missing = [path for path in paths if not Path(path).exists()]
        if ray.get_runtime_context().get_node_id() not in with_gpus:
            return installed, missing, 0.0
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # Ray may hide them from a task that has asked for none
        import torch

        cards = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        sizes = [torch.cuda.get_device_properties(card).total_memory for card in cards]
        return installed, missing, min(sizes, default=0) / 2**30

    def problem(node: Node, installed: str | None, missing: list[str]) -> str | None:
        if installed != version("seqarena"):
            return (
                f"The node {node.host} has {f'seqarena {installed}' if installed else 'no seqarena'}, and this is "
                f"{version('seqarena')}. Install the same there, or use seqarena submit, which brings it along."
            )
        if exchange and marker and marker.location in missing:
            return (
                f"The node {node.host} cannot see {exchange.location}. "
                "Nodes that share no disk need --storage s3://BUCKET/PREFIX."
            )
        if missing:
            return f"The node {node.host} cannot see {missing[0]}. Copy it there, or use seqarena submit."
        return None

    with ExitStack() as stack:
        if marker:
            marker.write(b"")
            stack.callback(marker.delete)
        answers = run_on_nodes(nodes, look, seconds)
    answered = [(node, answer) for node, answer in zip(nodes, answers, strict=True) if answer]
    return [NodeCheck(node, problem(node, installed, missing), gib) for node, (installed, missing, gib) in answered]

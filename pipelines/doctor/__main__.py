"""Check the stores, the cluster and each of its nodes, and print each finding as it comes."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import ray

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact
from seqarena.pipelines.doctor import on_node
from seqarena.pipelines.doctor.records import CHECK_MARK, Check, Request
from seqarena.pipelines.placement.node_checks import check_nodes
from seqarena.runtime.cluster import Node, connect
from seqarena.runtime.environment import apply_defaults
from seqarena.runtime.storage import Storage
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace


class Probe(NamedTuple):
    name: str
    nodes: list[Node]
    """It runs on any one of them."""
    run: Callable[[], str]
    gpus: float = 0

    @property
    def selector(self) -> dict[str, str]:
        return {"ray.io/node-id": f"in({','.join(node.id for node in self.nodes)})"}


def examine(request: Request) -> Iterator[Check]:
    workspace = Workspace.at(request.workspace)
    storage = Storage(request.storage or str(workspace.root))
    yield _attempt("mlflow", None, partial(_open_store, workspace))
    yield (stored := _attempt("storage", None, partial(on_node.check_storage, storage)))
    try:
        nodes = connect(request.address)
    except (InputError, RuntimeError) as error:  # the latter for another version of Ray or Python
        yield Check(check="ray", status="failed", message=_one_line(error))
        return
    yield _capacity(nodes)

    usable = []
    exchange = storage if stored.status == "ok" else None
    found = {one.node: one.problem for one in check_nodes(nodes, exchange, [], seconds=_left(request) / 3)}
    for node in nodes:
        if problem := found.get(node, "It did not answer. See whether it is overloaded, and read its raylet's log."):
            yield Check(check="node", node=node.host, status="failed", message=problem)
        else:
            usable.append(node)
    probes = [probe for node in usable for probe in _probes(node, exchange, workspace)]
    checks = list(_run(probes, request))
    yield from checks

    models: dict[str, list[Node]] = defaultdict(list)
    for probe, check in zip(probes, checks, strict=True):
        if (check.check, check.status) == ("gpus", "ok"):
            models[check.message.partition(" x ")[2]] += probe.nodes
    fits = [Probe("fit", alike, partial(on_node.check_fit, "cuda"), gpus=1) for alike in models.values()]
    if fits and ray.available_resources().get("GPU", 0) < 1:
        fits = []
        yield Check(check="fit", status="warning", message="No GPU is free, so none was tried. Try again later.")
    if workers := [node for node in usable if node.cpus]:
        fits.insert(0, Probe("fit", workers, partial(on_node.check_fit, "cpu")))  # reserves nothing, so never waits
    yield from _run(fits, request)


def _open_store(workspace: Workspace) -> str:
    workspace.create()
    if workspace.has_server:
        return on_node.check_mlflow(workspace.tracking_uri)
    open_store(workspace)
    return f"The store {workspace.shown_tracking_uri} opens."


def _capacity(nodes: Sequence[Node]) -> Check:
    total, free = ray.cluster_resources(), ray.available_resources()
    amounts = " and ".join(f"{free.get(kind, 0):g} of {total.get(kind, 0):g} {kind}s" for kind in ("CPU", "GPU"))
    message = f"{len(nodes)} node(s), with {amounts} free."
    if not total.get("CPU"):
        return Check(check="ray", status="failed", message=f"{message} Start a worker node, as trials need CPUs.")
    if any(free.get(kind, 0) < 1 <= total.get(kind, 0) for kind in ("CPU", "GPU")):
        return Check(check="ray", status="warning", message=f"{message} Trials would wait for other jobs to end.")
    return Check(check="ray", message=message)


def _probes(node: Node, storage: Storage | None, workspace: Workspace) -> Iterator[Probe]:
    yield Probe("versions", [node], partial(on_node.check_versions, on_node.versions()))
    if node.gpus:
        yield Probe("gpus", [node], partial(on_node.check_gpus, node.gpus))
    if storage:
        yield Probe("storage", [node], partial(on_node.check_storage, storage))
    if workspace.has_server:
        uri = workspace.tracking_uri if workspace.tracking_uri == workspace.shown_tracking_uri else None
        yield Probe("mlflow", [node], partial(on_node.check_mlflow, uri))


def _run(probes: Sequence[Probe], request: Request) -> Iterator[Check]:
    """Run all at once, and give their findings in order."""

    @ray.remote(num_cpus=0, max_calls=1, max_retries=0)
    def attempt(name: str, run: Callable[[], str]) -> Check:
        return _attempt(name, ray.util.get_node_ip_address(), run)

    asked = [
        attempt.options(num_gpus=probe.gpus, label_selector=probe.selector).remote(probe.name, probe.run)
        for probe in probes
    ]
    for probe, reference in zip(probes, asked, strict=True):
        where = partial(Check, check=probe.name, node=probe.nodes[0].host)
        try:
            yield ray.get(reference, timeout=_left(request))
        except ray.exceptions.GetTimeoutError:
            cause = "Other jobs may hold the node's GPUs" if probe.gpus else "The node may be overloaded"
            yield where(status="failed", message=f"It did not end in time. {cause}; else raise --timeout.")
        except ray.exceptions.RayError as error:
            yield where(status="failed", message=_one_line(error))


def _attempt(name: str, host: str | None, run: Callable[[], str]) -> Check:
    apply_defaults()
    try:
        return Check(check=name, node=host, message=run())
    except Exception as error:  # any failure is a finding
        return Check(check=name, node=host, status="failed", message=_one_line(error))


def _one_line(error: Exception) -> str:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return redact(kind + " ".join(str(error).split()))


def _left(request: Request) -> float:
    return max(request.deadline - time.time(), 0)


if __name__ == "__main__":
    for finding in examine(Request.model_validate_json(sys.argv[1])):
        print(f"\n{CHECK_MARK}{finding.model_dump_json()}", flush=True)

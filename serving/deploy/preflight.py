"""Checks that run before a server is deployed."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from seqarena.components.base.errors import InputError
from seqarena.runtime.models import ModelLocation, locate
from seqarena.runtime.ports import is_loopback
from seqarena.runtime.workspace import BUNDLE, Workspace
from seqarena.serving.base.options import API_KEY, Options
from seqarena.serving.replicas.endpoints import followed_alias
from seqarena.serving.replicas.named import require_distinct

if TYPE_CHECKING:
    from seqarena.runtime.cluster import Node


def check_auth(options: Options, host: str, *, haproxy: bool) -> Options:
    """Refuse to listen beyond loopback without an API key, unless the user has asked for `no_auth`."""
    if os.environ.get(API_KEY) or options.no_auth:
        return options
    if haproxy or not is_loopback(host):
        exposure = "HAProxy mode listens on every interface, which" if haproxy else f"Serving on {host}"
        raise InputError(f"{exposure} lets other machines in. Set {API_KEY}, or pass --no-auth to allow anyone.")
    return options.model_copy(update={"no_auth": True})


def check_models(options: Options) -> tuple[Options, list[ModelLocation]]:
    """Verify the models without Ray. Return the options with absolute paths, and each model's initial version."""
    workspace = Workspace.at(options.workspace)
    if options.all:
        return options.model_copy(update={"workspace": str(workspace.root)}), _champions(workspace)
    references, models, follows = [], [], False
    for model in options.models:
        if source := followed_alias(model, workspace):
            located, follows = source.load_first(ModelLocation.verified)[1], True
        else:
            located = locate(model, workspace).verified()
        references.append(model if located.version else str(located.folder))
        models.append(located)
    require_distinct([model.name for model in models])
    if options.tries_challenger and not follows:
        raise InputError("--canary and --shadow try the challenger of a NAME. Folders and NAME/VERSION are pinned.")
    return options.model_copy(update={"models": references, "workspace": str(workspace.root)}), models


def _champions(workspace: Workspace) -> list[ModelLocation]:
    """Today's champions, unverified. During an outage there are none, and the replicas say so."""
    from seqarena.runtime.registry import CHAMPION, champions  # MLflow takes seconds to import
    from seqarena.runtime.store import StoreError

    if not workspace.has_store:
        raise InputError(f"There is no model to serve: nothing has been run in the workspace {workspace.root}.")
    try:
        numbers = {name: aliases[CHAMPION] for name, aliases in champions(workspace).items()}
    except StoreError:
        return []
    return [ModelLocation(name, number, workspace.version(name, number) / BUNDLE) for name, number in numbers.items()]


def allocate_cpus(options: Options, machine: "Node") -> Options:
    """Share this machine's cores among the replicas. Serve would wait for ever for those that do not fit."""
    count = options.most_replicas
    cpus = options.cpus_per_replica or machine.cpus // count or 1000 * machine.cpus // count / 1000
    for kind, each, there in [("CPUs", cpus, machine.cpus), ("GPUs", options.gpus_per_replica, machine.gpus)]:
        # A share of a GPU cannot span two of them.
        if each and count > (there * int(1 / each) if kind == "GPUs" else round(there / each, 6)):
            raise InputError(f"{count} replicas with {each:g} {kind} each do not fit the {there:g} of this machine.")
    return options.model_copy(update={"cpus_per_replica": cpus})


def warn_if_crowded(options: Options, nodes: Sequence["Node"]) -> None:
    """Warn if the replicas do not fit the cluster. It may still grow, and Serve itself would wait silently."""
    needs = {"CPUs": options.cpus_per_replica or 1, "GPUs": options.gpus_per_replica}
    offers = {"CPUs": sum(node.cpus for node in nodes), "GPUs": sum(node.gpus for node in nodes)}
    for kind, each in needs.items():
        if (needed := each * options.min_replicas) > offers[kind]:
            print(
                f"Waiting for the cluster to grow: the replicas need {needed:g} {kind} of {offers[kind]:g}.",
                file=sys.stderr,
            )

"""The Ray Serve application. Each replica holds every model and routes by itself: a second hop would halve its rate."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError

from seqarena.components.base.errors import InputError
from seqarena.runtime.ports import is_loopback
from seqarena.serving.deploy.config import LOGGING
from seqarena.serving.http.gateway import Gateway
from seqarena.serving.http.keys import API_KEY, key_digest
from seqarena.serving.http.routes import RETRY_AFTER_SECONDS
from seqarena.serving.http.shortcut import stop_fetching
from seqarena.serving.models.hub import Hub, HubState, Overview, Report
from seqarena.serving.models.replica import Replica
from seqarena.serving.models.source import configure_mlflow
from seqarena.serving.options import Options

DRAIN_SECONDS = 60
_HUB_PATIENCE = 10.0
_SPARE_REQUESTS = 64  # beyond the full queues, so that probes, scrapes and refusals are still answered


def build(args: Mapping[str, Any]) -> serve.Application:
    """The application builder that a Serve config imports. Its `args` are the fields of `Options`."""
    return bind(Options.parse(args, where="args"), None, None, start_attempts=20)


def bind(
    options: Options, digest: str | None, environment: dict[str, str] | None, *, start_attempts: int
) -> serve.Application:
    """Build the Serve application. Without the `digest` of an API key, replicas read the key from their environment."""
    scale: dict[str, Any] = {"num_replicas": options.min_replicas}
    if options.most_replicas > options.min_replicas:
        scale = {
            "autoscaling_config": {
                "min_replicas": options.min_replicas,
                "max_replicas": options.most_replicas,
                "target_ongoing_requests": min(16, options.max_queue / 2),  # enough to benefit from batching
                "look_back_period_s": 15,
                "upscale_delay_s": 10,
                "downscale_delay_s": 300,
            }
        }
    actor: dict[str, Any] = {"num_cpus": options.cpus_per_replica or 1, "num_gpus": options.gpus_per_replica}
    if environment:
        actor["runtime_env"] = {"env_vars": environment}
    deployment = serve.deployment(
        serve.ingress()(Models),
        name="models",
        max_ongoing_requests=len(options.models) * options.max_queue + _SPARE_REQUESTS,
        max_queued_requests=max(options.max_queue, 1024),  # in the proxy, e.g. while the only replica restarts
        backpressure_config={"retry_after_s": RETRY_AFTER_SECONDS},
        ray_actor_options=actor,
        max_constructor_retry_count=start_attempts,
        health_check_period_s=3,
        graceful_shutdown_wait_loop_s=0.2,
        graceful_shutdown_timeout_s=DRAIN_SECONDS,
        logging_config=LOGGING,
        **scale,
    )
    application: serve.Application = deployment.bind(options, digest)
    return application


def hub_of(application: str) -> Any:
    """Get or start an application's `Hub` actor. It runs on the head node, which the autoscaler never removes."""
    placement = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}, "max_restarts": -1}
    name = {"name": f"{application}-hub", "namespace": "seqarena", "lifetime": "detached", "get_if_exists": True}
    return ray.remote(Hub).options(**placement, **name).remote()


class Models:
    """A `Replica` as a deployment of Serve."""

    async def __init__(self, options: Options, digest: str | None) -> None:  # type: ignore[misc]
        if key := os.environ.get(API_KEY):
            digest = digest or key_digest(key)
        if not (digest or options.no_auth):
            raise InputError(f"Set {API_KEY} in the replicas' environment, or no_auth in the args to allow anyone.")
        _keep_to_loopback()
        stop_fetching()
        configure_mlflow()
        self._replica = await Replica.start(options, _RemoteHub(hub_of(serve.get_replica_context().app_name)))
        self._gateway = Gateway(self._replica, digest)

    def __serve_build_asgi_app__(self) -> Gateway:
        return self._gateway

    async def __del__(self) -> None:
        if hasattr(self, "_replica"):
            await self._replica.stop()


class _RemoteHub:
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    async def orders(self) -> HubState:
        orders: HubState = await self._call("orders")
        return orders

    async def beat(self, report: Report) -> HubState:
        orders: HubState = await self._call("beat", report)
        return orders

    async def hear(self, report: Report) -> None:
        await self._call("hear", report)

    async def overview(self, report: Report | None = None) -> Overview:
        overview: Overview = await self._call("overview", report)
        return overview

    async def _call(self, method: str, *arguments: object) -> Any:
        try:
            return await asyncio.wait_for(getattr(self._handle, method).remote(*arguments), _HUB_PATIENCE)
        except (RayError, TimeoutError) as error:
            raise ConnectionError from error


def _keep_to_loopback() -> None:
    """Bind the replica's gRPC port to loopback if Ray is on loopback. Serve would open it on every interface.

    Serve has no setting for it, so the function that it binds the port with is wrapped.
    """
    from ray.serve._private import replica

    add_port = getattr(replica, "add_port_to_grpc_server", None)
    if add_port and is_loopback(address := ray.util.get_node_ip_address()):
        host = f"[{address}]" if ":" in address else address
        vars(replica)["add_port_to_grpc_server"] = lambda server, asked: add_port(server, asked.replace("[::]", host))

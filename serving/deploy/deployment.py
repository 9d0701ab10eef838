"""The Ray Serve application. Each replica holds its models and routes by itself: a second hop would halve its rate."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast

import ray
from ray import serve
from ray.exceptions import RayError

from seqarena.components.base.errors import InputError
from seqarena.serving.base.options import API_KEY, Options, key_digest
from seqarena.serving.deploy.config import LOGGING, configure_mlflow, limit_kernel_caches
from seqarena.serving.deploy.loopback import LoopbackPatch
from seqarena.serving.http.gateway import Gateway
from seqarena.serving.http.proxy import stop_fetching
from seqarena.serving.http.routes import RETRY_AFTER_SECONDS
from seqarena.serving.monitoring.recorder import Recorder
from seqarena.serving.replicas.coordinator import Coordinator
from seqarena.serving.replicas.endpoints import Endpoints
from seqarena.serving.replicas.named import NamedModels
from seqarena.serving.replicas.replica import Replica

DRAIN_SECONDS = 60
_COORDINATOR_TIMEOUT = 10.0
# Serve counts stalled uploads too. The gateway limits each model's queue, and still answers probes when it is full.
_MAX_ONGOING_REQUESTS = 1_000_000
_SWITCH_INTERVAL = 0.0001  # seconds; at Python's 0.005, a busy model's thread delays each step of every other request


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
        max_ongoing_requests=_MAX_ONGOING_REQUESTS,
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


def get_coordinator(application: str) -> Any:
    """Get or start an application's `Coordinator` actor, on the head node, which the autoscaler never removes."""
    placement = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}, "max_restarts": -1}
    name = {"name": f"{application}-coordinator", "namespace": "seqarena", "lifetime": "detached"}
    return ray.remote(Coordinator).options(**placement, **name, get_if_exists=True).remote()


class Models:
    """A `Replica` as a deployment of Serve."""

    async def __init__(self, options: Options, digest: str | None) -> None:  # type: ignore[misc]
        digest = digest or key_digest()
        if not (digest or options.no_auth):
            raise InputError(f"Set {API_KEY} in the replicas' environment, or no_auth in the args to allow anyone.")
        self._grpc_port = LoopbackPatch(ray.util.get_node_ip_address())
        stop_fetching()
        configure_mlflow()
        limit_kernel_caches()
        sys.setswitchinterval(_SWITCH_INTERVAL)
        coordinator = _RemoteCoordinator(get_coordinator(serve.get_replica_context().app_name))
        replica = Replica(options, cast(Coordinator, coordinator), _endpoints(options))
        await replica.start()
        self._replica, self._gateway = replica, Gateway(replica, digest)

    def __serve_build_asgi_app__(self) -> Gateway:
        return self._gateway

    async def check_health(self) -> None:
        """Serve calls this once the replica's ports are open, and before it sends any request."""
        self._grpc_port.verify()

    async def __del__(self) -> None:
        if hasattr(self, "_replica"):
            await self._replica.stop()


def _endpoints(options: Options) -> Callable[[Options, Recorder], Endpoints]:
    if not options.all:
        return NamedModels
    from seqarena.serving.replicas.champions import AllChampions  # MLflow takes seconds to import

    return partial(AllChampions, multiplexed=serve.multiplexed(max_num_models_per_replica=options.max_models))


class _RemoteCoordinator:
    """Calls the actor as if it were a local `Coordinator`. A call raises `ConnectionError` if it cannot be reached."""

    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        async def call(*arguments: object) -> Any:
            try:
                return await asyncio.wait_for(getattr(self._handle, method).remote(*arguments), _COORDINATOR_TIMEOUT)
            except (RayError, TimeoutError) as error:
                raise ConnectionError from error

        return call

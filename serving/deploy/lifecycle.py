"""Run a server on a connected Ray: deploy it, print the replicas' notices, drain it and shut it down."""

import io
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayActorError, RayError
from ray.serve.exceptions import RayServeException

from seqarena.components.base.errors import InputError, StageError
from seqarena.components.base.redaction import redact, redact_address
from seqarena.runtime.cluster import live_nodes, run_on_nodes
from seqarena.runtime.models import ModelLocation
from seqarena.serving.base.options import Options, key_digest
from seqarena.serving.deploy.config import APPLICATION, LOGGING
from seqarena.serving.deploy.deployment import DRAIN_SECONDS, bind, get_coordinator

_NOTICE_SECONDS = 0.5


def deploy_until_stopped(
    options: Options,
    models: Sequence[ModelLocation],
    host: str,
    port: int,
    settings: dict[str, str] | None,
    on_ready: Callable[[Sequence[ModelLocation]], None],
) -> None:
    """Serve until interrupted. `settings` are environment variables for a cluster, which does not inherit ours."""
    environment = controller = None
    if settings is not None:
        # The host of a Serve that is already running cannot be changed, and may be one that needs an API key.
        if serve.status().proxies or serve.status().applications:
            raise InputError("Serve runs on this cluster already. Add to its config with --export-config, or stop it.")
        environment, controller = settings | _registry_setting(), {"runtime_env": {"env_vars": settings}}
    coordinator = get_coordinator(APPLICATION)
    coordinator.reopen.remote()
    try:
        try:
            serve.start(
                http_options={"host": host, "port": port}, logging_config=LOGGING, controller_options=controller
            )
            serve.run(bind(options, key_digest(), environment, start_attempts=1), name=APPLICATION)
        except (RuntimeError, TimeoutError, RayError, RayServeException) as error:
            raise StageError(f"The server did not start: {_cause(error)}") from None
        serving: dict[str, Any] = next(iter(ray.get(coordinator.overview.remote()).replicas), {})
        on_ready([replace(one, version=serving[one.name].version) if one.name in serving else one for one in models])
        while True:
            _relay(coordinator)
            time.sleep(_NOTICE_SECONDS)
    except KeyboardInterrupt:
        _drain(coordinator)
    finally:
        # Serve's controller ends by killing itself, which Ray prints as a failure.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            serve.shutdown()
            ray.kill(coordinator)
            ray.shutdown()


def _cause(error: Exception) -> str:
    """The last line of a replica's own error, which Serve keeps only in the deployment's status, or else of `error`."""
    application = serve.status().applications.get(APPLICATION)
    deployments = application.deployments.values() if application else ()
    message = next((one.message for one in deployments if one.status == "DEPLOY_FAILED"), str(error))
    return redact(message).strip().rpartition("\n")[2]


def _registry_setting() -> dict[str, str]:
    """The tracking URI for the replicas. Cluster users can read it, so one with a secret must be set on the nodes."""
    if not (uri := os.environ.get("MLFLOW_TRACKING_URI")):
        return {}
    if uri == redact_address(uri):
        return {"MLFLOW_TRACKING_URI": uri}
    if not all(run_on_nodes([node for node in live_nodes() if node.cpus], lambda: "MLFLOW_TRACKING_URI" in os.environ)):
        raise InputError("MLFLOW_TRACKING_URI holds a secret, so it is not sent to the cluster. Set it on every node.")
    return {}


def _relay(coordinator: Any) -> None:
    with suppress(RayActorError):  # Ray restarts the coordinator, and requests do not need it
        for line in ray.get(coordinator.take_notices.remote()):
            print(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {line}", file=sys.stderr, flush=True)


def _drain(coordinator: Any) -> None:
    """Refuse new requests with 503 and finish those in flight. A second Ctrl-C cuts it short."""
    give_up = time.monotonic() + DRAIN_SECONDS
    with suppress(KeyboardInterrupt, RayError):
        while ray.get(coordinator.drain.remote(), timeout=DRAIN_SECONDS) and time.monotonic() < give_up:
            time.sleep(0.1)
        _relay(coordinator)

"""`seqarena serve`: checks what it can, starts or joins Ray, and deploys."""

import logging
import os
import signal
from collections.abc import Callable, Sequence
from functools import partial

from seqarena.runtime.embedded import EmbeddedRay
from seqarena.runtime.models import ModelLocation
from seqarena.runtime.ports import check_free
from seqarena.runtime.workspace import Workspace
from seqarena.serving.base.options import Options
from seqarena.serving.deploy import preflight
from seqarena.serving.deploy.config import HAPROXY, configure_mlflow, serve_environment


def serve_until_stopped(
    options: Options,
    host: str,
    port: int,
    *,
    address: str | None = None,
    haproxy: bool = False,
    on_ready: Callable[[str, Sequence[ModelLocation]], None],
) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the requests in flight."""
    haproxy = haproxy or os.environ.get(HAPROXY) == "1"  # Serve obeys the variable, with or without our flag
    asked = preflight.check_auth(options, host, haproxy=haproxy)
    configure_mlflow()
    options, models = preflight.check_models(asked)
    if address and asked.workspace is None and Workspace.at().has_server:
        options = options.model_copy(update={"workspace": None})  # each node fetches into its own workspace
    if address is None:
        check_free(host, port)

    # A cluster's nodes may have HAProxy on, which would open every interface whatever the host.
    settings = {HAPROXY: "0"} | serve_environment(options, haproxy=haproxy)
    with EmbeddedRay() as embedded:
        if address is None:
            # A private Ray has no load balancer in front of it, so it need not drain for half a minute.
            os.environ.update(embedded.client_environment, RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S="1")
        for name, value in settings.items():
            settings[name] = os.environ.setdefault(name, value)
        import ray  # only now, since Ray and Serve read the environment as they are imported

        from seqarena.runtime.cluster import connect

        logging.getLogger("ray.serve").disabled = True
        nodes = connect(address or embedded.address())
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray has just installed its own
        try:
            from seqarena.serving.deploy.lifecycle import deploy_until_stopped

            options = options if address else preflight.allocate_cpus(options, nodes[0])
            preflight.warn_if_crowded(options, nodes)
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            deploy_until_stopped(options, models, host, port, settings if address else None, partial(on_ready, url))
        finally:
            ray.shutdown()

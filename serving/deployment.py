"""The Ray Serve deployment. One replica holds every model and routes by itself: a second hop would halve its rate."""

from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI
from ray import serve

from seqarena.runtime.models import Located
from seqarena.serving.routes import build_app
from seqarena.serving.served import MAX_BATCH, Served


class _Models:
    def __init__(self, models: Sequence[Located], api_key: str | None) -> None:
        self.routes = build_app({model.name: Served(model) for model in models}, api_key)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self.routes


def deploy(models: Sequence[Located], host: str, port: int, api_key: str | None, cores: float) -> None:
    """Start Serve on the connected Ray, and return once the models answer."""
    quiet: dict[str, Any] = {"log_level": "WARNING", "enable_access_log": False}
    serve.start(http_options={"host": host, "port": port}, logging_config=quiet)
    deployment = serve.deployment(
        serve.ingress()(_Models),
        name="models",
        max_ongoing_requests=2 * MAX_BATCH,  # one batch running and one filling; Serve's default of 5 fills none
        ray_actor_options={"num_cpus": cores},
        max_constructor_retry_count=1,
        logging_config=quiet,
    )
    serve.run(deployment.bind(models, api_key), name="seqarena")

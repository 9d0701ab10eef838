"""The health, metrics and model status routes. With the gateway's, they follow the KServe V1 protocol."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.exceptions import HTTPException as AnyHTTPException

from seqarena.components.base.errors import suggest
from seqarena.serving.http import openapi
from seqarena.serving.models.replica import Replica
from seqarena.serving.monitoring import metrics
from seqarena.serving.monitoring.status import ModelStatus

RETRY_AFTER_SECONDS = 1
STOPPING = "The server is stopping."

_SOON = {"Retry-After": str(RETRY_AFTER_SECONDS)}


class Error(BaseModel):
    error: str


def not_served(name: str, replica: Replica) -> str:
    return f"No model '{name}' is served here. {suggest(name, replica.endpoints)}"


def build_routes(replica: Replica, *, keyed: bool, trusted: bool) -> FastAPI:
    """Build the FastAPI app. Its OpenAPI document describes the served models only to a `trusted` caller."""

    class Routes(FastAPI):
        def openapi(self) -> dict[str, Any]:
            self.openapi_schema = None  # a new version may have another task
            document = super().openapi()
            if trusted:
                bundles = {name: endpoint.champion.bundle for name, endpoint in replica.endpoints.items()}
                openapi.describe_models(document, bundles, replica.options)
            else:
                openapi.describe_protocol(document, replica.options)
            if keyed:
                openapi.describe_key(document)
            return document

    app = Routes(title="seqarena", version=version("seqarena"), redoc_url=None)

    @app.exception_handler(AnyHTTPException)
    async def as_error(_: Request, error: AnyHTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/", summary="Whether the server is alive")
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/healthz", summary="Whether the server takes requests", responses={503: {"model": Error}})
    async def health() -> dict[str, str]:
        if replica.draining:
            raise HTTPException(503, STOPPING, _SOON)
        return {"status": "ok"}

    exposition: dict[int | str, Any] = {200: {"content": {"text/plain": {}}}, 503: {"model": Error}}

    @app.get("/metrics", summary="Prometheus metrics", response_class=Response, responses=exposition)
    async def scrape() -> Response:
        try:
            return Response(metrics.render(*await replica.overview()), media_type=CONTENT_TYPE_LATEST)
        except ConnectionError:
            raise HTTPException(503, "The figures of the other replicas cannot be had at present.", _SOON) from None

    @app.get("/v1/models", summary="The names that are served")
    async def list_models() -> dict[str, list[str]]:
        return {"models": list(replica.endpoints)}

    @app.get("/v1/models/{name}", summary="A model's status", responses={404: {"model": Error}})
    async def describe(name: str) -> ModelStatus:
        if name not in replica.endpoints:
            raise HTTPException(404, not_served(name, replica))
        return await replica.status(name)

    return app

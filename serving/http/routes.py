"""The health, metrics and model status routes. With the gateway's, they follow KServe V1 and OpenAI's protocol."""

import asyncio
import hashlib
import hmac
import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from seqarena.components.base.errors import suggest
from seqarena.components.base.phrases import quoted
from seqarena.serving.http import openapi
from seqarena.serving.http.openapi import Error
from seqarena.serving.monitoring import metrics
from seqarena.serving.protocols import openai
from seqarena.serving.protocols.openai_replies import DescribedModel, ListedModel, ModelList, OpenAIError
from seqarena.serving.replicas.endpoints import UnavailableError
from seqarena.serving.replicas.replica import Replica

RETRY_AFTER_SECONDS = 1
STOPPING = "The server is stopping."

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": str(RETRY_AFTER_SECONDS)},
}


def error_response(error: HTTPException, path: str = "") -> Response:
    """The error in the shape that the clients of `path` expect."""
    document = OpenAIError.of(error).model_dump() if path in openai.ROUTES else {"error": error.detail}
    headers = error.headers or _HEADERS.get(error.status_code)
    return Response(json.dumps(document), error.status_code, headers, "application/json")


async def require_served(name: str, replica: Replica) -> None:
    try:
        if await replica.endpoints.serves(name):
            return
    except UnavailableError as error:
        raise HTTPException(503, str(error)) from None
    raise HTTPException(404, f"No model {quoted(name)} is served here. {suggest(name, replica.endpoints.names())}")


def is_trusted(request: Request, digest: str | None) -> bool:
    """Whether the request has the API key with this `digest`, or none is needed."""
    if digest is None:
        return True
    scheme, _, key = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(hashlib.sha256(key.lstrip()).hexdigest(), digest)


def build_routes(replica: Replica, digest: str | None) -> FastAPI:
    """Build the FastAPI app. The gateway has checked the key of a route that needs it."""
    app = FastAPI(openapi_url=None)

    @app.get("/openapi.json", include_in_schema=False)
    async def document(request: Request) -> dict[str, Any]:
        # It is made afresh, since a new version may have another task.
        tasks = {name: endpoint.champion.bundle.task for name, endpoint in replica.endpoints.loaded.items()}
        shown = tasks if is_trusted(request, digest) else {}
        return await asyncio.to_thread(openapi.describe, app.routes, shown, replica.options, keyed=digest is not None)

    @app.get("/docs", include_in_schema=False)
    async def page() -> Response:
        return get_swagger_ui_html(openapi_url="openapi.json", title="seqarena")

    @app.exception_handler(HTTPException)
    async def as_error(_: Request, error: HTTPException) -> Response:
        return error_response(error)

    @app.get("/", summary="Whether the server is alive")
    async def alive() -> dict[str, str]:
        return {"status": "alive"}

    @app.get("/healthz", summary="Whether the server takes requests", responses={503: {"model": Error}})
    async def health() -> dict[str, str]:
        if replica.draining:
            raise HTTPException(503, STOPPING)
        return {"status": "ok"}

    exposition: dict[int | str, Any] = {200: {"content": {"text/plain": {}}}, 503: {"model": Error}}

    @app.get("/metrics", summary="Prometheus metrics", response_class=Response, responses=exposition)
    async def scrape() -> Response:
        try:
            text = await asyncio.to_thread(metrics.render, *await replica.overview())
            return Response(text, media_type=CONTENT_TYPE_LATEST)
        except ConnectionError:
            raise HTTPException(503, "The figures of the other replicas cannot be had at present.") from None

    @app.get("/v1/models", summary="The names that are served")
    async def list_models() -> ModelList:
        names = replica.endpoints.names()
        statuses = (replica.endpoints.status(name, replica.id, ready=not replica.draining) for name in names)
        return ModelList(models=names, data=list(map(ListedModel.of, statuses)))

    @app.get("/v1/models/{name}", summary="A model's status", responses={404: {"model": Error}, 503: {"model": Error}})
    async def describe(request: Request) -> DescribedModel:
        await require_served(name := request.path_params["name"], replica)
        status = await replica.status(name)
        return DescribedModel.model_validate(dict(status) | dict(ListedModel.of(status)))

    return app

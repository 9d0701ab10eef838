"""The HTTP interface, which follows the KServe V1 protocol."""

import hmac
import time
from collections.abc import Awaitable, Callable, Mapping
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from pydantic import BaseModel, Field
from pydantic_core import from_json
from starlette.exceptions import HTTPException as AnyHTTPException

from seqarena.components.errors import InputError, suggest
from seqarena.components.settings import Settings
from seqarena.serving.served import Served

MAX_BODY_BYTES = 16 * 2**20
MAX_INSTANCES = 1024


class PredictRequest(Settings):
    instances: list[Any] = Field(description=f"From 1 to {MAX_INSTANCES} inputs, in the form of the model's task.")
    parameters: dict[str, Any] | None = None
    """The model's task checks them."""


class PredictResponse(BaseModel):
    model: str
    version: int | None
    predictions: list[dict[str, Any]]


class ModelStatus(BaseModel):
    name: str
    ready: bool
    version: int | None
    task: str
    family: str


def build_app(models: Mapping[str, Served], api_key: str | None) -> FastAPI:
    app = FastAPI(title="seqarena", version=version("seqarena"), redoc_url=None)
    guarded = [Depends(_key_check(api_key))] if api_key else []
    registry = CollectorRegistry()
    requests = Counter("seqarena_requests", "Prediction requests.", ["model", "version", "status"], registry=registry)
    latency = Histogram("seqarena_request_seconds", "Time to answer.", ["model", "version"], registry=registry)

    def find(name: str) -> Served:
        if name not in models:
            raise HTTPException(404, f"No model '{name}' is served here. {suggest(name, models)}")
        return models[name]

    @app.exception_handler(AnyHTTPException)
    async def as_error(_: Request, error: AnyHTTPException) -> Response:
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", dependencies=guarded)
    async def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/v1/models", dependencies=guarded)
    async def list_models() -> dict[str, list[str]]:
        return {"models": list(models)}

    # The body is read by hand so that its size is bounded, and so that it needs no Content-Type header.
    schema = PredictRequest.model_json_schema()
    schema["properties"]["parameters"] = _parameters_schema(models)
    body = {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}

    @app.post("/v1/models/{name}:predict", dependencies=guarded, response_model=PredictResponse, openapi_extra=body)
    async def predict(name: str, request: Request) -> Response:
        model, began, status = find(name), time.perf_counter(), 500
        try:
            asked = await _read(request)
            predictions = await model.predict(asked.instances, asked.parameters)
            status = 200
            return JSONResponse({"model": name, "version": model.version, "predictions": predictions})
        except InputError as error:
            status = 422
            raise HTTPException(status, str(error)) from None
        except HTTPException as error:
            status = error.status_code
            raise
        finally:
            requests.labels(name, model.version or "", status).inc()
            latency.labels(name, model.version or "").observe(time.perf_counter() - began)

    @app.get("/v1/models/{name}", dependencies=guarded)
    async def describe(name: str) -> ModelStatus:
        model = find(name)
        manifest = model.bundle.manifest
        return ModelStatus(name=name, ready=True, version=model.version, task=manifest.task, family=manifest.family)

    return app


def _parameters_schema(models: Mapping[str, Served]) -> dict[str, Any]:
    """One route serves every model, so it takes the parameters of any of their tasks."""
    tasks = {model.bundle.task.name: model.bundle.task.Parameters for model in models.values()}
    schemas = [
        {**kind.model_json_schema(), "title": task, "description": f"What a request to {task} may choose."}
        for task, kind in tasks.items()
    ]
    return {"anyOf": [*schemas, {"type": "null"}]}


async def _read(request: Request) -> PredictRequest:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"The body is larger than {MAX_BODY_BYTES >> 20} MiB.")
    try:
        document = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError('The body must be an object: {"instances": [...]}.')
    asked = PredictRequest.parse(document)
    if not 1 <= len(asked.instances) <= MAX_INSTANCES:
        raise InputError(f"A request takes from 1 to {MAX_INSTANCES} instances, not {len(asked.instances)}.")
    return asked


def _key_check(api_key: str) -> Callable[[Request], Awaitable[None]]:
    async def check(request: Request) -> None:
        given = request.headers.get("authorization", "")
        if not hmac.compare_digest(given.encode(), f"Bearer {api_key}".encode()):
            raise HTTPException(401, "Send the API key as 'Authorization: Bearer KEY'.", {"WWW-Authenticate": "Bearer"})

    return check

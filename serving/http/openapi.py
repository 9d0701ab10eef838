"""The routes that predict, added to FastAPI's OpenAPI document, which knows only the others."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.requests import Request
from seqarena.components.core.task import Task
from seqarena.serving.base.options import Options
from seqarena.serving.http.keys import needs_key

Schema = dict[str, Any]

_COMPONENTS = "#/components/schemas/"
_ERRORS = {
    "401": "The API key is missing or wrong.",
    "404": "No such model is served.",
    "413": "The body is too large.",
    "422": "The request is bad, and the error says how.",
    "500": "The model failed.",
    "503": "The queue is full, or the server is stopping.",
}
_EVENTS = "Events `text`, each with a piece of the text; then `end` with the predictions, or `error`."
_WITHHELD = "This is the general document. Ask for `/openapi.json` with the API key for a typed route of each model."


class _Shapes(NamedTuple):
    """The JSON schemas of a route's request and response, and an example instance."""

    instance: Schema
    parameters: list[Schema]
    prediction: Schema
    example: object


def describe_models(document: Schema, bundles: Mapping[str, Bundle], options: Options) -> None:
    """Add a route for each model, typed by its task, and the generic route from which clients are generated."""
    paths = document["paths"]
    for name, bundle in bundles.items():
        shapes, summary = _shapes(document, [bundle], options), f"Predict with {name} ({bundle.task.name})"
        paths[f"/v1/models/{name}:predict"] = {"post": _predicting(f"predict_{name}", summary, shapes, options)}
        if bundle.task.streams:
            stream = _streaming(f"stream_{name}", f"Stream text from {name}", shapes, options)
            paths[f"/v1/models/{name}:stream"] = {"post": stream}
    shapes = _shapes(document, list(bundles.values()), options)
    _describe_any_model(document, _name_parameter(enum=list(bundles)), shapes, options)


def describe_protocol(document: Schema, options: Options) -> None:
    """Add only generic routes, for a caller without the key. Names, tasks and examples reveal models and their data."""
    document["info"]["description"] = _WITHHELD
    name, shapes = _name_parameter(), _Shapes({}, [{"type": "object"}], {"type": "object"}, "Some text.")
    _describe_any_model(document, name, shapes, options)
    stream = _streaming("stream_v1_models__name__stream_post", "Stream text from any generator", shapes, options)
    document["paths"]["/v1/models/{name}:stream"] = {"post": {**stream, "parameters": [name]}}


def describe_key(document: Schema) -> None:
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path in filter(needs_key, document["paths"]):
        for operation in document["paths"][path].values():
            operation["security"], operation["responses"]["401"] = [{"key": []}], _error("401")


def _describe_any_model(document: Schema, name: Schema, shapes: _Shapes, options: Options) -> None:
    components, paths = document["components"]["schemas"], document["paths"]
    predict = _predicting("predict_v1_models__name__predict_post", "Predict with any model", shapes, options)
    paths["/v1/models/{name}:predict"] = {"post": {**predict, "parameters": [name]}}
    status = paths["/v1/models/{name}"]["get"]
    status["parameters"] = [name]
    # FastAPI supposes that any parameter can be invalid.
    del status["responses"]["422"], components["HTTPValidationError"], components["ValidationError"]


def _shapes(document: Schema, bundles: Sequence[Bundle], options: Options) -> _Shapes:
    """The schemas that fit any of `bundles`. The definitions they refer to are added to the document's components."""
    components = document["components"]["schemas"]

    def reference(model: type[BaseModel]) -> Schema:
        schema = model.model_json_schema(ref_template=_COMPONENTS + "{model}")
        components.update(schema.pop("$defs", {}) | {model.__name__: schema})
        return {"$ref": _COMPONENTS + model.__name__}

    def instance(request: type[Request]) -> Schema:
        whole = reference(request)
        fields = components[request.__name__]["properties"]
        return _any_of([fields[request.shorthand], whole] if request.shorthand else [whole])

    tasks = {bundle.task.name: bundle.task for bundle in bundles}.values()
    first = bundles[0].task
    return _Shapes(
        _any_of([instance(task.Request) for task in tasks]),
        [_parameters(task, options) for task in tasks],
        _any_of([reference(task.Response) for task in tasks]),
        first.Request.example(first.spec),
    )


def _parameters(task: Task[Any, Any, Any], options: Options) -> Schema:
    schema = task.Parameters.model_json_schema()
    if tokens := schema["properties"].get("max_new_tokens"):
        tokens.get("anyOf", [tokens])[0]["maximum"] = options.max_new_tokens
        if tokens["default"]:
            tokens["default"] = min(tokens["default"], options.max_new_tokens)
    return {**schema, "title": task.name, "description": f"What a request to {task.name} may choose."}


def _predicting(key: str, summary: str, shapes: _Shapes, options: Options) -> Schema:
    request = _object(
        instances={"type": "array", "items": shapes.instance, "minItems": 1, "maxItems": options.max_instances},
        parameters={"anyOf": [*shapes.parameters, {"type": "null"}]},
    )
    request |= {"required": ["instances"], "additionalProperties": False}
    reply = _object(
        model={"type": "string"},
        version={"type": ["integer", "null"]},
        predictions={"type": "array", "items": shapes.prediction},
    )
    body = {"schema": request, "example": {"instances": [shapes.example]}}
    answers = {"200": {"description": "One prediction for each instance.", **_json(reply)}}
    return {
        "operationId": key,
        "summary": summary,
        "description": (
            f"The body may have {options.max_body_mib:g} MiB, and an instance {options.max_text_length:,} characters."
        ),
        "requestBody": {"required": True, "content": {"application/json": body}},
        "responses": answers | {status: _error(status) for status in _ERRORS if status != "401"},
    }


def _streaming(key: str, summary: str, shapes: _Shapes, options: Options) -> Schema:
    operation = _predicting(key, summary, shapes, options.model_copy(update={"max_instances": 1}))
    event = _object(event={"enum": ["text", "end", "error"]}, data={"type": "string"})
    operation["responses"]["200"] = {"description": _EVENTS, "content": {"text/event-stream": {"schema": event}}}
    return operation


def _name_parameter(**more: object) -> Schema:
    return {"name": "name", "in": "path", "required": True, "schema": {"type": "string", **more}}


def _any_of(schemas: list[Schema]) -> Schema:
    return schemas[0] if len(schemas) == 1 else {"anyOf": schemas}


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _error(status: str) -> Schema:
    described = {"description": _ERRORS[status], **_json({"$ref": f"{_COMPONENTS}Error"})}
    retry = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
    return {**described, "headers": retry} if status == "503" else described

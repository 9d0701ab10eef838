"""The OpenAPI document. The gateway answers the routes that predict, so here they are only declared, by their tasks."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from importlib.metadata import version
from operator import or_
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, Field, create_model
from starlette.routing import BaseRoute

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Task
from seqarena.serving.base.options import Options
from seqarena.serving.protocols import openai
from seqarena.serving.protocols.openai_replies import OpenAIError

GUARDED = ("/v1", "/metrics")
"""How the paths that need the API key begin."""

_ANY = "{name}"
_WITHHELD = "This is the general document. Ask for `/openapi.json` with the API key for a typed route of each model."


class Error(BaseModel):
    error: str


class Event(BaseModel):
    """Events `text`, each with a piece of the text; then `end` with the predictions, or `error`."""

    event: Literal["text", "end", "error"]
    data: str


_RETRY = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}
_ERRORS: dict[int | str, dict[str, Any]] = {
    404: {"model": Error, "description": "No such model is served."},
    408: {"model": Error, "description": "The body did not arrive in time."},
    413: {"model": Error, "description": "The body is too large."},
    422: {"model": Error, "description": "The request is bad, and the error says how."},
    500: {"model": Error, "description": "The model failed."},
    503: {
        "model": Error,
        "description": "The server cannot take the request at present.",
        "headers": _RETRY,
    },
    504: {"model": Error, "description": "The request was not answered in time."},
}


def describe(
    routes: Sequence[BaseRoute], tasks: Mapping[str, Task[Any, Any, Any]], options: Options, *, keyed: bool
) -> dict[str, Any]:
    """Describe `routes`, a typed route for each model in `tasks`, and the generic one from which clients are made.

    A caller without the key is given no `tasks`, since names, tasks and examples reveal models and their data.
    """
    router = APIRouter(routes=list(routes))
    for name, task in tasks.items():
        for verb in ["predict", "stream"] if task.streams else ["predict"]:
            _declare(router, name, verb, [task], options)
    every = tasks if len(tasks) == len(options.models) else {}  # a model that is not loaded may have any task
    for verb in ["predict"] if every else ["predict", "stream"]:
        _declare(router, _ANY, verb, list(every.values()), options)
    for path, call in openai.ROUTES.items():
        _declare_openai(router, path, call, next(iter(tasks), "NAME"))
    about = {
        "title": "seqarena",
        "version": version("seqarena"),
        "description": _WITHHELD if keyed and not tasks else None,
    }
    document = get_openapi(**about, routes=router.routes, separate_input_output_schemas=False)  # type: ignore[arg-type]

    names = {"type": "string", "enum": list(every)} if every else {"type": "string"}
    for path, operations in document["paths"].items():
        (operation,) = operations.values()
        if _ANY in path:
            operation["parameters"] = [{"name": "name", "in": "path", "required": True, "schema": names}]
        if path in openai.ROUTES:
            del operation["responses"]["422"]  # FastAPI adds it, and these routes answer 400
        if keyed and path.startswith(GUARDED):
            error = OpenAIError if path in openai.ROUTES else Error
            refusal = {"application/json": {"schema": {"$ref": f"#/components/schemas/{error.__name__}"}}}
            operation["responses"]["401"] = {"description": "The API key is missing or wrong.", "content": refusal}
            operation["security"] = [{"key": []}]
            document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document


def _declare(router: APIRouter, name: str, verb: str, tasks: Sequence[Task[Any, Any, Any]], options: Options) -> None:
    most = 1 if verb == "stream" else options.max_instances
    body, reply = _models(tuple(dict.fromkeys(map(type, tasks))), verb, most, options.max_new_tokens)
    example = {"instances": [tasks[0].Request.example(tasks[0].spec) if tasks else "Some text."]}
    answer = {"model": reply, "description": "One prediction for each instance."}
    if verb == "stream":
        answer = {"content": {"text/event-stream": {"schema": Event.model_json_schema()}}}

    def operation(request: body) -> None:  # type: ignore[valid-type]
        """FastAPI reads the signature."""

    router.post(
        f"/v1/models/{name}:{verb}",
        operation_id=f"{verb}_v1_models__name__{verb}_post" if name == _ANY else f"{verb}_{name}",
        summary=f"{verb.title()} with {'any model' if name == _ANY else f'{name} ({tasks[0].name})'}",
        description=f"At most {options.max_body_mib:g} MiB, and {options.max_text_length:,} characters in an instance.",
        response_class=Response,
        responses={200: answer, **_ERRORS},
        openapi_extra={"requestBody": {"content": {"application/json": {"example": example}}}},
    )(operation)


def _declare_openai(router: APIRouter, path: str, call: type[openai.OpenAICall[Any]], name: str) -> None:
    body: Any = call.Request
    answer: dict[str, Any] = {"model": call.Response, "description": f"{call.summary}."}
    if "stream" in body.model_fields:
        about = "With `stream`, the data of each event is a chunk in the form of the whole reply, an error, or [DONE]."
        answer["content"] = {"text/event-stream": {"schema": {"type": "object", "description": about}}}
    errors = {400 if status == 422 else status: own | {"model": OpenAIError} for status, own in _ERRORS.items()}

    def operation(request: body) -> None:
        """FastAPI reads the signature."""

    example = {"model": name, body.input_key: call.example}
    router.post(
        path,
        operation_id=f"openai_{path.removeprefix('/v1/').replace('/', '_')}",
        summary=call.summary,
        description="As in OpenAI's protocol.",
        response_class=Response,
        responses={200: answer, **errors},
        openapi_extra={"requestBody": {"content": {"application/json": {"example": example}}}},
    )(operation)


@cache
def _models(tasks: tuple[type[Task[Any, Any, Any]], ...], verb: str, most: int, tokens: int) -> tuple[Any, Any]:
    """The models of a body of at `most` this many instances and of its reply, which fit any of `tasks`."""
    requests, title = (
        [_with_id(task.Request, "id" in task.layout.options) for task in tasks],
        "".join(task.name.title() for task in tasks) + verb.title(),
    )
    strings = [one.model_fields[one.shorthand].rebuild_annotation() for one in requests if one.shorthand]
    instance = _union([*strings, *requests] or [Any])
    parameters = _union([task.Parameters.limited(tokens) for task in tasks] or [dict])
    prediction = _union([_with_id(task.Response, "id" in task.layout.options) for task in tasks] or [dict])
    instances = Annotated[list[instance], Field(min_length=1, max_length=most)]  # type: ignore[valid-type]
    return (
        create_model(f"{title}Body", __base__=Settings, instances=instances, parameters=(parameters | None, None)),
        create_model(f"{title}Reply", model=str, version=int | None, predictions=list[prediction]),  # type: ignore[valid-type]
    )


@cache
def _with_id(model: Any, has_id: bool) -> Any:
    """The `model` of an instance or of a prediction, with the id that the Bundle carries from one to the other."""
    is_added = has_id and "id" not in model.model_fields
    field: Any = (
        str | int | None,
        Field(None, description="Your own id of the instance, which its prediction repeats."),
    )
    return create_model(model.__name__, __base__=model, __doc__=model.__doc__, id=field) if is_added else model


def _union(types: list[Any]) -> Any:
    return reduce(or_, types)

"""The bodies of OpenAI's routes. A parameter is honoured, or has a value that changes nothing, or is refused."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from seqarena.components.base.errors import InputError, suggest
from seqarena.components.base.phrases import NAME_LENGTH, shortened
from seqarena.components.base.settings import first_keys

_MOST_MESSAGES, _MOST_STOPS, _LONGEST_STOP = 2048, 16, 256


class ParameterError(InputError):
    """A bad request, with the `param` and `code` of OpenAI's errors."""

    def __init__(self, message: str, param: str | None, code: str = "invalid_value") -> None:
        super().__init__(message)
        self.param, self.code = param, code


def _list_neutral_values(schema: dict[str, Any], model: type["_Object"]) -> None:
    schema["properties"] |= {key: {"enum": [*values, None]} for key, values in model.neutral.items()}


class _Object(BaseModel):
    """A JSON object, in which null is the same as a missing key."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", strict=True, allow_inf_nan=False, json_schema_extra=_list_neutral_values
    )

    neutral: ClassVar[Mapping[str, list[Any]]] = {}
    """The parameters that are not honoured, each with the values at which it would have no effect."""

    @model_validator(mode="before")
    @classmethod
    def _without_neutral_values(cls, given: object) -> object:
        if not isinstance(given := first_keys(given), dict):
            return given
        stated = {key: value for key, value in given.items() if value is not None}
        for key, value in stated.items():
            if key in cls.neutral and not any(_is_same(value, one) for one in cls.neutral[key]):
                allowed = " or ".join(map(json.dumps, cls.neutral[key] or [None]))
                advice = f"Leave it out, or send {allowed}."
                raise PydanticCustomError("unsupported_parameter", "Unsupported", {"key": key, "advice": advice})
            if key not in cls.neutral and key not in cls.model_fields:
                advice = suggest(key, cls.model_fields)
                raise PydanticCustomError("unknown_parameter", "Unknown", {"key": key, "advice": advice})
        return {key: value for key, value in stated.items() if key not in cls.neutral}


def _is_same(value: object, other: object) -> bool:
    return value == other and isinstance(value, bool) == isinstance(other, bool)  # `logprobs: 0` asks for some


def _as_texts(given: object) -> object:
    if isinstance(given, list) and given and isinstance(given[0], int | list):
        raise ValueError("send text, since token ids depend on the model's tokenizer")
    if not isinstance(given, str | list):
        raise ValueError("it must be a string, or a list of strings")
    return [given] if isinstance(given, str) else given


def _as_parts(given: object) -> object:
    if not isinstance(given, str | list):
        raise ValueError("it must be a string, or a list of text parts")
    return [{"type": "text", "text": given}] if isinstance(given, str) else given


_ONE_OR_MORE = BeforeValidator(_as_texts, json_schema_input_type=str | list[str])
Texts: TypeAlias = Annotated[list[str], FailFast(), Field(min_length=1), _ONE_OR_MORE]
Stop: TypeAlias = Annotated[str, Field(min_length=1, max_length=_LONGEST_STOP)]


class OpenAIRequest(_Object):
    """What the bodies of all three routes have."""

    input_key: ClassVar[str]
    """The parameter that holds what the model reads."""

    model: str = Field(description="The name of a model that is served.")
    user: str | None = Field(None, description="A label, which is not kept.")

    @classmethod
    def parse(cls, document: object) -> Self:
        """Validate a decoded body, raising `ParameterError`."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise _explain(error) from None

    def lengths(self) -> list[int]:
        """The characters in each instance."""
        return list(map(len, getattr(self, self.input_key)))


class EmbeddingRequest(OpenAIRequest):
    input_key = "input"

    input: Texts
    encoding_format: Literal["float", "base64"] = "float"
    dimensions: int | None = Field(None, description="It can only be the size that the model's vectors have.")


class StreamOptions(_Object):
    neutral = {"include_obfuscation": [False]}

    include_usage: bool = False


class WritingRequest(OpenAIRequest):
    """What completions and chats share."""

    neutral = {"n": [1], "frequency_penalty": [0], "presence_penalty": [0], "logit_bias": [{}], "logprobs": [False]}

    max_tokens: int | None = Field(None, ge=1, description="By default, the model's own limit.")
    max_completion_tokens: int | None = Field(None, ge=1, description="Another name for max_tokens.")
    temperature: float | None = Field(None, ge=0, le=2, description="At 0, the text is that of `:predict`.")
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=1, description="Draw from this many of the likeliest tokens.")
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    stop: Annotated[list[Stop], FailFast(), Field(max_length=_MOST_STOPS), _ONE_OR_MORE] = []
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    def parameters(self, token_limit: int) -> dict[str, Any]:
        """These settings as the parameters of a task. With no setting of sampling, the model decodes as usual."""
        parameters: dict[str, Any] = {}
        for key in ("max_tokens", "max_completion_tokens"):
            if (tokens := getattr(self, key)) is None:
                continue
            if tokens > token_limit:
                raise ParameterError(f"'{key}' is {tokens:,}, and this server's limit is {token_limit:,}.", key)
            if parameters.setdefault("max_new_tokens", tokens) != tokens:
                raise ParameterError("'max_tokens' and 'max_completion_tokens' differ. Give one of them.", key)
        sampling = self.model_dump(include={"temperature", "top_p", "top_k", "seed"}, exclude_none=True)
        if not sampling or self.temperature == 0 or self.top_p == 0:
            return parameters
        if self.seed is not None:
            sampling["seed"] = self.seed % 2**64
        return {**parameters, **sampling, "do_sample": True}


class CompletionRequest(WritingRequest):
    input_key = "prompt"
    neutral = {**WritingRequest.neutral, "best_of": [1], "echo": [False], "suffix": [""]}

    prompt: Texts


class TextPart(_Object):
    type: Literal["text"]
    text: str

    @model_validator(mode="before")
    @classmethod
    def _is_text(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("type", "text") != "text":
            raise ValueError("only parts of the type 'text' can be read")
        return given


class OpenAIMessage(_Object):
    neutral = {
        **{key: [] for key in ("name", "refusal", "audio", "function_call", "tool_call_id")},
        **{key: [[]] for key in ("tool_calls", "annotations")},
    }

    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        list[TextPart], FailFast(), BeforeValidator(_as_parts, json_schema_input_type=str | list[TextPart])
    ]

    def plain(self) -> dict[str, str]:
        """The message as a task takes it."""
        role = "system" if self.role == "developer" else self.role
        return {"role": role, "content": "".join(part.text for part in self.content)}


class ChatRequest(WritingRequest):
    input_key = "messages"
    neutral = {
        **WritingRequest.neutral,
        "top_logprobs": [0],
        "response_format": [{"type": "text"}],
        "modalities": [["text"]],
        "store": [False],
        "service_tier": ["auto", "default"],
        "reasoning_effort": ["none"],
        "verbosity": ["medium"],
        "parallel_tool_calls": [True, False],
        **{key: [[]] for key in ("tools", "functions")},
        **{key: ["none", "auto"] for key in ("tool_choice", "function_call")},
        **{key: [] for key in ("audio", "prediction", "moderation", "web_search_options")},
        **{key: [] for key in ("prompt_cache_options", "prompt_cache_retention")},
    }

    messages: Annotated[list[OpenAIMessage], FailFast(), Field(min_length=1, max_length=_MOST_MESSAGES)]
    metadata: dict[str, Any] | None = Field(None, description="Labels, which are not kept.")
    safety_identifier: str | None = Field(None, description="A label, which is not kept.")
    prompt_cache_key: str | None = Field(None, description="A label, which is not kept.")

    def lengths(self) -> list[int]:
        return [sum(len(part.text) for message in self.messages for part in message.content)]


def _explain(error: ValidationError) -> ParameterError:
    problem = error.errors()[0]
    kind, context = problem["type"], problem.get("ctx", {})
    steps = [*problem["loc"], *([shortened(context["key"], NAME_LENGTH)] if "key" in context else [])]
    if steps[0] == "stop":  # a lone string was made a list, so its index would mislead
        steps = steps[:1]
    param = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")
    if "advice" in context:
        return ParameterError(f"{problem['msg']} parameter '{param}'. {context['advice']}", param, kind)
    if kind == "missing":
        return ParameterError(f"The parameter '{param}' is required.", param, "missing_required_parameter")
    reason = "it must be an object" if kind == "model_type" else problem["msg"].removeprefix("Value error, ")
    return ParameterError(f"Bad value for '{param}': {reason}.", param)

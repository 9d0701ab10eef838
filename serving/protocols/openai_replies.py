"""The replies of OpenAI's routes, and their errors."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from seqarena.components.decoding.generation import FinishReason, Generation
from seqarena.serving.monitoring.status import ModelStatus

_CODES = {
    401: "invalid_api_key",
    404: "model_not_found",
    405: "method_not_allowed",
    408: "timeout",
    413: "request_too_large",
    503: "service_unavailable",
    504: "timeout",
}


class BadRequest(HTTPException):
    def __init__(self, message: str, param: str | None, code: str | None) -> None:
        super().__init__(400, message)
        self.param, self.code = param, code


class ErrorDetail(BaseModel):
    message: str
    type: Literal["invalid_request_error", "server_error"]
    param: str | None
    code: str | None


class OpenAIError(BaseModel):
    error: ErrorDetail

    @classmethod
    def of(cls, refusal: HTTPException) -> Self:
        status = refusal.status_code
        param, code = "model" if status == 404 else None, _CODES.get(status)
        if isinstance(refusal, BadRequest):
            param, code = refusal.param, refusal.code
        kind: Literal["invalid_request_error", "server_error"]
        kind = "invalid_request_error" if status < 500 else "server_error"
        return cls(error=ErrorDetail(message=refusal.detail, type=kind, param=param, code=code))


class EmbeddingUsage(BaseModel):
    prompt_tokens: int
    total_tokens: int


class Usage(EmbeddingUsage):
    completion_tokens: int

    @classmethod
    def of(cls, generations: Sequence[Generation]) -> Self:
        read = sum(generation.prompt_tokens for generation in generations)
        written = sum(generation.completion_tokens for generation in generations)
        return cls(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)


class Choice(BaseModel):
    index: int
    finish_reason: FinishReason | None
    logprobs: None = None


class TextChoice(Choice):
    text: str


class AssistantMessage(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str
    refusal: None = None


class MessageChoice(Choice):
    message: AssistantMessage


class DeltaChoice(Choice):
    delta: dict[Literal["role", "content"], str]


class Completion(BaseModel):
    """A whole reply, or one event of a stream."""

    id: str
    object: Literal["text_completion", "chat.completion", "chat.completion.chunk"]
    created: int
    model: str
    version: int | None = Field(description="The version that answered.")
    choices: list[TextChoice | MessageChoice | DeltaChoice]
    usage: Usage | None


class Vector(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str = Field(description="In base64, little-endian 32-bit floats.")


class Vectors(BaseModel):
    object: Literal["list"] = "list"
    data: list[Vector]
    model: str
    version: int | None = Field(description="The version that answered.")
    usage: EmbeddingUsage


class ListedModel(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = Field(description="When its version began to answer, in seconds since 1970; 0 if it is not loaded.")
    owned_by: str = "seqarena"

    @classmethod
    def of(cls, status: ModelStatus) -> "ListedModel":
        return ListedModel(id=status.name, created=int(status.since or 0))


class ModelList(BaseModel):
    models: list[str]
    object: Literal["list"] = "list"
    data: list[ListedModel]


class DescribedModel(ListedModel, ModelStatus):
    """A model's status, with the keys that OpenAI's clients read."""

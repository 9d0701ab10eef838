"""OpenAI's routes for chat completions, completions and embeddings."""

import base64
import re
import time
import uuid
from abc import abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from starlette.exceptions import HTTPException

from seqarena.components.base.errors import ContextLengthError, InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.decoding.generation import Generation
from seqarena.serving.base.options import Options
from seqarena.serving.models.loaded_model import LoadedModel, Reply
from seqarena.serving.models.request import decode_json, in_parser_thread
from seqarena.serving.models.scheduler import Piece
from seqarena.serving.protocols import openai_replies as replies
from seqarena.serving.protocols import openai_requests as requests
from seqarena.serving.protocols.call import Call
from seqarena.serving.protocols.openai_requests import ParameterError

RequestT = TypeVar("RequestT", bound=requests.OpenAIRequest)
WritingT = TypeVar("WritingT", bound=requests.WritingRequest)

_TOO_LONG = "context_length_exceeded"
_NUMBER_BYTES = 20  # of JSON, for one number of a vector


class OpenAICall(Call, Generic[RequestT]):
    Request: type[RequestT]
    Response: ClassVar[type[replies.Completion | replies.Vectors]]
    summary: ClassVar[str]
    example: ClassVar[object]
    """A value for the request's `input_key`."""

    async def read(self, body: bytes) -> None:
        await super().read(body)
        # The decoded body is not kept while the request waits, since it can take many times the memory of its bytes.
        self.name, self.streams = await in_parser_thread(len(body), self._peek)

    def error_event(self, refusal: HTTPException, version: int | None) -> str:
        return _event(replies.OpenAIError.of(refusal).model_dump_json())

    def refusal(self, error: InputError) -> HTTPException:
        param, code = (error.param, error.code) if isinstance(error, ParameterError) else (None, None)
        return replies.BadRequest(str(error), param, code)

    def _peek(self) -> tuple[str, bool]:
        if not isinstance(document := decode_json(self.body), dict):
            raise InputError(f'The body must be an object: {{"model": ..., "{self.Request.input_key}": ...}}.')
        name = requests.OpenAIRequest.parse({"model": document.get("model")}).model
        return name, document.get("stream") is True and "stream" in self.Request.model_fields

    def _request(self) -> RequestT:
        """The body, checked against the server's limits."""
        asked = self.Request.parse(decode_json(self.body))
        key, lengths = asked.input_key, asked.lengths()
        if len(lengths) > (most := self.options.max_instances):
            raise ParameterError(f"'{key}' has {len(lengths):,} texts, and the limit is {most:,}.", key)
        if max(lengths) > (most := self.options.max_text_length):
            raise ParameterError(f"'{key}' has {max(lengths):,} characters, and the limit is {most:,}.", key, _TOO_LONG)
        return asked

    def _unsuited(self, bundle: Bundle, lack: str) -> ParameterError:
        route = "/v1/completions" if bundle.task.streams else f"/v1/models/{self.name}:predict"
        message = f"The task of '{self.name}' is {bundle.task.name}, which {lack}. Use {route}."
        return ParameterError(message, "model", "unsupported_model")

    @contextmanager
    def _blaming_the_input(self) -> Iterator[None]:
        """A task speaks of `instances`, which these routes do not have."""
        try:
            yield
        except InputError as error:
            message = re.sub(r"^instances\[0\]: ", "", str(error))
            code = _TOO_LONG if isinstance(error, ContextLengthError) else "invalid_value"
            raise ParameterError(message, self.Request.input_key, code) from None


class EmbeddingCall(OpenAICall[requests.EmbeddingRequest]):
    Request, Response = requests.EmbeddingRequest, replies.Vectors
    summary, example = "The vectors of texts", "Some text."

    async def reply(self, model: LoadedModel) -> Reply:
        asked, instances, tokens = await in_parser_thread(len(self.body), partial(self._parse, model.bundle))
        predictions = (await model.predict(instances, len(self.body))).predictions
        vectors = [model.bundle.task.Response.answer(prediction) for prediction in predictions]
        if asked.dimensions not in (None, size := len(vectors[0])):
            message = f"The vectors of '{self.name}' have {size:,} dimensions, and cannot be given another number."
            raise ParameterError(message, "dimensions")

        def encode() -> bytes:
            encoded = map(_in_base64, vectors) if asked.encoding_format == "base64" else vectors
            data = [replies.Vector(index=index, embedding=vector) for index, vector in enumerate(encoded)]
            usage = replies.EmbeddingUsage(prompt_tokens=tokens, total_tokens=tokens)
            whole = replies.Vectors(data=data, model=self.name, version=model.version, usage=usage)
            return whole.model_dump_json().encode()

        return Reply(predictions, await in_parser_thread(len(vectors) * size * _NUMBER_BYTES, encode))

    def _parse(self, bundle: Bundle) -> tuple[requests.EmbeddingRequest, list[Any], int]:
        if not bundle.task.embeds:
            raise self._unsuited(bundle, "gives no vectors")
        asked = self._request()
        with self._blaming_the_input():
            instances = bundle.parse(asked.input)
        return asked, instances, sum(map(bundle.model.count_tokens, instances))


class _Job(NamedTuple):
    instances: list[Any]
    generations: list[Generation]
    include_usage: bool


class WritingCall(OpenAICall[WritingT]):
    Response = replies.Completion
    id_prefix: ClassVar[str]
    whole_object: ClassVar[Literal["text_completion", "chat.completion"]]
    chunk_object: ClassVar[Literal["text_completion", "chat.completion.chunk"]]

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._id, self._created = f"{self.id_prefix}-{uuid.uuid4().hex}", int(time.time())

    @abstractmethod
    def _instances(self, asked: WritingT, bundle: Bundle) -> list[object]:
        """What the task is asked. Raises if it does not suit the route."""

    @abstractmethod
    def _choice(self, piece: Piece) -> Any:
        """The choice for one piece of a stream or, unless the call `streams`, for a whole text."""

    def _opening(self) -> list[Any]:
        """The choices that a stream begins with."""
        return []

    async def reply(self, model: LoadedModel) -> Reply:
        job = await in_parser_thread(len(self.body), partial(self._parse, model.bundle))
        async with aclosing(model.write(job.instances, job.generations)) as pieces:
            async for _ in pieces:
                pass
        choices = [self._choice(Piece(i, one.text, one.finish_reason)) for i, one in enumerate(job.generations)]
        whole = self._completion(model, choices, replies.Usage.of(job.generations))
        return Reply([{"text": generation.text} for generation in job.generations], whole.encode())

    async def events(self, model: LoadedModel) -> AsyncGenerator[str, None]:
        job = await in_parser_thread(len(self.body), partial(self._parse, model.bundle))
        self.instances = len(job.instances)

        async def events() -> AsyncGenerator[str, None]:
            if opening := self._opening():
                yield _event(self._completion(model, opening))
            async with aclosing(model.write(job.instances, job.generations)) as pieces:
                async for piece in pieces:
                    # As from OpenAI, the reason comes in an event of its own, where some clients look for no text.
                    if piece.text:
                        yield _event(self._completion(model, [self._choice(piece._replace(finish_reason=None))]))
                    if piece.finish_reason:
                        yield _event(self._completion(model, [self._choice(piece._replace(text=""))]))
            if job.include_usage:
                yield _event(self._completion(model, [], replies.Usage.of(job.generations)))
            yield _event("[DONE]")

        return events()

    def _parse(self, bundle: Bundle) -> _Job:
        asked, limit = self._request(), self.options.max_new_tokens
        unparsed, parameters = self._instances(asked, bundle), asked.parameters(limit)
        with self._blaming_the_input():
            instances = bundle.parse(unparsed, parameters, token_limit=limit)
            generations = [bundle.generation(instance) for instance in instances]
        for generation in generations:
            if (most := generation.most_prompt_tokens) is not None and (tokens := generation.prompt_tokens) > most:
                message = f"The prompt has {tokens:,} tokens, and the model's maximum context length is {most:,}."
                raise ParameterError(message, asked.input_key, _TOO_LONG)
            generation.stop = asked.stop
            generation.use_stable_sampling()
        return _Job(instances, generations, asked.stream_options.include_usage)

    def _completion(self, model: LoadedModel, choices: list[Any], usage: replies.Usage | None = None) -> str:
        return replies.Completion(
            id=self._id,
            object=self.chunk_object if self.streams else self.whole_object,
            created=self._created,
            model=self.name,
            version=model.version,
            choices=choices,
            usage=usage,
        ).model_dump_json(ensure_ascii=True)  # some clients split a stream at Unicode's line separators too


class CompletionCall(WritingCall[requests.CompletionRequest]):
    Request = requests.CompletionRequest
    summary, example = "The text that follows a prompt", "Once upon a time"
    id_prefix, whole_object, chunk_object = "cmpl", "text_completion", "text_completion"

    def _instances(self, asked: requests.CompletionRequest, bundle: Bundle) -> list[object]:
        if not bundle.task.streams:
            raise self._unsuited(bundle, "completes no prompts")
        return list(asked.prompt)

    def _choice(self, piece: Piece) -> replies.TextChoice:
        return replies.TextChoice(index=piece.choice, text=piece.text, finish_reason=piece.finish_reason)


class ChatCall(WritingCall[requests.ChatRequest]):
    Request = requests.ChatRequest
    summary, example = "The next turn of a conversation", [{"role": "user", "content": "Hello."}]
    id_prefix, whole_object, chunk_object = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def _instances(self, asked: requests.ChatRequest, bundle: Bundle) -> list[object]:
        if (instance := bundle.task.chat_instance([message.plain() for message in asked.messages])) is None:
            raise self._unsuited(bundle, "holds no conversations")
        return [instance]

    def _opening(self) -> list[Any]:
        return [replies.DeltaChoice(index=0, delta={"role": "assistant", "content": ""}, finish_reason=None)]

    def _choice(self, piece: Piece) -> replies.DeltaChoice | replies.MessageChoice:
        index, text, reason = piece
        if self.streams:
            return replies.DeltaChoice(index=index, delta={"content": text} if text else {}, finish_reason=reason)
        return replies.MessageChoice(index=index, message=replies.AssistantMessage(content=text), finish_reason=reason)


ROUTES: dict[str, type[OpenAICall[Any]]] = {
    "/v1/chat/completions": ChatCall,
    "/v1/completions": CompletionCall,
    "/v1/embeddings": EmbeddingCall,
}


def _event(data: str) -> str:
    return f"data: {data}\n\n"


def _in_base64(vector: list[float]) -> str:
    return base64.b64encode(np.array(vector, dtype="<f4").tobytes()).decode()

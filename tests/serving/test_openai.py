"""OpenAI's routes for completions and embeddings, and what all three share, through the official client."""

import asyncio
import json
import threading

import jsonschema
import openai
import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.runtime.store import open_store
from seqarena.serving.http.proxy import BODY, ModelIdMiddleware
from seqarena.serving.models import scheduler
from tests.registered import register
from tests.serving.harness import STORED, serving, wait_until

pytestmark = pytest.mark.anyio

NGRAM, LSTM, EMBEDDER, CLASSIFIER = "generate-ngram", "generate-lstm", "embed-imported", "classify-tfidf"
HELLO = [{"role": "user", "content": "Hello"}]


class Steps:
    """Put in front of a version's batch, it notes the size of each step, and takes only those that are allowed."""

    def __init__(self, served, allowed=0):
        batch, self.sizes, self._allowed = served._scheduler._batch, [], threading.Semaphore(allowed)
        self._step, batch.step = batch.step, self.step

    def allow(self, steps=10_000):
        self._allowed.release(steps)

    def step(self, generations):
        self.sizes.append(len(generations))
        assert not generations or self._allowed.acquire(timeout=60)
        return self._step(generations)


async def streamed(create, **body):
    return [chunk async for chunk in await create(stream=True, **body)]


def predicted(name, prompt, **parameters):
    return Bundle.load(STORED / name).predict([prompt], parameters)[0]["text"]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def server():
    async with serving(*(STORED / name for name in (NGRAM, LSTM, EMBEDDER, CLASSIFIER)), runtime="pytorch") as served:
        yield served


async def test_the_client_lists_and_retrieves_models(server):
    names = [NGRAM, LSTM, EMBEDDER, CLASSIFIER]
    assert [model.id async for model in server.openai.models.list()] == names
    assert (await server.client.get("/v1/models")).json()["models"] == names
    model = await server.openai.models.retrieve(LSTM)
    assert (model.id, model.object, model.task, model.created) == (LSTM, "model", "generate", int(model.since))
    with pytest.raises(openai.NotFoundError):
        await server.openai.models.retrieve("absent")


@pytest.mark.parametrize("name", [NGRAM, LSTM])
async def test_a_completion_is_the_prediction_whole_or_streamed(server, name):
    create, body = server.openai.completions.create, {"model": name, "prompt": "the", "max_tokens": 12}
    whole = await create(**body, temperature=0, seed=1, top_p=0.5)
    assert (whole.object, whole.model, whole.choices[0].finish_reason) == ("text_completion", name, "length")
    assert whole.choices[0].text == predicted(name, "the", max_new_tokens=12)
    assert (whole.usage.completion_tokens, whole.usage.total_tokens) == (12, 12 + whole.usage.prompt_tokens)

    *pieces, end, usage = await streamed(create, **body, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].text for chunk in pieces) == whole.choices[0].text
    assert {(chunk.id, chunk.usage, chunk.choices[0].finish_reason) for chunk in pieces} == {(end.id, None, None)}
    assert (end.choices[0].finish_reason, usage.choices, usage.usage) == ("length", [], whole.usage)


async def test_a_stream_ends_with_done_and_has_usage_only_if_asked(server):
    reply = await server.client.post("/v1/completions", json={"model": NGRAM, "prompt": "the", "stream": True})
    *events, done = [event.removeprefix("data: ") for event in reply.text.removesuffix("\n\n").split("\n\n")]
    assert (reply.headers["Content-Type"], done) == ("text/event-stream", "[DONE]")
    assert {json.loads(event)["usage"] for event in events} == {None}


async def test_each_of_several_prompts_gets_a_choice(server):
    prompts = ["the", "", "a dog sat"]
    reply = await server.openai.completions.create(model=NGRAM, prompt=prompts, max_tokens=5)
    assert [(one.index, one.text) for one in reply.choices] == [
        (index, predicted(NGRAM, prompt, max_new_tokens=5)) for index, prompt in enumerate(prompts)
    ]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (12, 15)


async def test_a_stop_string_ends_the_text_and_its_tokens(server):
    create, body = server.openai.completions.create, {"model": NGRAM, "prompt": "the", "max_tokens": 40, "seed": 1}
    text = (await create(**body)).choices[0].text
    before = text[: text.index(stop := text[20:24])]
    for given in (stop, ["never", stop]):
        whole, chunks = await create(**body, stop=given), await streamed(create, **body, stop=given)
        assert (whole.choices[0].text, whole.choices[0].finish_reason) == (before, "stop")
        assert whole.usage.completion_tokens == len((before + stop).encode())
        assert "".join(chunk.choices[0].text for chunk in chunks) == before


async def test_concurrent_requests_share_steps_and_keep_their_own_settings():
    settings = [{}, {"seed": 1}, {"seed": -1}, {"seed": 1, "temperature": 2}, {"seed": 1, "top_p": 0.3}]
    async with serving(STORED / LSTM) as server:

        async def text(index):
            body = {"model": LSTM, "prompt": "the " * index, "max_tokens": 10 + index, **settings[index]}
            if index % 2:
                return "".join(one.choices[0].text for one in await streamed(server.openai.completions.create, **body))
            return (await server.openai.completions.create(**body)).choices[0].text

        alone = [await text(index) for index in range(5)]
        steps, own = Steps(server.endpoint.champion, allowed=3), server.endpoint.champion._scheduler
        tasks = [asyncio.create_task(text(0))]
        await wait_until(lambda: sum(steps.sizes) == 4)
        tasks += [asyncio.create_task(text(index)) for index in range(1, 5)]
        await wait_until(lambda: len(own._waiting) == 4)
        steps.allow()
        assert await asyncio.gather(*tasks) == alone
        assert (len(set(alone)), max(steps.sizes)) == (5, 5)
        await server.endpoint.run_periodic_tasks()
        assert await server.total("generated_tokens_total") == 2 * sum(range(10, 15))
        assert await server.total("requests_total", model=LSTM, status=200) == 10


async def test_generations_wait_for_room_in_the_cache(monkeypatch):
    monkeypatch.setattr(scheduler, "MAX_POSITIONS", 12)
    async with serving(STORED / LSTM) as server:
        steps = Steps(server.endpoint.champion, allowed=10_000)
        for tokens, most in [(20, 1), (5, 2)]:
            reply = await server.openai.completions.create(model=LSTM, prompt=[""] * 3, max_tokens=tokens)
            assert (reply.usage.completion_tokens, max(steps.sizes)) == (3 * tokens, most)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_leaves_stops_its_generation_and_no_other(stream):
    async with serving(STORED / NGRAM) as server:
        steps, create = Steps(server.endpoint.champion), server.openai.completions.create
        leaving = asyncio.create_task(create(model=NGRAM, prompt="the", max_tokens=1000, stream=stream))
        await wait_until(lambda: steps.sizes)
        staying = asyncio.create_task(create(model=NGRAM, prompt="the", max_tokens=3))
        await wait_until(lambda: server.endpoint.champion._scheduler._waiting)
        leaving.cancel()
        await wait_until(lambda: server.endpoint.queued == 1)
        steps.allow()
        assert (await staying).usage.completion_tokens == 3
        await wait_until(lambda: steps.sizes[-1] == 0)
        assert (steps.sizes, await server.total("requests_total", status=499)) == ([1, 1, 1, 1, 0], 1)


async def test_a_stream_finishes_on_its_version_and_a_canary_answers_whole_requests(arena):
    for stored in (NGRAM, LSTM):
        register(arena, "writer", STORED / stored)
    async with serving(workspace=arena, all=True, canary=1.0, max_latency_ms=60_000) as server:
        create, body = server.openai.completions.create, {"model": "writer", "prompt": "the", "max_tokens": 8}
        await create(**body)
        endpoint = server.replica.endpoints.loaded["writer"]
        open_store(arena).set_registered_model_alias("writer", "challenger", "2")
        await server.poll()
        await wait_until(lambda: endpoint.rollout)
        whole = await create(**body)
        assert (whole.version, whole.choices[0].text) == (2, predicted(LSTM, "the", max_new_tokens=8))

        steps = Steps(endpoint.champion, allowed=2)
        stream = asyncio.create_task(streamed(create, **body))
        await wait_until(lambda: sum(steps.sizes) == 3)
        open_store(arena).set_registered_model_alias("writer", "champion", "2")
        await server.poll()
        await wait_until(lambda: endpoint.champion.version == 2)
        assert {chunk.version for chunk in await streamed(create, **body)} == {2}
        steps.allow()
        assert {chunk.version for chunk in await stream} == {1}
        assert "".join(chunk.choices[0].text for chunk in await stream) == predicted(NGRAM, "the", max_new_tokens=8)


async def test_embeddings_are_the_predicted_vectors_in_either_encoding(server):
    texts, create = ["the cat sat", "who ran"], server.openai.embeddings.create
    expected = [one["vector"] for one in (await server.ask(*texts, name=EMBEDDER)).json()["predictions"]]
    for more in ({}, {"encoding_format": "float"}, {"dimensions": len(expected[0])}):
        reply = await create(model=EMBEDDER, input=texts, **more)
        assert [(one.index, one.embedding) for one in reply.data] == list(enumerate(expected))
        assert (reply.usage.prompt_tokens, reply.usage.total_tokens) == (9, 9)
    (one,) = (await create(model=EMBEDDER, input=texts[0], encoding_format="base64")).data
    assert isinstance(one.embedding, str)


async def test_parameters_that_change_nothing_are_accepted(server):
    neutral = {"n": 1, "frequency_penalty": 0.0, "logit_bias": {}, "logprobs": None, "echo": False, "stop": None}
    reply = await server.openai.completions.create(model=NGRAM, prompt="the", user="ann", max_tokens=None, **neutral)
    assert reply.choices[0].text == predicted(NGRAM, "the")


COMPLETE, CHAT = {"model": LSTM, "prompt": "the"}, {"model": LSTM, "messages": HELLO}
EMBED = {"model": EMBEDDER, "input": "the"}
PICTURE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "cat.png"}}]}


@pytest.mark.parametrize(
    ("route", "body", "param", "code"),
    [
        *(
            ("completions", {**COMPLETE, key: value}, key, "unsupported_parameter")
            for key, value in {"n": 2, "presence_penalty": 0.5, "logprobs": 0, "echo": True, "suffix": "x"}.items()
        ),
        *(
            ("completions", {**COMPLETE, key: value}, key, "invalid_value")
            for key, value in [
                *[("temperature", 2.5), ("top_p", "1"), ("max_tokens", 0), ("max_tokens", 1025), ("seed", 1.5)],
                *[("stop", ""), ("stop", ["x"] * 17), ("stream", "yes"), ("prompt", [1, 2]), ("prompt", [])],
                *[("model", 7), ("stream_options", True)],
            ]
        ),
        ("completions", {**COMPLETE, "max_tokens": 1, "max_completion_tokens": 2}, "max_completion_tokens", None),
        ("completions", {**COMPLETE, "temprature": 1}, "temprature", "unknown_parameter"),
        ("completions", {"model": LSTM}, "prompt", "missing_required_parameter"),
        ("completions", {"prompt": "the"}, "model", "missing_required_parameter"),
        ("completions", {**COMPLETE, "prompt": "the " * 5000}, "prompt", "context_length_exceeded"),
        ("completions", {**COMPLETE, "prompt": "the " * 5000, "stream": True}, "prompt", "context_length_exceeded"),
        ("completions", {**COMPLETE, "model": CLASSIFIER}, "model", "unsupported_model"),
        ("completions", ["the"], None, None),
        ("chat/completions", {**CHAT, "model": EMBEDDER}, "model", "unsupported_model"),
        ("chat/completions", {**CHAT, "tools": [{"type": "function"}]}, "tools", "unsupported_parameter"),
        ("chat/completions", {**CHAT, "response_format": {"type": "json_object"}}, "response_format", None),
        ("chat/completions", {**CHAT, "messages": []}, "messages", "invalid_value"),
        ("chat/completions", {**CHAT, "messages": ["Hello"]}, "messages[0]", "invalid_value"),
        ("chat/completions", {**CHAT, "messages": [{"role": "tool", "content": "1"}]}, "messages[0].role", None),
        ("chat/completions", {**CHAT, "messages": [{"role": "user"}]}, "messages[0].content", None),
        ("chat/completions", {**CHAT, "messages": [*HELLO, PICTURE]}, "messages[1].content[0]", "invalid_value"),
        ("embeddings", {**EMBED, "model": LSTM}, "model", "unsupported_model"),
        ("embeddings", {**EMBED, "dimensions": 3}, "dimensions", "invalid_value"),
        ("embeddings", {**EMBED, "input": [[1, 2]]}, "input", "invalid_value"),
        ("embeddings", {**EMBED, "input": ["a", None]}, "input[1]", "invalid_value"),
        ("embeddings", {**EMBED, "input": ["a"] * 1025}, "input", "invalid_value"),
        ("embeddings", {**EMBED, "stream": True}, "stream", "unknown_parameter"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_request_gets_400_with_its_parameter(server, route, body, param, code):
    reply = await server.client.post(f"/v1/{route}", json=body)
    error = reply.json()["error"]
    assert (reply.status_code, error["type"], error["param"]) == (400, "invalid_request_error", param), error
    assert error["code"] == code or code is None


async def test_keys_and_limits_apply_with_errors_that_the_client_reads():
    async def refusal(client=None, **more):
        with pytest.raises(openai.APIStatusError) as raised:
            await (client or server.openai).completions.create(**{"model": NGRAM, "prompt": "the", **more})
        return raised.value.status_code, raised.value.code

    limits = {"max_body_mib": 0.01, "max_text_length": 100, "max_new_tokens": 5, "max_queue": 1}
    async with serving(STORED / NGRAM, key="secret", **limits) as server:
        assert await refusal(server.openai.with_options(api_key="wrong")) == (401, "invalid_api_key")
        assert await refusal(model="absent") == (404, "model_not_found")
        assert await refusal(prompt="a" * 20_000) == (413, "request_too_large")
        assert await refusal(prompt="a" * 101) == (400, "context_length_exceeded")
        assert await refusal(max_tokens=6) == (400, "invalid_value")
        steps = Steps(server.endpoint.champion)
        held = asyncio.create_task(server.openai.completions.create(model=NGRAM, prompt="the"))
        await wait_until(lambda: steps.sizes)
        assert await refusal() == (503, "service_unavailable")
        steps.allow()
        assert (await held).usage.completion_tokens == 5

        server.client.headers["Authorization"] = "Bearer secret"
        for reply in (
            await server.client.get("/v1/embeddings"),
            await server.client.post("/v1/embeddings", content="{"),
        ):
            assert reply.json()["error"]["type"] == "invalid_request_error"
        assert (await server.total("requests_total", status=400), await server.total("requests_total")) == (2, 4)


async def test_a_timeout_gets_504_or_ends_the_stream_with_an_error():
    async with serving(STORED / NGRAM, request_timeout_s=0.5) as server:
        steps, create = Steps(server.endpoint.champion), server.openai.completions.create
        for attempt in (create(model=NGRAM, prompt="the"), streamed(create, model=NGRAM, prompt="the")):
            with pytest.raises(openai.APIError, match=r"not answered in 0\.5 s") as raised:
                await attempt
            assert (raised.value.type, raised.value.code) == ("server_error", "timeout")
        steps.allow()
        assert await server.total("requests_total", status=504) == 2


async def test_real_requests_and_replies_fit_the_openapi_document(server):
    document = (await server.client.get("/openapi.json")).json()
    for route, body in [("completions", {**COMPLETE, "n": 1, "stop": "x"}), ("embeddings", EMBED), ("embeddings", {})]:
        reply, described = (
            await server.client.post(f"/v1/{route}", json=body),
            document["paths"][f"/v1/{route}"]["post"],
        )
        parts = [(reply.json(), described["responses"][str(reply.status_code)]), (body, described["requestBody"])]
        for value, part in parts[: 1 + bool(body)]:
            schema = part["content"]["application/json"]["schema"]
            jsonschema.validate(value, {**schema, "components": document["components"]})


async def test_the_proxy_routes_by_the_model_that_a_body_names():
    async def note(scope, *_):
        ids.append(dict(scope["headers"]).get(b"serve_multiplexed_model_id"))

    ids, middleware = [], ModelIdMiddleware(note)
    for more in ({BODY: b'{"model": "writer"}'}, {BODY: b'{"model": 7}'}, {BODY: b"[]"}, {BODY: b"{"}, {}):
        await middleware({"method": "POST", "path": "/v1/completions", "headers": [], **more}, None, None)
    assert ids == [b"writer", None, None, None, None]

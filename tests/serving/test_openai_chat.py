"""Chats with models of the task `respond`, through OpenAI's official client."""

import asyncio

import openai
import pytest
import transformers

from seqarena.components.core.bundle import Bundle
from tests.components.tasks.respond.toys import PAIRS, chat, fitted, prepared_pairs, write_chat_model
from tests.serving.harness import serving, wait_until
from tests.serving.test_openai import Steps, streamed

pytestmark = pytest.mark.anyio

CONVERSATIONS = [chat("the cat"), chat("a dog", "sat.", "on what", system="be brief"), chat("who ran " * 4)]


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Bundles of a language model, an encoder-decoder and the baseline, and the first two as they were published."""
    folder, parts = tmp_path_factory.mktemp("chat"), prepared_pairs()
    for kind in ("llama", "t5"):
        (source := folder / f"{kind}-source").mkdir()
        fitted(parts, "untuned", model=str(write_chat_model(source, kind))).bundle.save(folder / kind)
    fitted(parts, "nearest").bundle.save(folder / "nearest")
    return folder


@pytest.fixture(scope="module")
async def server(folder):
    async with serving(*(folder / name for name in ("llama", "t5", "nearest"))) as served:
        yield served


def joined(chunks):
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


async def said(server, stream=False, **body):
    create = server.openai.chat.completions.create
    return joined(await streamed(create, **body)) if stream else (await create(**body)).choices[0].message.content


@pytest.mark.parametrize("name", ["llama", "t5", "nearest"])
async def test_a_chat_is_the_prediction_whole_or_streamed(server, folder, name):
    create, body = server.openai.chat.completions.create, {"model": name, "messages": CONVERSATIONS[1], "max_tokens": 4}
    (expected,) = Bundle.load(folder / name).predict([{"messages": CONVERSATIONS[1]}], {"max_new_tokens": 4})
    whole = await create(**body)
    (choice,) = whole.choices
    assert (whole.object, choice.message.role, choice.message.content) == (
        "chat.completion",
        "assistant",
        expected["text"],
    )
    assert (choice.finish_reason, whole.usage.completion_tokens) == ("length", 4)

    first, *pieces, end, usage = await streamed(create, **body, stream_options={"include_usage": True})
    assert (first.object, first.choices[0].delta.role) == ("chat.completion.chunk", "assistant")
    assert (joined(pieces), end.choices[0].finish_reason, usage.usage) == (expected["text"], "length", whole.usage)


async def test_text_and_usage_are_those_of_transformers(server, folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder / "llama-source")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder / "llama-source")
    for messages in CONVERSATIONS:
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        written = model.generate(**inputs, max_new_tokens=12)[0, (read := inputs["input_ids"].shape[1]) :]
        reply = await server.openai.chat.completions.create(model="llama", messages=messages, max_completion_tokens=12)
        assert reply.choices[0].message.content == tokenizer.decode(written, skip_special_tokens=True) != ""
        assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (read, len(written))


async def test_a_whole_answer_and_a_stop_string_both_finish_with_stop(server):
    prompt, response = prepared_pairs().train.loc[5, ["text", "target"]]
    for stop, expected in [(None, response), (" the", response.partition(" the")[0])]:
        reply = await server.openai.chat.completions.create(model="nearest", messages=chat(prompt), stop=stop)
        assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == (expected, "stop")


async def test_the_clients_own_messages_parts_and_a_completion_are_read_as_plain_turns(server):
    body = {"model": "llama", "max_tokens": 6}
    answer = (await server.openai.chat.completions.create(**body, messages=chat("a dog"))).choices[0].message
    assert (await server.openai.completions.create(**body, prompt="a dog")).choices[0].text == answer.content
    parts = [{"type": "text", "text": text} for text in ("on ", "what")]
    messages = [{"role": "developer", "content": "be brief"}, *chat("a dog"), answer, *chat(parts)]
    plain = chat("a dog", answer.content, "on what", system="be brief")
    assert await said(server, **body, messages=messages) == await said(server, **body, messages=plain)


@pytest.mark.parametrize("name", ["llama", "t5"])
async def test_concurrent_chats_share_one_cache_and_say_what_they_say_alone(folder, name):
    bodies = [
        {"model": name, "messages": messages, "max_tokens": 8, "stream": bool(more), **more}
        for messages in CONVERSATIONS
        for more in ({}, {"seed": 1, "temperature": 2})
    ]
    async with serving(folder / name) as server:
        alone = [await said(server, **body) for body in bodies]
        scheduler = server.endpoint.champion._scheduler
        await wait_until(lambda: scheduler._worker is None)
        steps = Steps(server.endpoint.champion)
        chats = asyncio.gather(*(said(server, **body) for body in bodies))
        await wait_until(lambda: steps.sizes and steps.sizes[0] + len(scheduler._waiting) == len(bodies))
        steps.allow(5)
        await wait_until(lambda: len(steps.sizes) == 6)
        assert [len(group.drafts) for group in scheduler._batch._batch._groups] == [len(bodies)]
        steps.allow()
        assert await chats == alone
        assert alone[0] != alone[1]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("name", "messages", "code"),
    [
        ("llama", chat("the cat " * 30), "context_length_exceeded"),
        ("t5", chat("the cat " * 1000), "context_length_exceeded"),
        ("llama", chat(*PAIRS[0]), "invalid_value"),
    ],
    ids=["long for llama", "long for t5", "ends with the assistant"],
)
async def test_a_conversation_that_cannot_be_answered_gets_400(server, name, messages, code, stream):
    with pytest.raises(openai.BadRequestError) as raised:
        await said(server, stream, model=name, messages=messages)
    assert (raised.value.code, raised.value.param) == (code, "messages")
    assert "instances" not in raised.value.message

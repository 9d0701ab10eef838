"""OpenAI's official client against `seqarena serve`: the same answers as Transformers, and the gain from batching.

    python benchmarks/serving_chat.py [--tokens 64] [--rounds 3] [--workspace FOLDER]

It imports SmolLM2-135M-Instruct and MiniLM, and serves both on loopback with PyTorch as the runtime, since an export of
MiniLM would take the cores. A rate is the completion tokens of a round of streamed chats over its wall time, which
includes reading the prompts. The client shares the machine with the server.
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from command import print_header, print_row
from openai import AsyncOpenAI
from serving_load import SEQARENA, started

import seqarena
from seqarena.runtime.environment import apply_defaults

CHAT_MODEL, EMBEDDER = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
TOPICS = [
    *("tides", "vaccines", "volcanoes", "inflation", "photosynthesis", "black holes", "the printing press", "glaciers"),
    *("a steam engine", "the water cycle", "how bees make honey", "why the sky is blue", "the rules of chess"),
    *("how a computer stores numbers", "the fall of the Roman Empire", "what makes bread rise in the oven"),
]
PROMPTS = [f"Explain {topic} in three long paragraphs." for topic in TOPICS]
CONVERSATIONS: list[Any] = [
    [{"role": "user", "content": "What is the capital of France?"}],
    [{"role": "system", "content": "You are a poet."}, {"role": "user", "content": "Describe a café at night."}],
    [
        {"role": "user", "content": "My name is Ada."},
        {"role": "assistant", "content": "Hello, Ada."},
        {"role": "user", "content": "What is my name?"},
    ],
]
COMPARED_TOKENS = 24


class Chat(NamedTuple):
    text: str
    tokens: int
    first_token_seconds: float


def reference_answers() -> list[str]:
    """The greedy answers of Transformers' `generate`."""
    import transformers

    model: Any = transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype="float32")
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(CHAT_MODEL)
    answers = []
    for messages in CONVERSATIONS:
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=COMPARED_TOKENS, do_sample=False)
        answers.append(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))
    return answers


async def streamed(client: AsyncOpenAI, messages: Any, most: int) -> Chat:
    began, first, text, tokens = time.perf_counter(), 0.0, "", 0
    async for chunk in await client.chat.completions.create(
        model="chat", messages=messages, max_tokens=most, stream=True, stream_options={"include_usage": True}
    ):
        if chunk.usage:
            tokens = chunk.usage.completion_tokens
        elif piece := chunk.choices[0].delta.content:
            first, text = first or time.perf_counter() - began, text + piece
    return Chat(text, tokens, first)


async def at_once(client: AsyncOpenAI, prompts: Sequence[str], most: int) -> tuple[list[Chat], float]:
    """The chats, and their tokens a second."""
    began = time.perf_counter()
    chats = await asyncio.gather(*(streamed(client, [{"role": "user", "content": one}], most) for one in prompts))
    return chats, sum(chat.tokens for chat in chats) / (time.perf_counter() - began)


async def check(client: AsyncOpenAI, expected: dict[str, list[str]], vectors: list[list[float]]) -> dict[str, bool]:
    """Whether each claim about the answers holds."""
    create = client.chat.completions.create
    replies = [await create(model="chat", messages=one, max_tokens=COMPARED_TOKENS) for one in CONVERSATIONS]
    answers = [reply.choices[0].message.content for reply in replies]
    streams = await asyncio.gather(*(streamed(client, one, COMPARED_TOKENS) for one in CONVERSATIONS))
    embedded = [one.embedding for one in (await client.embeddings.create(model="embedder", input=PROMPTS)).data]
    print(f"The first answer: {answers[0]!r}")
    return {
        "The client lists both models": [model.id async for model in client.models.list()] == ["chat", "embedder"],
        **{f"Greedy answers equal those of {name}": answers == texts for name, texts in expected.items()},
        "Concurrent streams equal the whole answers": [chat.text for chat in streams] == answers,
        "Vectors equal those of `predict`, within 1e-5": np.allclose(embedded, vectors, atol=1e-5),
    }


async def measure(client: AsyncOpenAI, most: int, rounds: int) -> None:
    alone, together = [], []
    for turn in range(rounds):  # in turns, so that a change in the machine's load falls on both
        alone.append(await at_once(client, [PROMPTS[turn % len(PROMPTS)]], most))
        together.append(await at_once(client, PROMPTS, most))
    print_header("Concurrent chats", "Tokens a second", "Range", "Times one chat's", "First token, median ms")
    for results in (alone, together):
        rates = [rate for _, rate in results]
        gain = median(rates) / median(rate for _, rate in alone)
        first = 1000 * median(chat.first_token_seconds for chats, _ in results for chat in chats)
        spread = f"{min(rates):.1f} to {max(rates):.1f}"
        print_row(len(results[0][0]), f"{median(rates):.1f}", spread, f"{gain:.1f}", f"{first:.0f}")
    same = sum(chats[0].text == together[turn][0][turn % len(PROMPTS)].text for turn, (chats, _) in enumerate(alone))
    print(f"{same} of the {rounds} lone answers are the same among {len(PROMPTS)} chats.")


async def run(workspace: Path, most: int, rounds: int) -> None:
    for name, model, task in [("chat", CHAT_MODEL, "respond"), ("embedder", EMBEDDER, "embed")]:
        try:
            seqarena.load(name, workspace=workspace)
        except seqarena.InputError:
            seqarena.import_model(model, task=task, name=name, workspace=workspace, quiet=True)
    flags = ["--runtime=pytorch", "--request-timeout=10m", f"--workspace={workspace}"]
    with started(*SEQARENA, "serve", "chat", "embedder", *flags) as server:
        instances = [{"messages": messages} for messages in CONVERSATIONS]
        parameters = {"max_new_tokens": COMPARED_TOKENS}
        predicted = seqarena.load("chat", workspace=workspace).predict(instances, parameters=parameters)
        expected = {"`predict`": [one["text"] for one in predicted], "Transformers' `generate`": reference_answers()}
        vectors = [one["vector"] for one in seqarena.load("embedder", workspace=workspace).predict(PROMPTS)]
        server.wait_for("/v1/models")
        async with AsyncOpenAI(base_url=f"{server.url}/v1", api_key="unused", max_retries=0) as client:
            claims = await check(client, expected, vectors)  # which also warms the server up
            for claim, holds in claims.items():
                print(f"{claim}: {'yes' if holds else 'NO'}", flush=True)
            await measure(client, most, rounds)
    if not all(claims.values()):
        raise SystemExit("The server's answers are not the expected ones.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tokens", type=int, default=64, help="the most that each timed chat writes")
    parser.add_argument("--rounds", type=int, default=3, help="of one chat and of sixteen; the median is given")
    parser.add_argument("--workspace", type=Path, help="keeps the imported models between runs")
    given = parser.parse_args()
    apply_defaults()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(run(given.workspace or Path(scratch), given.tokens, given.rounds))


if __name__ == "__main__":
    main()

"""Requests that are large, slow or abandoned, and what they may cost the others."""

import asyncio
import json
import threading

import pytest
from torch.nn.modules.module import register_module_forward_hook

from seqarena.components.core.bundle import Bundle
from seqarena.serving.models import batching
from tests.serving.harness import STORED, GatedModel, serving, wait_until

pytestmark = pytest.mark.anyio

CLASSIFIER = STORED / "classify-tfidf"


def upload(server, *pieces, then=None):
    """A request whose body stalls after `pieces`, until the future `then` gives the rest."""

    async def body():
        for piece in pieces:
            yield piece
        sent.set()
        yield await (then or asyncio.Future())

    sent = asyncio.Event()
    task = asyncio.create_task(server.client.post(f"/v1/models/{server.name}:predict", content=body()))
    task.sent = sent
    return task


async def test_a_body_that_stalls_gets_408_and_a_model_that_stalls_504():
    async with serving(CLASSIFIER, request_timeout_s=0.05) as server:
        late = await upload(server, b'{"inst')
        assert (late.status_code, late.json()) == (408, {"error": "The body did not arrive in 0.05 s."})
        model = GatedModel(server.endpoint.champion, shut=True)
        assert (await server.ask("fine")).status_code == 504
        model.gate.set()
        assert [await server.total("requests_total", status=status) for status in (200, 408, 504)] == [0, 1, 1]


async def test_stalled_uploads_hold_no_place_in_the_queue_and_end_when_the_server_drains():
    async with serving(CLASSIFIER, max_queue=2) as server:
        stalled = [upload(server, b'{"inst') for _ in range(5)]
        await asyncio.gather(*(one.sent.wait() for one in stalled))
        assert (await server.ask("fine")).status_code == 200
        assert await server.total("queued_requests") == 0
        await server.coordinator.drain()
        assert [reply.status_code for reply in await asyncio.gather(*stalled)] == [503] * 5
        assert await server.coordinator.drain() == 0


async def test_large_bodies_are_refused_while_too_many_are_held_and_small_ones_never_are():
    large = b'{"instances": ["fine"]}'.ljust(2**20)
    async with serving(CLASSIFIER, max_body_mib=1) as server:
        route, rest = f"/v1/models/{server.name}:predict", asyncio.Future()
        stalled = [upload(server, large[:-1], then=rest) for _ in range(16)]
        await asyncio.gather(*(one.sent.wait() for one in stalled))
        assert (await server.client.post(route, content=large)).status_code == 503
        assert (await server.ask("fine")).status_code == 200
        rest.set_result(b" ")
        assert [reply.status_code for reply in await asyncio.gather(*stalled)] == [200] * 16
        assert (await server.client.post(route, content=large)).status_code == 200


async def test_a_small_request_passes_large_ones_which_give_what_they_would_whole():
    texts = [f"story {number} was {'superb' if number % 3 else 'awful'}" for number in range(100)]
    async with serving(CLASSIFIER) as server:
        whole = server.endpoint.champion.bundle.predict(texts)
        model = GatedModel(server.endpoint.champion, shut=True)
        large = [asyncio.create_task(server.ask(*texts)) for _ in range(3)]
        await wait_until(lambda: model.batches)
        small, parsed_after_it = (asyncio.create_task(server.ask(instance)) for instance in ("small", 42))
        await parsed_after_it
        model.gate.set()
        assert (await small).status_code == 200
        assert [(await one).json()["predictions"] for one in large] == [json.loads(json.dumps(whole))] * 3
    assert model.batches[:2] == [texts[:1], ["small"]]


@pytest.mark.parametrize("name", ["classify-cnn", "generate-hf-gpt2"])
async def test_a_network_answers_small_requests_in_the_middle_of_one_long_text(name):
    def hold_the_first_pass(*_):
        if not inside.is_set():
            inside.set()
            assert gate.wait(60)

    inside, gate, long = threading.Event(), threading.Event(), "the story " * 7000
    async with serving(STORED / name, runtime="pytorch", max_new_tokens=4) as server:
        expected = [(await server.ask(text)).json() for text in (long, "the")]
        with register_module_forward_hook(hold_the_first_pass):
            large = asyncio.create_task(server.ask(long))
            await wait_until(inside.is_set)
            small = await server.ask("the")
            gate.set()
            assert [(await large).json(), small.json()] == expected


async def test_a_large_request_ends_with_the_slice_in_which_its_client_left():
    async with serving(CLASSIFIER) as server:
        model = GatedModel(server.endpoint.champion, shut=True)
        large = asyncio.create_task(server.ask(*["large"] * 100))
        await wait_until(lambda: model.batches)
        large.cancel()
        await wait_until(lambda: not server.endpoint.queued)
        model.gate.set()
        assert (await server.ask("small")).status_code == 200
    assert model.batches == [["large"], ["small"]]


@pytest.mark.parametrize("name", ["generate-ngram", "translate-gru", "classify-cnn"])
async def test_a_model_stops_in_the_middle_of_a_prediction_whose_client_has_left(name):
    class Noting(GatedModel):
        def predict(self, instances):
            outputs = super().predict(instances)
            finished.extend(instance.text for instance in instances)
            return outputs

    async with serving(STORED / name, runtime="pytorch") as server:
        model, finished = Noting(server.endpoint.champion, shut=True), []
        leaving = asyncio.create_task(server.ask("the left"))
        await wait_until(lambda: model.batches)
        leaving.cancel()
        await wait_until(lambda: not server.endpoint.queued)
        model.gate.set()
        assert (await server.ask("the next")).status_code == 200
    assert finished == ["the next"]


async def test_a_reply_past_the_limit_is_refused_with_it(monkeypatch):
    monkeypatch.setattr(batching, "MAX_REPLY_MIB", 0.001)
    async with serving(CLASSIFIER) as server:
        refusal = await server.ask(*["fine"] * 1000)
    assert (refusal.status_code, "over the limit of 0.001 MiB" in refusal.json()["error"]) == (422, True)


@pytest.mark.parametrize("verb", ["predict", "stream"])
async def test_no_instance_is_parsed_on_the_event_loop(verb):
    class Noting(Bundle):
        def parse(self, *arguments, **options):
            threads.add(threading.current_thread())
            return super().parse(*arguments, **options)

    async with serving(STORED / "generate-ngram") as server:
        batcher, threads = server.endpoint.champion.batcher, set()
        batcher.bundle = Noting(**vars(batcher.bundle))
        assert (await server.ask("the", verb=verb, parameters={"max_new_tokens": 2})).status_code == 200
    assert threads
    assert threading.current_thread() not in threads

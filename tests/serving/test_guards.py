import asyncio
import logging

import pytest

from seqarena.runtime.workspace import BUNDLE
from tests.serving.harness import FLAKY, STORED, GatedModel, serving, wait_until

pytestmark = pytest.mark.anyio

CLASSIFIER = STORED / "classify-tfidf"


async def test_with_a_key_every_route_but_health_and_the_docs_needs_it():
    async with serving(CLASSIFIER, key="secret") as server:
        get = server.client.get
        assert [(await get(route)).status_code for route in ("/", "/healthz", "/docs")] == [200] * 3
        for route in ("/metrics", "/v1/models", f"/v1/models/{server.name}"):
            assert (await get(route)).status_code == 401
            assert (await get(route, headers={"Authorization": "Bearer secret"})).status_code == 200
        for header, status in [("bearer secret", 200), ("BEARER  secret", 200), ("Basic secret", 401), ("secret", 401)]:
            assert (await get("/v1/models", headers={"Authorization": header})).status_code == status
        server.client.headers["Authorization"] = "Bearer wrong"
        for verb in ("predict", "stream"):
            refusal = await server.ask("fine", verb=verb)
            assert (refusal.status_code, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")


async def test_a_body_past_the_limit_gets_413_and_is_not_read_to_its_end():
    sent = []

    async def endless():
        for _ in range(1000):
            sent.append(1)
            yield b" " * 2**16

    async with serving(CLASSIFIER, max_body_mib=1) as server:
        route = f"/v1/models/{server.name}:predict"
        announced = await server.client.post(route, content=endless(), headers={"Content-Length": str(2**21)})
        assert (announced.status_code, len(sent)) == (413, 0)
        chunked = await server.client.post(route, content=endless())
        assert (chunked.json(), len(sent)) == ({"error": "The body is larger than 1 MiB."}, 17)
        assert (await server.client.post(route, content=b'{"instances": ["a"]}'.ljust(2**20))).status_code == 200


async def test_too_many_instances_or_characters_get_422_with_the_limit():
    async with serving(STORED / "tag-lookup", max_instances=2, max_text_length=10) as server:
        assert (await server.ask("a" * 10, {"tokens": ["é" * 5] * 2})).status_code == 200
        assert "from 1 to 2 instances, not 3" in (await server.ask("a", "b", "c")).json()["error"]
        for long in ("a" * 11, {"text": "a" * 11}, {"tokens": ["a"] * 11}):
            refusal = await server.ask("a", long)
            assert refusal.status_code == 422
            assert refusal.json()["error"] == "instances[1]: It has 11 characters, and the limit is 10."


async def test_a_model_that_is_not_served_gets_404_and_a_suggestion():
    async with serving(CLASSIFIER) as server:
        for refusal in (await server.ask("a", name="classify-tf"), await server.client.get("/v1/models/classify-tf")):
            assert (refusal.status_code, "Did you mean 'classify-tfidf'" in refusal.json()["error"]) == (404, True)


async def test_a_full_queue_gets_503_with_retry_after_and_harms_no_other_model():
    async with serving(CLASSIFIER, STORED / "tag-lookup", max_queue=3) as server:
        model = GatedModel(server.endpoint.champion, shut=True)
        held = [asyncio.create_task(server.ask("fine")) for _ in range(3)]
        await wait_until(lambda: server.endpoint.queued == 3)
        refusal = await server.ask("fine")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert (await server.ask("Ada", name="tag-lookup")).status_code == 200
        assert await server.total("queued_requests") == 3
        model.gate.set()
        assert [answer.status_code for answer in await asyncio.gather(*held, return_exceptions=True)] == [200] * 3
        assert (await server.ask("fine")).status_code == 200


async def test_one_bad_request_in_a_batch_fails_alone_and_its_text_is_not_logged(filled, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ray.serve"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("ray.serve"), "disabled", False)
    async with serving(filled.version("reviews", FLAKY) / BUNDLE) as server:
        alone = (await server.ask("awful")).json()
        model = GatedModel(server.endpoint.champion, shut=True)
        asking = [asyncio.create_task(server.ask("awful"))]
        await wait_until(lambda: model.batches)
        asking += [asyncio.create_task(server.ask(text)) for text in ["awful", "superb", "awful", "awful", 42]]
        await wait_until(asking[-1].done)
        model.gate.set()
        answers = await asyncio.gather(*asking)
    assert model.batches[1] == ["awful", "superb", "awful", "awful"]
    assert [answer.status_code for answer in answers] == [200, 200, 500, 200, 200, 422]
    assert all(answer.json() == alone for answer in answers if answer.status_code == 200)
    assert "EstimatorError" in caplog.text
    assert "superb" not in caplog.text


async def test_clients_that_leave_cost_nothing_and_harm_no_later_request():
    async with serving(CLASSIFIER, max_queue=4) as server:
        model = GatedModel(server.endpoint.champion, shut=True)
        leaving = [asyncio.create_task(server.ask("running"))]
        await wait_until(lambda: model.batches)
        leaving += [asyncio.create_task(server.ask(text)) for text in ("waiting", "waiting too")]
        staying = asyncio.create_task(server.ask("great"))
        await wait_until(lambda: server.endpoint.queued == 4)
        for task in leaving:
            task.cancel()
        await wait_until(lambda: server.endpoint.queued == 1)
        model.gate.set()
        assert (await staying).json()["predictions"][0]["label"] == "good"
        assert model.batches == [["running"], ["great"]]
        assert await server.total("requests_total", status=499) == 3


async def test_draining_finishes_the_requests_in_hand_and_refuses_new_ones():
    async with serving(CLASSIFIER) as server:
        model = GatedModel(server.endpoint.champion, shut=True)
        held = asyncio.create_task(server.ask("fine"))
        await wait_until(lambda: model.batches)
        assert await server.coordinator.drain()
        await wait_until(lambda: server.replica.draining)
        assert [(await server.ask("a")).status_code, (await server.client.get("/healthz")).status_code] == [503, 503]
        assert await server.coordinator.drain() == 1
        model.gate.set()
        assert (await held).status_code == 200
        assert await server.coordinator.drain() == 0

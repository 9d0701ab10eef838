"""`--all`, and models that cannot be loaded beside others that can."""

import asyncio
import shutil

import pytest

from seqarena import InputError
from seqarena.runtime.store import open_store
from seqarena.serving.http.proxy import ModelIdMiddleware
from seqarena.serving.replicas import endpoints
from seqarena.serving.replicas.coordinator import Coordinator
from tests.registered import register
from tests.serving.harness import DAMAGED, FIRST, SECOND, STORED, point, serving, wait_until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("lost", ["model", "."])
async def test_a_restarted_replica_serves_the_others_without_a_model_that_cannot_load(lost, tmp_path, monkeypatch):
    monkeypatch.setattr(endpoints, "monotonic", lambda: now)
    now, coordinator = 0, Coordinator()
    models = [shutil.copytree(STORED / "classify-tfidf", tmp_path / "sentiment"), STORED / "tag-lookup"]
    async with serving(*models, coordinator=coordinator) as first:
        await first.status()
    shutil.rmtree(models[0] / lost)
    with pytest.raises(InputError):
        async with serving(*models):
            pass

    async with serving(*models, coordinator=coordinator) as server:
        assert (await server.ask("Ada", name="tag-lookup")).status_code == 200
        assert (await server.client.get("/healthz")).status_code == 200
        refusal, status = await server.ask("fine", name="sentiment"), await server.status("sentiment")
        assert (refusal.status_code, status["ready"]) == (503, False)
        assert status["failed"]["reason"] in refusal.json()["error"]
        assert await server.total("version_failed", model="sentiment") == 1
        (notice,) = await server.take_notices()
        assert notice == f"Warning: sentiment failed to load, and is not served. {status['failed']['reason']}"

        shutil.copytree(STORED / "classify-tfidf", models[0], dirs_exist_ok=True)
        now = 60
        await server.until(lambda status: status["ready"])
        assert (await server.ask("fine", name="sentiment")).status_code == 200


async def test_every_champion_is_listed_and_loads_on_first_use_and_so_does_a_new_one(arena):
    client = open_store(arena)
    client.create_registered_model("foreign")
    client.set_registered_model_alias(
        "foreign", "champion", client.create_model_version("foreign", "file:///x").version
    )
    async with serving(workspace=arena, all=True) as server:
        assert (await server.client.get("/v1/models")).json()["models"] == ["reviews"]
        assert [(status := await server.status())["ready"], status["replicas"]] == [True, []]
        assert await server.version() == FIRST
        assert (await server.status())["task"] == "classify"

        for name in ("places", "foreign", "a b", "x" * 5000):
            refusal = await server.ask("Ada", name=name)
            assert (refusal.status_code, len(refusal.text) < 300) == (404, True)
        register(arena, "places", STORED / "tag-lookup")
        assert (await server.ask("Ada", name="places")).json()["predictions"][0]["tokens"] == ["Ada"]
        assert (await server.client.get("/v1/models")).json()["models"] == ["places", "reviews"]
        assert await server.total("requests_total") == await server.total("replicas") == 2


async def test_all_follows_aliases_tries_challengers_and_drops_a_name_with_no_champion(arena):
    async with serving(workspace=arena, all=True, canary=1, max_latency_ms=60_000) as server:
        assert await server.version() == FIRST
        point(arena, challenger=SECOND)
        await server.until_challenger("active")
        assert await server.version() == SECOND
        point(arena, champion=SECOND, challenger=None)
        await server.until(lambda status: status["version"] == SECOND)
        point(arena, champion=None)
        await server.poll()
        assert (await server.ask("fine", name="reviews")).status_code == 404
        assert await server.total("replicas") == 0
        arena.database.rename(arena.root / "away.db")
        await server.poll()
        assert (await server.ask("fine", name="reviews")).status_code == 503


async def test_requests_that_wait_for_a_load_are_limited_and_none_is_made_for_clients_that_have_left(arena):
    register(arena, "places", STORED / "tag-lookup")
    async with serving(workspace=arena, all=True, max_queue=1) as server:
        models = server.replica.endpoints
        async with models._turn:  # as if another model were loading
            leaving, staying = (asyncio.create_task(server.ask("fine", name=name)) for name in ("places", "reviews"))
            await wait_until(lambda: models._waiting.total() == 2)
            assert (await server.ask("fine", name="reviews")).status_code == 503
            leaving.cancel()
            await wait_until(lambda: models._waiting.total() == 1)
        assert (await staying).status_code == 200
        assert await server.total("replicas") == 1


async def test_a_busy_models_further_requests_are_not_bound_to_the_replica_that_has_it():
    async def held(scope, *_):
        ids.append(dict(scope["headers"]).get(b"serve_multiplexed_model_id"))
        await asyncio.sleep(0)

    ids, middleware = [], ModelIdMiddleware(held)
    for count in (20, 1):
        scopes = [{"method": "POST", "path": "/v1/models/sales:predict", "headers": []} for _ in range(count)]
        await asyncio.gather(*(middleware(scope, None, None) for scope in scopes))
    assert ids == [b"sales"] * 16 + [None] * 4 + [b"sales"]


async def test_a_broken_champion_gets_503_until_its_alias_moves(arena):
    point(arena, champion=DAMAGED)
    async with serving(workspace=arena, all=True) as server:
        for _ in range(2):
            refusal = await server.ask("fine")
            assert (refusal.status_code, "is damaged" in refusal.json()["error"]) == (503, True)
        assert await server.total("load_failures_total") == 1
        point(arena, champion=SECOND)
        await server.poll()
        assert await server.version() == SECOND


async def test_during_an_outage_all_serves_what_it_has_served_and_calls_no_name_absent(arena):
    async with serving(workspace=arena, all=True) as server:
        await server.version()
        away = arena.database.rename(arena.root / "away.db")
        await server.until(lambda status: status["registry_error"])
        async with serving(workspace=arena, all=True) as restarted:
            assert (await restarted.ask("fine", name="reviews")).json()["version"] == FIRST
            assert (await restarted.ask("fine", name="other")).status_code == 503
        away.rename(arena.database)
        await server.until(lambda status: not status["registry_error"])


async def test_without_the_key_all_reveals_no_name_and_loads_nothing(arena):
    async with serving(workspace=arena, all=True, key="secret") as server:
        assert {(await server.ask("fine", name=name)).status_code for name in ("reviews", "absent")} == {401}
        assert "reviews" not in (await server.client.get("/openapi.json")).text
        assert not server.replica.endpoints.loaded

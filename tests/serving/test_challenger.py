import asyncio
import json
import random

import pytest

from seqarena.components.core import catalog
from seqarena.runtime.workspace import Workspace
from seqarena.serving.models import rollout, shadow
from seqarena.serving.replicas.coordinator import Coordinator
from tests.serving.harness import ALL_NAN, FIRST, FLAKY, SECOND, TAGGER, GatedModel, point, serving, wait_until

pytestmark = pytest.mark.anyio

SPAN = {"text": "an", "start": 1, "end": 3}


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine must not make a challenger late."""
    monkeypatch.setattr(rollout, "TIMEOUT", 60)


async def test_a_canary_answers_its_share_and_its_promotion_needs_no_new_load(arena, monkeypatch):
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, canary=0.25, max_latency_ms=1e5) as server:
        assert (await server.until_challenger("active"))["share"] == 0.25
        monkeypatch.setattr(rollout, "random", random.Random(0))
        versions = await asyncio.gather(*(server.version() for _ in range(200)))
        assert 25 < versions.count(SECOND) == await server.total("requests_total", version=SECOND) < 80
        canary = server.endpoint.rollout.challenger
        point(arena, champion=SECOND)
        assert (await server.until(lambda status: status["version"] == SECOND))["challenger"] is None
        assert server.endpoint.champion is canary


async def test_a_failing_canary_fails_no_request_and_stays_withdrawn_everywhere(arena, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", arena.tracking_uri)
    point(arena, challenger=FLAKY)
    coordinator, elsewhere = Coordinator(), Workspace.at(tmp_path / "another machine")
    async with (
        serving("reviews", workspace=arena, canary=1, coordinator=coordinator) as server,
        serving("reviews", workspace=elsewhere, canary=1, coordinator=coordinator) as peer,
    ):
        await wait_until(lambda: server.endpoint.rollout and peer.endpoint.rollout)
        assert [await server.version(text) for text in ("awful", *["superb"] * 3)] == [FLAKY, FIRST, FIRST, FIRST]
        assert "failed 3 of its last 4 requests" in (await server.until_challenger("withdrawn"))["reason"]
        await wait_until(lambda: peer.endpoint.rollout is None)
        assert await server.version() == await peer.version() == FIRST
        assert await peer.total("challenger_withdrawn", version=FLAKY) == 1
        assert sum("is withdrawn" in line for line in await server.take_notices()) == 1

    async with serving("reviews", workspace=elsewhere, canary=1) as restarted:
        await restarted.until_challenger("withdrawn")
        point(arena, challenger=SECOND)
        await restarted.until_challenger("active")


async def test_bad_requests_are_not_held_against_a_canary(arena):
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, canary=1) as server:
        await server.until_challenger("active")
        assert {(await server.ask(42)).status_code for _ in range(10)} == {422}
        assert await server.version() == SECOND


@pytest.mark.parametrize(("limit", "cause"), [(None, "against the champion's"), (20, "the limit is 20 ms")])
async def test_a_slow_canary_is_withdrawn(arena, limit, cause):
    async with serving("reviews", workspace=arena, canary=1, max_latency_ms=limit) as server:
        for _ in range(10):
            await server.version()
        point(arena, challenger=SECOND)
        await server.until_challenger("active")
        GatedModel(server.endpoint.rollout.challenger, delay=0.1 + 4 * max(server.endpoint.champion.latencies))
        assert set(await asyncio.gather(*(server.version() for _ in range(10)))) <= {FIRST, SECOND}
        assert cause in (await server.status())["challenger"]["reason"]


async def test_the_champion_answers_for_a_canary_that_hangs(arena, monkeypatch):
    monkeypatch.setattr(rollout, "TIMEOUT", 0.05)
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, canary=1) as server:
        await server.until_challenger("active")
        hung = GatedModel(server.endpoint.rollout.challenger, shut=True)
        assert [await server.version() for _ in range(3)] == [FIRST] * 3
        assert "no answer in time" in (await server.status())["challenger"]["reason"]
        hung.gate.set()


@pytest.mark.parametrize(
    ("version", "state", "cause"), [(ALL_NAN, "failed", "EstimatorError"), (TAGGER, "withdrawn", "tag")]
)
async def test_a_challenger_that_is_broken_or_of_another_task_gets_no_request(arena, version, state, cause):
    point(arena, challenger=version)
    async with serving("reviews", workspace=arena, canary=1) as server:
        assert cause in (await server.until_challenger(state))["reason"]
        assert await server.version() == FIRST


async def test_a_shadow_is_not_waited_for_and_is_recorded_without_the_request(arena):
    point(arena, challenger=FLAKY)
    record = arena.root / "serving" / "models" / "reviews" / "shadow.jsonl"
    async with serving("reviews", workspace=arena, shadow=True) as server:
        await server.until_challenger("active")
        held = GatedModel(server.endpoint.rollout.challenger, shut=True)
        assert [await server.version(text) for text in ("awful", *["superb"] * 3)] == [FIRST] * 4
        held.gate.set()
        await server.until_challenger("withdrawn")
        await wait_until(lambda: record.exists() and record.read_text().count("\n") == 4)
        assert await server.total("shadow_instances_total", version=FLAKY, agreed="true") == 1
        assert await server.total("requests_total", version=FLAKY) == 0
    agreeing, *failing = map(json.loads, record.read_text().splitlines())
    assert agreeing["champion"]["answers"] == agreeing["challenger"]["answers"] == ["bad"]
    assert [line["challenger"] for line in failing] == [{"version": FLAKY, "error": "EstimatorError"}] * 3
    assert "awful" not in record.read_text()


async def test_a_shadow_that_has_had_its_share_of_the_time_is_skipped(arena):
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, shadow=True) as server:
        await server.until_challenger("active")
        server.endpoint.rollout.challenger.batcher.busy_seconds += 600
        assert await server.version() == FIRST
        assert await server.total("challenger_requests_total", outcome="skipped") == 1


def test_the_record_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(shadow, "MAX_RECORD_BYTES", 100)
    for number in range(100):
        shadow.append_line(record := tmp_path / "shadow.jsonl", {"number": number})
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 250
    assert record.read_text().endswith('{"number": 99}\n')


@pytest.mark.parametrize(
    ("task", "one", "like", "unlike"),
    [
        ("forecast", {"forecast": [100.0, 200.0]}, {"forecast": [101.0, 198.0]}, {"forecast": [100.0]}),
        ("embed", {"vector": [1.0, 0.0]}, {"vector": [1.0, 0.01]}, {"vector": [0.0, 1.0]}),
        ("answer", {**SPAN, "score": 1.0}, {**SPAN, "score": 0.0}, {**SPAN, "start": 5, "end": 7}),
        ("translate", {"text": "a"}, {"text": "a"}, {"text": "b"}),
    ],
)
def test_agreement_is_about_the_decision(task, one, like, unlike):
    agree = catalog.task_class(task).Response.agree
    assert (agree(one, like), agree(one, unlike)) == (True, False)

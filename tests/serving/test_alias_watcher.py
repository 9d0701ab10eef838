import asyncio
import json
import shutil
import socket
import threading
import weakref
from types import SimpleNamespace

import pytest

from seqarena import InputError
from seqarena.runtime.workspace import BUNDLE, Workspace
from seqarena.serving.base import background
from seqarena.serving.models import alias_watcher, registry_alias
from seqarena.serving.replicas.coordinator import Coordinator
from tests.serving.harness import ALL_NAN, DAMAGED, FIRST, SECOND, TAGGER, GatedModel, point, serving, wait_until

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The watcher's clock, which stands still until a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(alias_watcher, "monotonic", lambda: clock.now)
    return clock


def at(version):
    return lambda status: status["version"] == version


async def test_a_request_in_hand_ends_on_the_old_version_which_is_then_freed(arena, monkeypatch):
    monkeypatch.setattr(background, "_FREEING_DELAY", 0)
    async with serving("reviews", workspace=arena) as server:
        old = weakref.ref(server.endpoint.champion.bundle.model)
        gate = GatedModel(server.endpoint.champion, shut=True).gate
        held = asyncio.create_task(server.version())
        await wait_until(lambda: server.endpoint.queued)
        point(arena, champion=SECOND)
        await server.until(at(SECOND))
        assert await server.version() == SECOND
        gate.set()
        assert await held == FIRST
        await wait_until(lambda: old() is None)
        assert await server.take_notices() == ["reviews is now version 2, after 1."]


async def test_a_numbered_version_stays_pinned_and_a_named_alias_is_followed(arena):
    point(arena, challenger=FIRST)
    async with serving("reviews/1", workspace=arena) as pinned, serving("reviews@challenger", workspace=arena) as named:
        point(arena, champion=TAGGER, challenger=SECOND)
        assert (await named.until(at(SECOND)))["alias"] == "challenger"
        assert (await pinned.version(), (await pinned.status())["alias"]) == (FIRST, None)


@pytest.mark.parametrize(
    ("version", "cause"), [(DAMAGED, "weights.safetensors has changed"), (ALL_NAN, "EstimatorError")]
)
async def test_a_broken_version_takes_no_traffic_is_shown_and_is_not_retried_at_once(arena, version, cause):
    async with serving("reviews", workspace=arena) as server:
        point(arena, champion=version)
        failed = (await server.until(lambda status: status["failed"]))["failed"]
        assert (failed["version"], cause in failed["reason"]) == (version, True)
        for _ in range(3):
            await server.poll()
        assert await server.version() == FIRST
        assert await server.total("load_failures_total") == await server.total("version_failed", version=version) == 1
        point(arena, champion=SECOND)
        assert (await server.until(at(SECOND)))["failed"] is None


async def test_a_version_that_is_mended_is_taken_at_a_later_try(arena, clock):
    async with serving("reviews", workspace=arena) as server:
        point(arena, champion=DAMAGED)
        await server.until(lambda status: status["failed"])
        shutil.rmtree(arena.version("reviews", DAMAGED))  # the registry's copy is whole
        clock.now += 60
        await server.until(at(DAMAGED))


async def test_a_load_that_hangs_does_not_hold_up_the_next_move(arena, monkeypatch):
    entered, release, fetch = threading.Event(), threading.Event(), registry_alias.RegistryAlias.fetch

    def slow_fetch(self, wanted):
        if wanted.version == TAGGER:
            entered.set()
            release.wait(60)
        return fetch(self, wanted)

    monkeypatch.setattr(registry_alias.RegistryAlias, "fetch", slow_fetch)
    async with serving("reviews", workspace=arena) as server:
        point(arena, champion=TAGGER)
        await server.poll()
        await wait_until(entered.is_set)
        point(arena, champion=SECOND)
        await server.until(at(SECOND))
        release.set()


async def test_an_outage_stops_nothing_and_a_restart_during_it_has_the_latest_good_version(arena):
    async with serving("reviews", workspace=arena) as server:
        point(arena, champion=SECOND)
        await server.until(at(SECOND))
        point(arena, champion=ALL_NAN)
        await server.until(lambda status: status["failed"])
        away = arena.database.rename(arena.root / "away.db")
        await server.until(lambda status: status["registry_error"])
        assert (await server.version(), await server.total("registry_up")) == (SECOND, 0)
        async with serving("reviews", workspace=arena) as restarted:
            assert await restarted.version() == SECOND

        shutil.copy(away, arena.database)
        point(arena, champion=FIRST)
        assert (await server.until(at(FIRST)))["registry_error"] is None
        assert await server.total("registry_up") == 1


async def test_a_registry_that_never_answers_is_given_up_on(arena, monkeypatch):
    monkeypatch.setattr(registry_alias, "_START_TIMEOUT", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:secret@127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(InputError, match=r"at http://ann@127\.0\.0\.1:\d+ does not answer"):
            async with serving("reviews", workspace=arena):
                pass


async def test_a_replica_on_a_new_machine_joins_its_peers_when_the_champion_is_broken(arena, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", arena.tracking_uri)
    point(arena, champion=SECOND)
    async with serving("reviews", workspace=arena, coordinator=(coordinator := Coordinator())) as peer:
        await peer.status()
        point(arena, champion=ALL_NAN)
        async with serving("reviews", workspace=Workspace.at(tmp_path / "empty"), coordinator=coordinator) as new:
            assert await new.version() == SECOND


async def test_a_new_server_refuses_a_broken_or_absent_champion_with_nothing_to_fall_back_on(arena):
    for version, cause in [(DAMAGED, "is damaged"), (None, "has no alias 'champion'")]:
        point(arena, champion=version)
        with pytest.raises(InputError, match=cause):
            async with serving("reviews", workspace=arena):
                pass


async def test_a_version_of_another_task_changes_the_status_and_the_openapi_document(arena):
    async def described():
        return (await server.client.get("/openapi.json")).text

    async with serving("reviews", workspace=arena) as server:
        assert "Classification" in await described()
        point(arena, champion=TAGGER)
        assert (await server.until(at(TAGGER)))["task"] == "tag"
        assert [word in await described() for word in ("Tagging", "Classification")] == [True, False]
        assert (await server.ask({"tokens": ["Ada"]})).json()["predictions"][0]["tokens"] == ["Ada"]


async def test_a_record_in_a_newer_format_is_refused(arena):
    async with serving("reviews", workspace=arena):
        note = arena.root / "serving" / "models" / "reviews" / "alias-champion.json"
    note.write_text(json.dumps({**json.loads(note.read_text()), "format_version": 2}))
    with pytest.raises(InputError, match="Upgrade seqarena"):
        async with serving("reviews", workspace=arena):
            pass


async def test_two_models_of_one_name_are_refused(arena):
    with pytest.raises(InputError, match="called 'reviews'"):
        async with serving("reviews", arena.version("reviews", SECOND) / BUNDLE, workspace=arena):
            pass

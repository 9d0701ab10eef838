"""What a server and the registry's other users must know of each other."""

import shutil

import pytest

from seqarena.components.core.bundle import copy_bundle
from seqarena.components.data.tables.dataset import Roles
from seqarena.pipelines.gc.collector import collect
from seqarena.runtime.workspace import Workspace
from tests.serving.harness import FIRST, SECOND, point, serving, wait_until

pytestmark = pytest.mark.anyio


def would_go(workspace):
    return f"reviews/{SECOND}" in collect(workspace, None, 3600, versions=True, dry_run=True)["versions"]


async def test_gc_spares_a_version_while_it_is_served_by_number(arena):
    async with serving(f"reviews/{SECOND}", workspace=arena):
        assert not would_go(arena)
    assert would_go(arena)


async def test_gc_spares_a_version_that_another_workspace_serves_by_number(arena, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", arena.tracking_uri)
    async with serving(f"reviews/{SECOND}", workspace=Workspace(tmp_path / "elsewhere")):
        await wait_until(lambda: not would_go(arena))


async def test_a_canary_that_takes_another_column_gets_no_request(arena, tmp_path):
    for number, column in [(FIRST, "body"), (SECOND, "subject")]:
        bundle = arena.version("reviews", number) / "bundle"
        copy_bundle(bundle.rename(tmp_path / column), bundle, roles=Roles(text_column=column))
    point(arena, challenger=SECOND)
    async with serving("reviews", workspace=arena, canary=1) as server:
        status = await server.until(lambda status: status["challenger"]["state"] != "loading")
        assert "'subject', in place of 'body'" in status["challenger"]["reason"]
        assert await server.version() == FIRST


async def test_a_folder_with_another_bundle_of_the_same_run_is_not_served(arena):
    first, second = (arena.version("reviews", number) for number in (FIRST, SECOND))
    registered = (first / "bundle" / "manifest.json").read_bytes()
    shutil.copy(first / "result.json", second)
    shutil.rmtree(first)
    second.rename(first)
    async with serving("reviews", workspace=arena):
        assert (first / "bundle" / "manifest.json").read_bytes() == registered

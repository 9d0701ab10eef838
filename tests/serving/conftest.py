import shutil

import pytest

from seqarena.runtime.workspace import Workspace
from seqarena.serving.base import background
from seqarena.serving.deploy import config
from seqarena.serving.models import alias_watcher, registry_alias
from seqarena.serving.replicas import champions, coordinator, endpoints
from tests.serving.harness import FIRST, fill_registry, point


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _paced(monkeypatch):
    """In this process a test says when the registry is read, and a busy machine makes no replica late."""
    monkeypatch.setattr(registry_alias, "_START_TIMEOUT", 60)
    monkeypatch.setattr(coordinator, "_REPORT_TIMEOUT", 60)
    monkeypatch.setattr(coordinator, "_LIVE_SECONDS", 600)
    monkeypatch.setattr(alias_watcher, "_POLL_TIMEOUT", 60)
    monkeypatch.setattr(background, "_FREEING_DELAY", 3600)
    monkeypatch.setattr(endpoints, "_POLL_SECONDS", 3600)
    monkeypatch.setattr(endpoints, "_PERIODIC_SECONDS", 0.1)
    monkeypatch.setattr(champions, "_REGISTRY_TIMEOUT", 60)
    monkeypatch.setattr(champions, "_LISTING_SHARE", 1)
    monkeypatch.setattr(background, "_FREEING_SHARE", 1)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for name, value in config._MLFLOW.items():  # so that they end with the test
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("filled")
    workspace = Workspace.at(scratch / "arena")
    with pytest.MonkeyPatch.context() as patch:  # left in the environment, the store would be that of every copy
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace.database}")
        fill_registry(workspace, scratch)
        point(workspace, champion=FIRST, challenger=None)
    return workspace


@pytest.fixture
def arena(filled, tmp_path):
    """A workspace of the test's own, in which `reviews` has its first version as champion and no challenger."""
    return Workspace.at(shutil.copytree(filled.root, tmp_path / "arena"))

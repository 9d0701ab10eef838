"""One real store for all the tests, each of which has a model of its own."""

import json
import shutil
import uuid

import pytest

from seqarena.cli import main
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.registry.versions import Registry, Version
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace
from tests.cli.conftest import command  # noqa: F401
from tests.pipelines.registry.versions import build, cached


@pytest.fixture(scope="package")
def workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("arena"))


@pytest.fixture(scope="package")
def client(workspace):
    return open_store(workspace)


@pytest.fixture(autouse=True)
def without_dvc(monkeypatch):
    """Takes parts straight from the cache. DVC needs seconds for each, and runs in tests/end_to_end."""
    restore = lineage.restore

    def quickly(workspace, folder, output, target):
        if (lock := folder / lineage.LOCK).exists():
            return shutil.copy(cached(workspace, lineage.outputs(lock)[output]["md5"]), target)
        return restore(workspace, folder, output, target)

    monkeypatch.setattr(lineage, "restore", quickly)


class Model:
    def __init__(self, workspace, client, document):
        self.workspace, self.client, self.document = workspace, client, document
        self.name = client.create_registered_model(f"m{uuid.uuid4().hex[:8]}", {"seqarena.first_version": "0"}).name
        self.registry = Registry(workspace, client, self.name)

    def add(self, frame, family, metric=None, **options):
        """Register the next version as a run does, but for the pyfunc. Gives its prepared parts."""
        registry = self.registry
        run_id, tags = registry.new_run({}), {"seqarena.bundle_key": "", "family": family, "data_version": "abc123"}
        entry = Version(int(self.client.create_model_version(self.name, "none", run_id, tags).version), run_id)
        self.client.set_model_version_tag(self.name, str(entry.number), "seqarena.incomplete", "true")
        result = {"metric": metric, "winner": {"test": {"accuracy": 0.25}}, "mlflow": {"run_id": run_id}}
        with registry.publishing(entry, registry.alias_for(entry), result) as draft:
            return build(self.workspace, draft, frame, family, **options)

    def folder(self, number):
        return self.workspace.version(self.name, number)

    def aliases(self):
        return self.registry.aliases()

    def run(self, action, *flags, version="", status=0):
        """The JSON document of a command, which it must print whether or not it refuses."""
        return self.document(action, f"{self.name}{version}", *flags, "--workspace", self.workspace.root, status=status)


@pytest.fixture
def model(workspace, client, command, capsys):  # noqa: F811
    def document(*arguments, status):
        capsys.readouterr()
        ended, printed = main([*map(str, arguments), "--json"]), capsys.readouterr()
        assert ended == status, printed.err
        return printed.err if status == 2 else json.loads(printed.out)

    return Model(workspace, client, document)

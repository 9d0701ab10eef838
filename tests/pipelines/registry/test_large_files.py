"""The weights of a version are on disk once, from its registration until `gc` frees them."""

import shutil

import pytest

import seqarena
from seqarena.pipelines.gc.collector import collect
from seqarena.pipelines.registry.importing import import_model
from seqarena.runtime.links import LARGE
from seqarena.runtime.workspace import Workspace
from tests.components.imported.tiny import write_model
from tests.runtime.test_links import write_into

WEIGHTS = "bundle/model/model.safetensors"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return [write_model(folder / str(seed), "bert", "AutoModel", seed, type_vocab_size=2**15) for seed in (0, 1)]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.at(tmp_path_factory.mktemp("large") / "a größer arena")


def imported(workspace, name, model):
    return workspace.version(name, import_model(str(model), "embed", name, workspace, print)["version"])


def sizes(workspace):
    """Of the files that gc may delete, each counted once."""
    files = (file for name in ("cache", "mlflow", "models") for file in (workspace.root / name).rglob("*"))
    return list({file.stat().st_ino: file.stat().st_size for file in files if file.is_file()}.values())


def test_versions_share_their_weights_and_a_copy_is_whole(workspace, models, tmp_path):
    one, other = (imported(workspace, name, models[0]) for name in ("one", "other"))
    shutil.rmtree(other)
    expected = seqarena.load("other", workspace=workspace.root).predict("the cat")  # which fetches it from MLflow
    names = list(workspace.root.rglob("model.safetensors"))
    assert [name.samefile(one / WEIGHTS) for name in names] == [True] * 6  # each one's folder, artifact and pyfunc
    assert (models[0] / "model.safetensors").stat().st_nlink == 1

    shutil.copytree(one / "bundle", tmp_path / "bundle")
    write_into(one / WEIGHTS)
    assert seqarena.load(tmp_path / "bundle").predict("the cat") == expected
    with pytest.raises(seqarena.InputError, match=r"model\.safetensors has changed"):
        seqarena.load("other", workspace=workspace.root)
    assert imported(workspace, "one", models[0]) == one
    assert seqarena.load("other", workspace=workspace.root).predict("the cat") == expected
    assert all(name.samefile(one / WEIGHTS) for name in names)


def test_gc_frees_and_counts_shared_weights_only_with_their_last_version(workspace, models):
    def freed():
        before = sum(sizes(workspace))
        promised, done = (collect(workspace, None, 0, versions=True, dry_run=dry) for dry in (True, False))
        assert promised["freed_bytes"] == done["freed_bytes"]
        assert sum(done["freed_bytes"].values()) == before - sum(sizes(workspace))
        assert len({file.stat().st_ino for file in workspace.root.rglob("seqarena.zip")}) == 1
        return done["versions"], sum(size >= LARGE for size in sizes(workspace)) - 1  # less that archive of our code

    def replace_the_challenger(name):
        small = write_model(models[0].with_name("small"), "bert", "AutoModel")
        assert imported(workspace, name, small).name == "3"

    for name in ("one", "other"):
        for model in models:
            imported(workspace, name, model)
    replace_the_challenger("one")
    assert freed() == (["one/2"], 2)
    assert (workspace.version("other", 2) / WEIGHTS).stat().st_nlink == 4  # the cache still has it
    replace_the_challenger("other")
    assert freed() == (["other/2"], 1)

import errno
import hashlib
import json
import os
import shutil
from pathlib import Path
from zipfile import is_zipfile

import pytest
import yaml

import seqarena
from seqarena.pipelines.experiment import lineage
from seqarena.pipelines.gc.collector import collect
from seqarena.pipelines.registry.versions import Registry
from seqarena.pipelines.schedules.records import Schedule
from seqarena.pipelines.schedules.store import Store
from seqarena.runtime.registry import run_of
from seqarena.runtime.storage import Storage
from seqarena.runtime.store import open_store
from seqarena.runtime.workspace import Workspace, write_atomically
from tests.cli.conftest import command  # noqa: F401
from tests.components.test_bundle import fitted_bundle
from tests.registered import register


def cached(workspace, content, suffix=""):
    md5 = hashlib.md5(content.encode()).hexdigest() + suffix
    write_atomically(workspace.cache / "files" / "md5" / md5[:2] / md5[2:], content)
    return md5


def lock(workspace, folder, **outputs):
    """Each output is a folder of one file, whose text is given."""
    listings = {path: json.dumps([{"md5": cached(workspace, text)}]) for path, text in outputs.items()}
    outs = [{"path": path, "md5": cached(workspace, listing, ".dir")} for path, listing in listings.items()]
    write_atomically(folder / "dvc.lock", yaml.safe_dump({"stages": {"any": {"outs": outs}}}))


def texts(workspace):
    """Of the cache's objects, other than listings and the archive of our code in each pyfunc."""
    files = (file for file in workspace.cache.rglob("*") if file.is_file() and file.suffix != ".dir")
    return {file.read_text() for file in files if not is_zipfile(file)}


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    fitted_bundle().save(folder := tmp_path_factory.mktemp("gc") / "bundle")
    return folder


@pytest.fixture(scope="module")
def original(bundle):
    """Version 1 is the champion and 3 the challenger. One search has finished, and another has not."""
    workspace = Workspace.at(bundle.parent / "arena")
    for number in (1, 2, 3):
        register(workspace, "reviews", bundle)
        folder = workspace.version("reviews", number)
        lock(workspace, folder, input=f"data {number}", finalists=f"models {number}")
        open_store(workspace).log_artifact(run_of(folder), folder / "dvc.lock", f"version-{number}")
    lock(workspace, workspace.experiment("reviews"), input="data 3", finalists="models 3")
    write_atomically(workspace.experiment("reviews") / "standings.json", "{}")
    for name in ("reviews", "interrupted"):
        write_atomically(workspace.experiment(name) / "trials" / "weights", "12345")
        write_atomically(workspace.experiment(name) / "invocation.json", "{}")
    shutil.copytree(workspace.root, bundle.parent / "untouched")
    return workspace


@pytest.fixture
def workspace(original, tmp_path):
    """A copy of the test's own. Its database names the artifacts of the original, which gc then leaves alone."""
    return Workspace.at(shutil.copytree(original.root.with_name("untouched"), tmp_path / "arena"))


def test_gc_frees_what_nothing_needs_and_spares_what_an_alias_does(original):
    workspace = original  # no other test changes it

    def gc(versions=False, dry_run=False):
        return collect(workspace, None, 3600, versions=versions, dry_run=dry_run)

    everything, promised = texts(workspace), gc(versions=True, dry_run=True)
    assert (promised["versions"], promised["freed_bytes"]["trials"]) == (["reviews/2"], 5)
    with workspace.lock("experiment-reviews"):
        assert "is running" in gc()["notes"][-1]
    assert texts(workspace) == everything
    assert len(list(workspace.root.glob("experiments/*/trials"))) == 2

    assert gc()["versions"] == []
    assert texts(workspace) == {"data 1", "data 2", "data 3", "models 3"}
    assert [folder.parent.name for folder in workspace.root.glob("experiments/*/trials")] == ["interrupted"]

    assert gc(versions=True)["versions"] == ["reviews/2"]
    assert texts(workspace) == {"data 1", "data 3", "models 3"}
    assert workspace.versions("reviews") == [*Registry.open(workspace, "reviews").versions()] == [1, 3]
    assert len(list(workspace.artifacts.rglob("manifest.json"))) == 4  # the folder and the pyfunc of each
    for alias in ("champion", "challenger"):
        assert seqarena.load(f"reviews@{alias}", workspace=workspace.root).predict("superb")[0]["label"] == "good"


def test_gc_spares_the_data_of_a_version_whose_folder_will_come_back_from_mlflow(workspace):
    shutil.rmtree(workspace.version("reviews", 1))
    collect(workspace, None, 0, versions=False, dry_run=False)
    assert texts(workspace) == {"data 1", "data 2", "data 3", "models 3"}


@pytest.mark.parametrize("content", ["", '[{"md5'])
def test_a_damaged_listing_of_a_needed_folder_keeps_gc_out_of_the_cache(workspace, content):
    (needed, _), everything = lineage.outputs(workspace.version("reviews", 1) / "dvc.lock").values(), texts(workspace)
    (workspace.cache / "files" / "md5" / needed["md5"][:2] / needed["md5"][2:]).write_text(content)
    notes = collect(workspace, None, 0, versions=False, dry_run=False)["notes"]
    assert notes[-1].endswith(".dir is damaged, so the cache was left alone.")
    assert texts(workspace) == everything


def test_gc_frees_a_storages_finished_trials_and_the_objects_that_no_version_needs(workspace, tmp_path):
    storage, stored = Storage(str(tmp_path / "storage")), tmp_path / "storage" / "experiments" / "reviews"
    shutil.copytree(workspace.cache, remote := tmp_path / "storage" / "dvc")
    write_atomically(stored / "runs" / run_of(workspace.version("reviews", 3)), "")
    write_atomically(stored / "trials" / "weights", "12345")
    Storage(str(stored / "state.tar")).put_folder(workspace.experiment("reviews"))
    shutil.rmtree(workspace.version("reviews", 1))
    collect(workspace, storage, -60, versions=False, dry_run=False)
    left = {file.read_text() for file in remote.rglob("*") if file.is_file() and file.suffix != ".dir"}
    assert (left, (stored / "trials").exists()) == ({"data 1", "data 2", "data 3", "models 3"}, False)


def test_gc_leaves_the_users_own_folders_and_another_stores_storage_alone(workspace, tmp_path):
    theirs = [workspace.root / name / "notes.txt" for name in ("snapshots/may", "ray/tracing", "experiments/a/trials")]
    for file in theirs:
        write_atomically(file, "mine")
    collect(workspace, None, 0, versions=False, dry_run=False)
    assert all(file.exists() for file in theirs)

    write_atomically(tmp_path / "experiments" / "other" / "runs" / ("0" * 32), "")
    with pytest.raises(seqarena.InputError, match="does not know"):
        collect(workspace, Storage(str(tmp_path)), 0, versions=False, dry_run=False)


def test_a_version_whose_files_could_not_be_written_is_absent(workspace, bundle):
    register(workspace, "full", bundle)
    assert not {"MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_ID"} & os.environ.keys()
    registry = Registry(workspace, open_store(workspace), "full")
    entry = registry.create("key", bundle, registry.new_run({}), {}, "")
    with pytest.raises(seqarena.InputError, match="no version 2"):  # as after a kill -9 at this point
        seqarena.load("full/2", workspace=workspace.root)

    with pytest.raises(OSError, match="No space"), registry.publishing(entry, "challenger", {}):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert [version.version for version in registry.client.search_model_versions("name = 'full'")] == [1]
    assert [Path(folder).name for folder in workspace.version("full", 1).parent.iterdir()] == ["1"]


def old_versions(command, workspace):  # noqa: F811
    """Those that `gc --versions` would delete."""
    return json.loads(command("gc", "--versions", "--dry-run", "--json", "--workspace", workspace.root))["versions"]


def test_gc_spares_a_backbone_that_an_experiment_or_a_schedule_names(workspace, command, tmp_path):  # noqa: F811
    backbone = workspace.version("reviews", 2) / "bundle" / "model"
    experiment = {"data": {"path": "a.csv"}, "families": {f"hf:{backbone}": {}}}
    write_atomically(file := workspace.experiment("tuned") / "experiment.yaml", yaml.safe_dump(experiment))
    assert old_versions(command, workspace) == []
    file.unlink()

    (tmp_path / "link").symlink_to(backbone)
    (tmp_path / "nightly.yaml").write_text("data: a.csv\nfamilies: ['hf:./link']\n")
    for typed in [{"experiment": "nightly.yaml"}, {"experiment": "a.csv", "flags": [f"--families=cnn,hf:{backbone}"]}]:
        assert old_versions(command, workspace) == ["reviews/2"]
        since = "2026-01-01T00:00:00Z"
        Store(workspace).add(Schedule(name="nightly", cron="0 3 * * *", directory=str(tmp_path), since=since, **typed))
        assert old_versions(command, workspace) == []
        Store(workspace).remove("nightly")


def test_gc_spares_the_versions_of_a_teammate(workspace, command, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.tracking_uri)
    seqarena.load("reviews", workspace=(fetcher := Workspace(tmp_path / "fetcher")).root)
    assert (old_versions(command, fetcher), old_versions(command, workspace)) == ([], ["reviews/2"])

"""Every command that uses a version notices damage to any of its files."""

import json
import shutil

import pandas as pd
import pytest

import seqarena
from seqarena.pipelines.registry.listing import list_models
from seqarena.runtime import models
from seqarena.runtime.workspace import write_atomically
from tests import toys


def test_swapped_labels_are_noticed_by_load_promote_and_rollback(model, workspace):
    for _ in range(3):
        model.add(toys.reviews(200), "majority")
    model.run("promote", version="/2")
    for number in (1, 3):
        manifest = json.loads((file := model.folder(number) / "bundle" / "manifest.json").read_text())
        manifest["spec"]["labels"].reverse()
        file.write_text(json.dumps(manifest))
    with pytest.raises(seqarena.InputError, match=r"manifest\.json has changed"):
        seqarena.load(f"{model.name}/3", workspace=workspace.root)
    assert "manifest.json has changed" in model.run("promote", "--force", status=3)["reason"]
    assert "manifest.json has changed" in model.run("rollback", status=3)["reason"]
    assert model.aliases()["champion"] == 2


def double_the_history(folder):
    history = pd.read_parquet(folder / "history.parquet")
    history.assign(value=2 * history["value"]).to_parquet(folder / "history.parquet")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (double_the_history, "history.parquet has changed"),
        (lambda folder: (folder / "history.parquet").unlink(), "history.parquet is missing"),
        (lambda folder: shutil.rmtree(folder / "tested"), "tested/manifest.json is missing"),
        (lambda folder: (folder / "tested" / "model" / "weights").write_text("0"), "model/weights was added"),
    ],
    ids=["changed history", "no history", "no tested Bundle", "changed tested Bundle"],
)
def test_damage_beside_a_forecasters_bundle_is_noticed(model, workspace, damage, cause):
    for _ in range(2):
        model.add(toys.sales(60), "naive", transform="none", horizon=2)
    models.record_companions(model.folder(2))
    assert len(seqarena.load(f"{model.name}/2", workspace=workspace.root).predict()) == 2
    damage(model.folder(2))
    assert cause in model.run("promote", "--force", status=3)["reason"]
    with pytest.raises(seqarena.InputError, match=cause):
        seqarena.load(f"{model.name}/2", workspace=workspace.root)


@pytest.mark.parametrize("name", ["dvc.lock", "experiment.yaml"])
def test_a_damaged_record_of_the_run_is_named(model, name):
    for _ in range(2):
        model.add(toys.reviews(200), "majority")
    (model.folder(2) / name).write_bytes(b"stages: [\0")
    assert f"{name} is damaged" in model.run("promote", status=3)["reason"]


def test_a_version_whose_parts_are_lost_is_not_scored_on_its_own_file(model, tmp_path):
    toys.reviews(200).to_csv(file := tmp_path / "reviews.csv", index=False)
    model.add(toys.reviews(200, seed=1), "majority")
    model.add(toys.reviews(200), "tfidf")
    shutil.rmtree(model.folder(2) / "bundle")
    seqarena.fit(file, family="tfidf", output=model.folder(2) / "bundle")
    (model.folder(2) / "dvc.lock").unlink()
    assert "Give data that it has not seen" in model.run("promote", "--data", file, status=3)["reason"]


@pytest.mark.parametrize("content", [b"", b"null", b"[" * 100_000], ids=lambda content: repr(content[:4]))
def test_a_damaged_result_is_named_once_and_nothing_is_moved(model, workspace, content):
    for _ in range(2):
        model.add(toys.reviews(200), "majority")
    (result := model.folder(2) / "result.json").write_bytes(content)
    model.client.log_artifact(model.registry.versions()[2].run_id, result, "version-2")
    cause = f"The record {result} is damaged."
    for action, flags in (("predict", ["--text", "fine"]), ("report", []), ("reproduce", []), ("serve", [])):
        assert cause in model.run(action, *flags, version="/2", status=2)
    assert cause in model.run("promote", status=3)["reason"]
    assert [version["test"] for version in list_models(workspace, model.name)[0]["versions"]] == [
        {"accuracy": 0.25},
        None,
    ]
    assert sorted(folder.name for folder in model.folder(2).parent.iterdir()) == ["1", "2"]


def test_a_version_with_a_damaged_result_is_fetched_again_if_the_store_has_a_sound_copy(model, workspace):
    model.add(toys.reviews(200), "majority")
    sound = (result := model.folder(1) / "result.json").read_bytes()
    result.write_bytes(b"")
    with pytest.warns(UserWarning, match="result.json is damaged. The version was fetched again"):
        assert seqarena.load(model.name, workspace=workspace.root).family == "majority"
    assert result.read_bytes() == sound


def test_a_result_that_lacks_a_part_is_named(model, workspace):
    model.add(toys.reviews(200), "majority")
    file = model.folder(1) / "result.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"winner": None}))
    for action in ("report", "reproduce"):
        assert f"{file} is damaged" in model.run(action, status=2)
    assert list_models(workspace, model.name)[0]["versions"][0]["test"] is None


@pytest.mark.parametrize("content", ["{", "3"])
@pytest.mark.parametrize("name", ["standings.json", "trials/recent.json", "trials/p/tune-p/one/trial.json"])
def test_a_damaged_record_of_a_search_is_named(model, workspace, name, content):
    root = workspace.experiment(model.name)
    write_atomically(root / "experiment.yaml", "name: a\ndata: {path: a.csv}")
    write_atomically(root / "trials" / "recent.json", '["p"]')
    write_atomically(root / name, content)
    assert f"{name} is damaged" in model.run("trials", status=2)

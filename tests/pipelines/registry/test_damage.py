"""Every command that uses a version notices damage to any of its files."""

import json
import shutil

import pandas as pd
import pytest

import seqarena
from seqarena.runtime import models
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

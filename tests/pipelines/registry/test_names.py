"""Who becomes champion without the gate, whose a name is, and what `NAME/3` stands for."""

import shutil
import uuid
from pathlib import Path

import pytest

import seqarena
from seqarena.components.core.bundle import copy_bundle
from seqarena.pipelines.registry.versions import Registry
from tests import toys
from tests.components.imported.tiny import write_model
from tests.registered import register

STORED = Path(__file__).parents[2] / "stored" / "v1"


def add(model):
    model.add(toys.reviews(200), "majority")


def test_after_the_alias_or_every_version_is_deleted_only_force_makes_a_champion(model, client):
    add(model)
    client.delete_registered_model_alias(model.name, "champion")
    add(model)
    assert model.aliases() == {"challenger": 2}
    for number in "12":
        client.delete_model_version(model.name, number)
    add(model)
    assert model.aliases() == {"challenger": 3}
    assert "no champion to compare with. --force" in model.run("promote", status=3)["reason"]
    assert model.run("promote", "--force")["champion"] == 3


def test_an_interrupted_registration_does_not_count_as_the_first(model, client):
    client.create_model_version(model.name, "none", None, {"seqarena.bundle_key": "", "seqarena.incomplete": "true"})
    add(model)
    assert model.aliases() == {"champion": 2}
    client.delete_model_version_tag(model.name, "1", "seqarena.incomplete")  # it is finished after all
    assert "no earlier champion" in model.run("rollback", status=3)["reason"]


@pytest.mark.parametrize("versions", [0, 1])
def test_another_tools_name_is_refused_before_any_training(workspace, client, tmp_path, versions):
    name = client.create_registered_model(f"theirs{versions}").name
    for _ in range(versions):
        client.create_model_version(name, "none")
    with pytest.raises(seqarena.InputError, match=r"Another tool.*--name"):
        register(workspace, name, STORED / "classify-majority")
    toys.reviews().to_csv(tmp_path / "reviews.csv", index=False)
    with pytest.raises(seqarena.InputError, match=r"Another tool.*--name"):
        seqarena.run(tmp_path / "reviews.csv", name=name, workspace=workspace.root)
    assert not workspace.experiment(name).exists()
    assert len(client.search_model_versions(f"name = '{name}'")) == versions


def test_a_number_is_looked_up_in_the_registry_whatever_folder_is_here(model, workspace, client, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", workspace.tracking_uri)

    def family():
        return seqarena.load(f"{model.name}/1", workspace=tmp_path / "teammate").family

    add(model)
    assert family() == "majority"
    run_id = client.get_model_version(model.name, "1").run_id
    client.delete_model_version(model.name, "1")
    with pytest.raises(seqarena.InputError, match="no version 1"):
        family()

    # The name starts afresh with another Bundle of the same run, as when a search is repeated.
    client.delete_registered_model(model.name)
    registry = Registry(workspace, client, model.name)
    entry = registry.create("another", STORED / "classify-tfidf", run_id, {}, "")
    with registry.publishing(entry, "champion", {"mlflow": {"run_id": run_id}}) as draft:
        copy_bundle(STORED / "classify-tfidf", draft / "bundle")
    assert family() == seqarena.load(model.name, workspace=workspace.root).family == "tfidf"


def test_a_bundle_that_cannot_be_loaded_is_not_registered(workspace, client, tmp_path):
    bundle, name = shutil.copytree(STORED / "classify-tfidf", tmp_path / "bundle"), uuid.uuid4().hex
    (bundle / "model" / "weights.safetensors").unlink()
    with pytest.raises(seqarena.InputError, match="is missing"):
        register(workspace, name, bundle)
    assert not client.search_registered_models(f"name = '{name}'")


def test_a_report_gives_the_present_alias_of_a_version_that_is_still_registered(model, workspace, client, tmp_path):
    folder = write_model(tmp_path / "encoder", "bert", "AutoModel")
    for _ in range(2):
        seqarena.import_model(folder, task="embed", name=model.name, workspace=workspace.root)
        (folder / "config.json").write_text((folder / "config.json").read_text().replace("gelu", "relu"))
    model.run("promote", "--force")
    assert [model.run("report", version=version)["alias"] for version in ("/1", "")] == [None, "champion"]
    client.delete_model_version(model.name, "2")
    assert model.run("report")["version"] == 1

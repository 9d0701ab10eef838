import json
import shutil

import pytest

import seqarena
from seqarena import InputError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.drift import write_profile
from seqarena.components.fitting import fit
from seqarena.components.reading.reader import read_frame
from seqarena.components.training.context import FitContext
from tests import toys


def fitted_bundle():
    prepared = catalog.task_class("classify").prepare(read_frame(toys.reviews(), ReadOptions()), SplitOptions())
    return fit(prepared.task, "tfidf", {}, prepared.train, None, FitContext("accuracy")).bundle


@pytest.fixture
def folder(tmp_path):
    fitted_bundle().save(tmp_path / "bundle")
    return tmp_path / "bundle"


def test_a_changed_file_is_refused(folder):
    file = next((folder / "model").iterdir())
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{file.name} has changed"):
        Bundle.load(folder)


@pytest.mark.parametrize("change", [lambda text: text.replace('"labels"', '"labls"'), lambda _: "[" * 100_000])
def test_a_damaged_manifest_is_refused(folder, change):
    (folder / "manifest.json").write_text(change((folder / "manifest.json").read_text()))
    with pytest.raises(InputError, match="is damaged"):
        Bundle.load(folder)


def test_a_newer_format_is_refused(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps({**manifest, "format_version": 3, "novelty": 1}))
    with pytest.raises(InputError, match="Upgrade seqarena"):
        Bundle.load(folder)


def test_a_bundle_holds_no_pickle_and_no_class_path(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert {file.suffix for file in files} <= {".json", ".safetensors"}
    assert not any(b"seqarena." in file.read_bytes() for file in files)


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_each_kind_of_damage_is_refused_and_a_file_managers_traces_are_none(folder, tmp_path):
    write_profile(folder, toys.reviews())
    damages = [
        ("manifest.json has changed", lambda copy: edit_manifest(copy, lambda own: own["spec"]["labels"].reverse())),
        ("manifest.json has changed", lambda copy: edit_manifest(copy, lambda own: own.pop("checksum"))),
        ("manifest.json has changed", lambda copy: edit_manifest(copy, lambda own: own["files"].clear())),
        (
            "manifest.json has",
            lambda copy: edit_manifest(copy, lambda own: own.update(format_version=1, checksum=None)),
        ),
        ("profile.json has changed", lambda copy: (copy / "profile.json").write_text("{}")),
        ("terms.json is missing", lambda copy: (copy / "model" / "terms.json").unlink()),
        ("adapter_config.json was added", lambda copy: (copy / "model" / "adapter_config.json").write_text("{}")),
    ]
    for number, (cause, damage) in enumerate(damages):
        damage(copy := shutil.copytree(folder, tmp_path / str(number)))
        with pytest.raises(InputError, match=cause):
            seqarena.load(copy)
    edit_manifest(folder, lambda _: None)  # only its layout changes
    (folder / "model" / ".DS_Store").write_text("icons")
    assert seqarena.load(folder).predict("superb")[0]["label"] == "good"
    (folder / "profile.json").unlink()  # which turns drift off
    assert seqarena.load(folder).predict("superb")[0]["label"] == "good"


@pytest.mark.parametrize("family", ["lookup", "feature_crf"])
def test_a_bundle_that_holds_names_from_training_says_so(family, tmp_path):
    (tmp_path / "people.conll").write_text(toys.conll(60))
    fitted = seqarena.fit(tmp_path / "people.conll", family=family, output=tmp_path / "bundle")
    assert any(b"omar" in file.read_bytes().lower() for file in (tmp_path / "bundle" / "model").iterdir())
    said = json.loads((tmp_path / "bundle" / "manifest.json").read_text())["training_text"]
    assert "people's names" in said
    assert (said in fitted.notes) == (family == "lookup")

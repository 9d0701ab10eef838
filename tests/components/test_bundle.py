import json

import pytest

from seqarena import InputError
from seqarena.components import catalog
from seqarena.components.bundle import Bundle
from seqarena.components.data.dataset import ReadOptions, SplitOptions
from seqarena.components.data.reader import read_frame
from seqarena.components.fitting import fit
from seqarena.components.training.control import Control
from tests import toys


def fitted_bundle():
    prepared = catalog.task_class("classify").prepare(read_frame(toys.reviews(), ReadOptions()), SplitOptions())
    return fit(prepared.task, "tfidf", {}, prepared.train, None, Control("accuracy")).bundle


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

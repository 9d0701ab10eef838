"""A model's files: its shards all reach the Bundle, its commit is recorded, and they choose no code or pickle."""

import hashlib
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import seqarena
from seqarena.components.base.errors import InputError
from seqarena.components.families.pretrained.files import Checkpoint
from tests.components.hub.server import NAME, remote
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import edit, write_model, write_writer

__all__ = ["remote"]

INDEX = "model.safetensors.index.json"
REVIEWS = pd.DataFrame(
    [(f"the {word} {i}", word) for i in range(20) for word in ("cat", "dog")], columns=["text", "label"]
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("model"), "bert", "AutoModel")


@pytest.fixture(scope="module")
def vector(original, tmp_path_factory):
    return imported(original, "embed", tmp_path_factory.mktemp("scratch")).predict(["the cat"])


@pytest.fixture
def folder(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "model"))


def shard(folder: Path, *names: str) -> Path:
    weights = load_file(whole := folder / "model.safetensors")
    places = {key: names[i % len(names)] for i, key in enumerate(weights)}
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        own = {key: weight for key, weight in weights.items() if places[key] == name}
        (save_file if name.endswith("safetensors") else torch.save)(own, folder / name)
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))
    whole.unlink()
    return folder


def test_an_import_takes_its_revision_with_every_shard_and_records_the_commit(folder, vector, remote, tmp_path):
    commit = remote.push(shard(folder, "a.safetensors", "more/b.safetensors"), "v1")
    remote.push(write_model(tmp_path / "newer", "bert", "AutoModel", seed=1))
    result = seqarena.import_model(f"hf:{NAME}@v1", task="embed", workspace=tmp_path / "arena", quiet=True)
    shutil.rmtree(remote.cache)
    assert (result["name"], result["commit"]) == ("model", commit)
    assert json.loads((Path(result["bundle"]) / "manifest.json").read_text())["settings"] == {"commit": commit}
    assert seqarena.load(result["bundle"]).predict(["the cat"]) == vector


def test_a_fit_records_its_commit_and_a_node_without_a_cache_fetches_that_one(folder, remote, tmp_path):
    commit, options = remote.push(folder), {"family": f"hf:{NAME}", "task": "classify"}
    first = seqarena.fit(REVIEWS, settings={"epochs": 0.2}, output=tmp_path / "bundle", **options)
    assert first.settings["commit"] == commit
    assert json.loads((tmp_path / "bundle/manifest.json").read_text())["settings"]["commit"] == commit
    remote.push(write_model(tmp_path / "newer", "bert", "AutoModel", seed=1))
    shutil.rmtree(remote.cache)
    again = seqarena.fit(REVIEWS, settings=first.settings, **options)
    assert again.model.predict(["the cat"]) == first.model.predict(["the cat"])


def test_a_missing_shard_or_tensor_is_refused(folder, tmp_path):
    lost = shard(folder, "a.safetensors", "b.safetensors") / "b.safetensors"
    lost.unlink()
    with pytest.raises(InputError, match=r"has no b\.safetensors"):
        seqarena.import_model(folder, task="embed", workspace=tmp_path / "arena")
    save_file({"other": torch.zeros(1)}, lost)
    with pytest.raises(InputError, match="has no weights for"):
        seqarena.import_model(folder, task="embed", workspace=tmp_path / "arena")


def test_a_table_that_is_tied_must_still_be_there_once(tmp_path):
    weights = load_file(file := write_writer(tmp_path / "model", "t5") / "model.safetensors")
    save_file({key: weight.clone() for key, weight in weights.items() if key != "shared.weight"}, file)
    with pytest.raises(InputError, match="has no weights for"):
        imported(file.parent, "summarize", tmp_path)


@pytest.mark.parametrize(("name", "cause"), [("b.bin", "not safetensors"), ("../b.safetensors", "outside")])
def test_an_index_may_name_no_pickle_and_no_file_elsewhere(name, cause, folder, tmp_path):
    with pytest.raises(InputError, match=cause):
        seqarena.import_model(shard(folder, "a.safetensors", name), task="embed", workspace=tmp_path / "arena")


@pytest.mark.parametrize(
    ("file", "settings", "cause"),
    [
        ("config.json", {"transformers_weights": "adapter_model.bin"}, "transformers_weights"),
        ("config.json", {"quantization_config": {"quant_method": "eetq"}}, "is quantized"),
        ("adapter_config.json", {"base_model_name_or_path": "elsewhere"}, "has an adapter"),
        ("tokenizer_config.json", {"tokenizer_class": "AutoModel"}, "tokenizer_class"),
    ],
)
def test_a_model_that_points_to_other_weights_is_refused(file, settings, cause, folder, tmp_path):
    torch.save(load_file(folder / "model.safetensors"), folder / "adapter_model.bin")
    edit(folder / file, **settings)
    with pytest.raises(InputError, match=cause):
        seqarena.import_model(folder, task="embed", workspace=tmp_path / "arena")


def test_a_config_chooses_no_kernel_and_no_code(folder, vector, remote, tmp_path):
    keys = ("attn_implementation", "_attn_implementation", "experts_implementation", "_experts_implementation_internal")
    choices = dict.fromkeys(keys, "maker/kernel") | {"auto_map": {"AutoModel": "own.Model"}}
    edit(folder / "config.json", **choices, text_config_of_ours=choices)
    assert imported(folder, "embed", tmp_path).predict(["the cat"]) == vector
    assert "maker/kernel" not in (tmp_path / "bundle/model/config.json").read_text()
    assert not remote.asked


@pytest.mark.parametrize("name", ["classify-hf-bert", "classify-imported"])
def test_nor_does_the_config_in_a_bundle(name, remote, tmp_path):
    bundle = Path(shutil.copytree(Path(__file__).parents[2] / "stored/v1" / name, tmp_path / name))
    instances = json.loads((bundle / "expected.json").read_text())["instances"][:1]
    expected = seqarena.load(bundle).predict(instances)
    edit(config := next(bundle.rglob("config.json")), attn_implementation="maker/kernel")
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    files[config.relative_to(bundle / "model").as_posix()] = hashlib.sha256(config.read_bytes()).hexdigest()
    edit(bundle / "manifest.json", files=files)
    assert (seqarena.load(bundle).predict(instances), remote.asked) == (expected, [])


def test_models_that_load_in_two_threads_both_get_their_tied_weights(tmp_path, monkeypatch):
    source = Checkpoint("tied", write_writer(tmp_path, "gpt2"))
    build, entered = transformers.GPT2LMHeadModel.post_init, []

    def slowly(model):
        """The second thread is still building when the first ties its weights."""
        entered.append(model)
        time.sleep(0.05 * len(entered))
        build(model)

    monkeypatch.setattr(transformers.GPT2LMHeadModel, "post_init", slowly)
    with ThreadPoolExecutor(2) as threads:
        models = list(threads.map(source.model, ["AutoModelForCausalLM"] * 2))
    assert all(model.lm_head.weight is model.transformer.wte.weight for model in models)

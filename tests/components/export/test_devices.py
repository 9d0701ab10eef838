"""`Bundle.load` onto a device. Without a GPU, `meta` shows that every weight goes there."""

import pytest
import torch
from torch import nn

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.ensemble import assemble
from seqarena.components.core.task import Model
from tests.components.export.test_onnx import leaves
from tests.components.imported.test_models import imported
from tests.components.imported.tiny import write_model, write_writer
from tests.components.tasks.forecast import toys as series
from tests.components.text.toys import fit, prepare, reviews, sentences
from tests.components.writing.toys import counting

SMALL = {"width": 16, "layers": 1, "epochs": 1}


def trained(prepared, family, folder, **settings):
    fit(prepared, family, validate=False, **settings).bundle.save(folder)
    return folder


def ensemble(folder):
    prepared = series.prepare(series.seasonal(80), horizon=4, season=12)
    members = {
        "naive": trained(prepared, "naive", folder / "naive"),
        "gru": trained(prepared, "gru", folder / "gru", **SMALL, windows_per_epoch=32),
    }
    manifest = Bundle.load(members["naive"]).manifest.model_copy(update={"family": "ensemble", "settings": {}})
    assemble(folder / "bundle", manifest, {"naive": 0.5, "gru": 0.5}, members)


CASES = {
    "tagger": (lambda at: trained(prepare(sentences(40)), "lstm", at / "bundle", **SMALL), "we saw Ada"),
    "translator": (lambda at: trained(prepare(counting(40)), "gru", at / "bundle", **SMALL), "eins zwei"),
    "ensemble": (ensemble, {"values": series.seasonal(40).tolist()}),
    "embedder": (lambda at: imported(write_model(at / "m", "bert", "AutoModel"), "embed", at), "the cat"),
    "filler": (lambda at: imported(write_model(at / "m", "bert", "AutoModelForMaskedLM"), "fill", at), "a [MASK]"),
    "generator": (lambda at: imported(write_writer(at / "m", "gpt2"), "generate", at), "the cat"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    make, instance = CASES[request.param]
    make(folder := tmp_path_factory.mktemp(request.param))
    return folder / "bundle", instance


def devices(held):
    """Of every tensor in the networks that a model holds."""
    if isinstance(held, nn.Module):
        return {tensor.device.type for tensor in (*held.parameters(), *held.buffers())}
    parts = vars(held) if isinstance(held, Model | Bundle) else held if isinstance(held, dict) else {}
    return set().union(*map(devices, parts.values()))


def test_every_weight_moves(case, monkeypatch):
    monkeypatch.setattr(torch, "get_device_module", lambda device: torch.cpu)
    assert devices(Bundle.load(case[0], "meta")) == {"meta"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_predicts_what_the_cpu_does(case):
    folder, instance = case
    bundle = Bundle.load(folder, "cuda")
    assert devices(bundle) == {"cuda"}
    expected = leaves(Bundle.load(folder).predict([instance]))
    assert leaves(bundle.predict([instance])) == pytest.approx(expected, rel=1e-2, abs=1e-3)


@pytest.mark.parametrize(("device", "cause"), [("cuda:99", "no device 'cuda:99'"), ("gpu", "'gpu' is not a device")])
def test_a_device_that_is_not_there_is_refused(case, device, cause):
    with pytest.raises(InputError, match=cause):
        Bundle.load(case[0], device)


def test_a_model_without_a_network_ignores_the_device(tmp_path):
    folder = trained(prepare(reviews()), "majority", tmp_path / "bundle")
    assert Bundle.load(folder, "cuda:99").predict(["good"]) == Bundle.load(folder).predict(["good"])

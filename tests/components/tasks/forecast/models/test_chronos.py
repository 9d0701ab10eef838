"""Chronos, on tiny models with random weights."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from chronos.chronos2.model import Chronos2Model
from huggingface_hub import constants
from safetensors.numpy import load_file, save_file

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.core.bundle import Bundle
from seqarena.components.tasks.forecast.data.series import Covariates, Series
from seqarena.components.tasks.forecast.data.spec import Covariate, ForecastSpec
from seqarena.components.tasks.forecast.models.chronos.choice import choose_chronos
from seqarena.components.tasks.forecast.models.chronos.learner import ChronosConfig, ChronosLearner
from seqarena.components.tasks.forecast.models.pretrained import cost
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast import shops
from tests.components.tasks.forecast.toys import fitted, noise, prepare, seasonal, walk
from tests.tiny_chronos import write_bolt, write_chronos_2

HISTORY = seasonal(70, slope=0.1)
COVARIATES = (
    Covariate(name="price", kind="known"),
    Covariate(name="visits", kind="past"),
    Covariate(name="size", kind="static"),
)


@pytest.fixture(scope="module")
def bolt(tmp_path_factory):
    return write_bolt(tmp_path_factory.mktemp("bolt"))


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return write_chronos_2(tmp_path_factory.mktemp("second"))


@pytest.fixture(params=["bolt", "second"])
def published(request):
    return request.getfixturevalue(request.param)


def spec(horizon=6, **changes):
    usual = {"season": 12, "frequency": None, "typical_length": 70, "transform": "none", "series": {}}
    return ForecastSpec(horizon=horizon, **usual | changes)


def model(folder, horizon=6, context=2048, device="cpu", **changes):
    config = ChronosConfig(model=str(folder), context=context)
    return ChronosLearner(Forecast(spec(horizon, **changes))).fit(None, None, config, FitContext("mase", device=device))


def series(values, covariates=None):
    return Series(None, np.arange(len(values)), np.array(values, dtype=float), covariates)


def forecast(chronos, values, covariates=None):
    return chronos.predict([series(values, covariates)])[0]


def makers_forecast(network, context, **inputs):
    if isinstance(network, Chronos2Model):
        inputs["num_output_patches"] = 2
    with torch.no_grad():
        output = network(torch.tensor(np.array(context), dtype=torch.float32), **inputs).quantile_preds[0].T.numpy()
    return np.sort(output[:6] if output.shape[1] == 9 else output[:6, 1:-1])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("length", [9, 599])
def test_answers_are_those_of_the_makers_package(published, device, length):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    network, folder = published
    values = seasonal(length, slope=0.02)
    values[1:6] = np.nan
    answer = forecast(model(folder, device=device), values)
    np.testing.assert_allclose(answer, makers_forecast(network, [values]), rtol=1e-4, atol=1e-3)


def test_covariates_are_read_as_the_makers_package_reads_them(second):
    network, folder = second
    visits, price = walk(70), noise(90, 1)
    visits[20:30] = np.nan
    future = torch.full((3, 6), torch.nan)
    future[2] = torch.tensor(price[70:76])
    expected = makers_forecast(
        network, [HISTORY, visits, price[:70]], future_covariates=future, group_ids=torch.zeros(3)
    )
    chronos = model(folder, covariates=COVARIATES)
    given = series(HISTORY, Covariates(visits[:, None], price[:, None], np.ones(1)))
    neighbour = series(walk(70), Covariates(np.full((70, 1), np.nan), np.ones((70, 1)), np.ones(1)))
    answers = chronos.predict([neighbour, given])
    np.testing.assert_allclose(answers[1], expected, rtol=1e-4, atol=1e-3)
    assert len(chronos.notes) == 1


def test_words_count_by_the_values_beside_them_and_not_by_their_order(second):
    chronos = model(second[1], horizon=20, covariates=(Covariate(name="w", kind="known", categories=("a", "b", "c")),))
    codes = np.arange(90.0) % 3
    codes[5] = np.nan
    first, renamed, other = (
        forecast(chronos, HISTORY, Covariates(np.empty((70, 0)), column[:, None], np.empty(0)))
        for column in (codes, (codes + 1) % 3, np.arange(90.0) % 2)
    )
    np.testing.assert_allclose(first, renamed, rtol=1e-5)
    assert not np.allclose(first, other)


def test_notes_warn_of_pretraining_and_of_unread_covariates_even_after_a_fallback(bolt):
    chronos = model(bolt[1], covariates=COVARIATES)
    assert "pretraining" in chronos.notes[0]
    assert (forecast(chronos, [0.1] * 30) == 0.1).all()
    assert [note.split()[0] for note in chronos.notes] == ["Chronos", "Chronos-Bolt", "1"]


@pytest.mark.parametrize("horizon", [1, 8, 21])
def test_neighbours_and_scale_change_nothing(published, horizon):
    chronos = model(published[1], horizon)
    alone = forecast(chronos, HISTORY)
    assert alone.shape == (horizon, 9)
    batch = chronos.predict([series(walk(70)), series(walk(300)), series(HISTORY), series([1e9, np.nan])])
    np.testing.assert_allclose(batch[2], alone, rtol=1e-4, atol=1e-3)
    for factor in (100, 1e90, 1e-200):
        np.testing.assert_allclose(forecast(chronos, factor * HISTORY) / factor, alone, rtol=1e-4, atol=1e-3)


def test_only_the_context_is_read(published):
    chronos = model(published[1], context=30)
    np.testing.assert_array_equal(forecast(chronos, HISTORY), forecast(chronos, HISTORY[-30:]))


def test_awkward_histories_give_finite_ordered_quantiles(published):
    chronos = model(published[1], horizon=11, context=64)
    gap = [np.nan] * 100
    for values in ([3], [3, 4], [*gap, 1, 2], [1, 2, *gap], [1, 2, *gap[:50]], [0] * 25 + [9], [1e-99, 1e99] * 9):
        answer = forecast(chronos, values)
        assert np.isfinite(answer).all()
        assert (np.diff(answer) >= 0).all()


def test_bundle_holds_half_precision_and_agrees_without_its_source(published, tmp_path):
    source = shutil.copytree(published[1], tmp_path / "source")
    bundle = fitted(prepare(HISTORY, "MS", horizon=6), "chronos", model=str(source)).bundle
    shutil.rmtree(source)
    bundle.save(tmp_path / "bundle")
    assert {w.dtype.name for w in load_file(tmp_path / "bundle/model/model.safetensors").values()} == {"float16"}
    for copy in (Bundle.load(tmp_path / "bundle").model, pickle.loads(pickle.dumps(bundle.model))):
        np.testing.assert_array_equal(forecast(copy, HISTORY), forecast(bundle.model, HISTORY))


def test_offline_is_a_skip(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SkippedError, match="offline"):
        model("amazon/chronos-2")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("config.json", json.dumps({"architectures": ["BertModel"]}), "neither a Chronos-Bolt nor"),
        ("config.json", "{", "cannot be read"),
        ("model.safetensors", "cut short", "cannot be read"),
    ],
)
def test_a_folder_of_something_else_is_refused(bolt, tmp_path, file, text, message):
    (shutil.copytree(bolt[1], tmp_path / "other") / file).write_text(text)
    with pytest.raises(InputError, match=message):
        model(tmp_path / "other")


def test_a_checkpoints_own_code_and_kernels_are_never_loaded(published, tmp_path):
    folder = shutil.copytree(published[1], tmp_path / "model")
    (folder / "own.py").write_text("raise SystemExit")
    config = json.loads((folder / "config.json").read_text())
    config |= {"auto_map": {"AutoModel": "own.Model"}, "attn_implementation": "nobody/kernels"}
    (folder / "config.json").write_text(json.dumps(config))
    np.testing.assert_array_equal(forecast(model(folder), HISTORY), forecast(model(published[1]), HISTORY))


def test_a_missing_weight_is_refused(published, tmp_path):
    file = shutil.copytree(published[1], tmp_path / "model") / "model.safetensors"
    save_file({name: w for name, w in load_file(file).items() if "final_layer_norm" not in name}, file)
    with pytest.raises(InputError, match=r"no weights for '\w+coder\.final_layer_norm"):
        model(file.parent)


def test_an_enormous_covariate_does_not_reach_its_neighbours(second):
    chronos = model(second[1], covariates=COVARIATES[:1])
    usual, enormous = (Covariates(np.empty((70, 0)), noise(76)[:, None], np.empty(0)) for _ in range(2))
    enormous.known[-1] = 1e200
    answers = chronos.predict([series(HISTORY, enormous), series(HISTORY, usual)])
    np.testing.assert_allclose(answers[1], forecast(chronos, HISTORY, usual), rtol=1e-4, atol=1e-3)


def test_choice_shrinks_with_the_time(monkeypatch):
    monkeypatch.setattr(cost, "_core_flops", lambda: 70e9)
    hourly = spec(48, season=24, long_seasons=(168,), typical_length=800)

    def chosen(problem, seconds, gpu=False):
        choice = choose_chronos(problem, 830, seconds, gpu=gpu, stated={}).settings
        return choice and (choice["model"].removeprefix("amazon/chronos-"), choice["context"])

    assert chosen(hourly, None) == chosen(hourly, 60, gpu=True) == ("2", 8192)
    assert chosen(hourly, 140) == ("2", 512)
    assert chosen(hourly, 70) == ("2", 256)
    assert chosen(hourly, 50) == ("bolt-small", 2048)
    assert chosen(hourly, 19) == ("bolt-small", 192)
    assert chosen(hourly, 9.2) == ("bolt-tiny", 192)
    assert chosen(hourly, 6) is None  # the import alone takes that long
    assert chosen(spec(8, season=4, typical_length=90), 60) == ("2", 8192)


def test_a_hierarchy_is_forecast_jointly_wherever_chronos_2_fits(monkeypatch):
    monkeypatch.setattr(cost, "_core_flops", lambda: 70e9)
    summed = shops.prepare(shops.sales()).task.spec

    def chosen(problem, seconds, **stated):
        return choose_chronos(problem, 2000, seconds, gpu=False, stated=stated).settings

    assert chosen(summed, None)["joint"] is chosen(summed, 1000)["joint"] is True
    assert "joint" not in chosen(summed, 20) | chosen(summed, 1000, joint=False) | chosen(spec(), 1000)


def test_fine_tuning_is_chosen_only_with_ample_time_or_when_asked_for(monkeypatch):
    monkeypatch.setattr(cost, "_core_flops", lambda: 70e9)

    def chosen(seconds, gpu=False, **stated):
        return choose_chronos(spec(typical_length=500), 400, seconds, gpu=gpu, stated=stated).settings

    assert "lora" not in chosen(600) | chosen(None) | chosen(86_400, lora=0)
    assert chosen(86_400)["lora"] == chosen(200, gpu=True)["lora"] == 8
    assert chosen(20)["model"] != "amazon/chronos-2" == chosen(20, lora=4)["model"]


def test_the_mean_of_slow_demand_comes_from_all_the_quantiles(second):
    network, folder = second
    sales = np.random.default_rng(0).poisson(0.3, 70).astype(float)
    with torch.no_grad():
        output = network(torch.tensor(sales[None], dtype=torch.float32), num_output_patches=2).quantile_preds[0, :, :6]
    quantiles, levels = np.sort(output.T.numpy()).clip(0, sales.max()), np.array(network.chronos_config.quantiles)
    expected = [np.interp(np.linspace(0, 1, 20_001), levels, step).mean() for step in quantiles]
    np.testing.assert_allclose(forecast(model(folder, intermittent=1.0), sales)[:, 9], expected, atol=1e-3)
    growing = forecast(model(folder, intermittent=1.0), np.arange(1.0, 71) ** 2)
    assert ((growing[:, 0] < growing[:, 9]) & (growing[:, 9] < growing[:, 8])).all()
    beyond_one_pass = model(folder, 21, intermittent=1.0).predict([series(sales), series([0] * 9)])
    assert np.shape(beyond_one_pass) == (2, 21, 10)


def test_loading_a_saved_model_imports_no_torch(bolt, tmp_path):
    model(bolt[1]).save(tmp_path)
    script = f"""
import sys, pathlib
from seqarena.components.tasks.forecast.models.chronos.learner import ChronosConfig, ChronosLearner
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.task import Forecast
spec = ForecastSpec.model_validate_json({spec().model_dump_json()!r})
model = ChronosLearner(Forecast(spec)).load(pathlib.Path({str(tmp_path)!r}), ChronosConfig())
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_loaded_model_moves_to_a_device(published):
    chronos, histories = model(published[1]), [Series(None, np.arange(len(HISTORY)), HISTORY)]
    expected = chronos.predict(histories)
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        chronos.move("cuda:99")
    chronos.move(device := "cuda" if torch.cuda.is_available() else "cpu")
    np.testing.assert_allclose(chronos.predict(histories), expected, rtol=1e-3)
    assert chronos.network.model.device.type == device


def test_a_slight_change_in_a_covariate_that_was_constant_has_a_slight_effect(second):
    """Fails if `instance_norm.eps`, which the makers do not document, stops being the scale of a constant."""
    chronos, known = model(second[1], covariates=COVARIATES), np.ones((76, 1))
    usual = forecast(chronos, HISTORY, Covariates(noise(70)[:, None], known, np.ones(1)))
    known[70:] += 1e-4
    changed = forecast(chronos, HISTORY, Covariates(noise(70)[:, None], known, np.ones(1)))
    np.testing.assert_allclose(changed, usual, atol=0.01)

"""TimesFM, on a tiny model with random weights."""

import shutil

import numpy as np
import pytest
import torch
from transformers import TimesFm2_5Config, TimesFm2_5ModelForPrediction

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.tasks.forecast.models.pretrained import cost
from seqarena.components.tasks.forecast.models.timesfm import TimesFmConfig, TimesFmLearner
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.models.test_chronos import COVARIATES, HISTORY, forecast, series, spec
from tests.components.tasks.forecast.toys import fitted, prepare, seasonal, walk
from tests.tiny_chronos import write_bolt, write_with_random_weights


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 8, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2}
    steps = {"patch_length": 4, "context_length": 128, "horizon_length": 8, "output_quantile_len": 16}
    network = TimesFm2_5ModelForPrediction(TimesFm2_5Config(**sizes, **heads, **steps))
    return write_with_random_weights(network, tmp_path_factory.mktemp("timesfm"))


def model(folder, horizon=6, context=2048, **changes):
    config = TimesFmConfig(model=str(folder), context=context)
    return TimesFmLearner(Forecast(spec(horizon, **changes))).fit(None, None, config, FitContext("mase"))


@pytest.mark.parametrize("length", [9, 70, 300])
def test_answers_are_those_of_transformers(published, length):
    network, folder = published
    values = seasonal(length, slope=0.02)
    with torch.no_grad():
        expected = network([torch.tensor(values, dtype=torch.float32)], truncate_negative=False).full_predictions
    np.testing.assert_allclose(forecast(model(folder), values), np.sort(expected[0, :6, 1:]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("horizon", [1, 21])
def test_neighbours_and_scale_change_nothing(published, horizon):
    timesfm = model(published[1], horizon)
    alone = forecast(timesfm, HISTORY)
    assert alone.shape == (horizon, 9)
    batch = timesfm.predict([series(walk(69) - 50), series(walk(300)), series(HISTORY), series([1e9, np.nan])])
    np.testing.assert_allclose(batch[2], alone, rtol=1e-4, atol=1e-3)
    for factor in (1e90, 1e-200):
        np.testing.assert_allclose(forecast(timesfm, factor * HISTORY) / factor, alone, rtol=1e-4, atol=1e-3)


def test_gaps_are_bridged_and_only_the_context_is_read(published):
    timesfm, line = model(published[1], context=30), np.arange(50.0)
    gappy = np.where((line < 20) | (line % 7 == 3), np.nan, line)
    np.testing.assert_allclose(forecast(timesfm, gappy), forecast(timesfm, line), rtol=1e-4, atol=1e-3)
    assert len(timesfm.notes) == 1  # neither was a naive forecast


def test_its_bundle_agrees_without_its_source(published, tmp_path):
    source = shutil.copytree(published[1], tmp_path / "source")
    bundle = fitted(prepare(HISTORY, "MS", horizon=6), "timesfm", model=str(source)).bundle
    shutil.rmtree(source)
    bundle.save(tmp_path / "bundle")
    reloaded = Bundle.load(tmp_path / "bundle").model
    np.testing.assert_array_equal(forecast(reloaded, HISTORY), forecast(bundle.model, HISTORY))


def test_it_says_that_it_reads_no_covariates(published):
    assert model(published[1], covariates=COVARIATES).notes[1] == "TimesFM reads no covariates."


def test_another_kind_of_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"is no TimesFM 2\.5"):
        model(write_bolt(tmp_path)[1])


def test_it_joins_a_race_unasked_only_with_time_over_and_always_when_named(monkeypatch):
    monkeypatch.setattr(cost, "_core_flops", lambda: 70e9)
    learner = TimesFmLearner(Forecast(spec(typical_length=2000)))
    for cases, seconds, gpu in ((10, 180, False), (10, 180, True), (10, None, False), (1000, 700, False)):
        choice = learner.choose(cases, seconds, gpu=gpu, stated=None)
        assert choice.settings is None
        assert "name it in --families" in choice.reason
    assert learner.choose(1000, 700, gpu=True, stated=None).settings["context"] == 8192
    assert learner.choose(1000, 5, gpu=False, stated={}).settings["context"] == 64

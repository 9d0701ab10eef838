import shutil

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.ensemble import assemble
from seqarena.components.tasks.forecast.data.spec import NORMAL
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.models.ensemble import blend
from tests.components.tasks.forecast.toys import fitted, noise, prepare, quantiles, seasonal


def truth_of(series, length, horizon=4):
    prepared = prepare({f"s{n}": noise(length, n) for n in range(series)}, horizon=horizon, test_size=0, season=1)
    return prepared.task.cases(prepared.validation, prepared.train).truth


def erring(truth, size, seed):
    median = truth.actual + size * np.random.default_rng(seed).normal(size=truth.actual.shape)
    return median[..., None] + np.append(NORMAL, 0)


def anything(members):
    return True


@pytest.mark.parametrize("metric", ["mase", "rmse", "wql", "rmsse"])
def test_members_with_independent_errors_share_the_weight_and_a_poor_one_gets_none(metric):
    truth = truth_of(40, 100)
    forecasts = {"a": erring(truth, 1, 0), "b": erring(truth, 1, 1), "poor": erring(truth, 20, 2)}
    weights, held_out = blend(forecasts, truth, metric, anything)
    assert weights == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.1)
    assert sum(weights.values()) == pytest.approx(1)
    together, alone = (ForecastScorecard(each[..., :9], truth).value(metric) for each in (held_out, forecasts["a"]))
    assert together < 0.9 * alone


def test_thin_evidence_leaves_each_kind_of_model_its_share_and_ample_evidence_does_not():
    def weights_on(truth):
        best, shared = erring(truth, 1, 0), truth.actual[..., None] + np.append(NORMAL, 0)
        networks = {family: best + 0.001 * place for place, family in enumerate(["lstm", "gru", "cnn", "dense"])}
        return blend({**networks, "ets": shared + 1.07 * (best - shared)}, truth, "mase", anything)[0]

    thin, ample = weights_on(truth_of(40, 24)), weights_on(truth_of(1, 3000))
    assert 0.2 < thin["ets"] < 0.5
    assert ample.get("ets", 0) < 0.15


@pytest.mark.parametrize(("series", "length"), [(1, 200), (12, 30), (2, 30)])
def test_no_case_is_scored_under_weights_that_saw_its_answer(series, length):
    truth = truth_of(series, length)
    forecasts = {str(seed): erring(truth, 1, seed) for seed in range(6)}
    before = blend(forecasts, truth, "mase", anything)
    truth.actual[0] += 3 * (forecasts["5"][0, :, 4] - truth.actual[0])
    np.testing.assert_array_equal(blend(forecasts, truth, "mase", anything)[1][0], before[1][0])


def test_members_that_cannot_be_afforded_together_stay_apart():
    truth = truth_of(40, 100)
    forecasts = {name: erring(truth, 1, seed) for seed, name in enumerate("abc")}
    weights, _ = blend(forecasts, truth, "mase", lambda members: not {"a", "b"} <= set(members))
    assert set(weights) in ({"a", "c"}, {"b", "c"})


def test_one_validation_forecast_is_scored_under_the_default_weights():
    truth = truth_of(1, 30)
    forecasts = {"ets": erring(truth, 1, 0), "gbm": erring(truth, 5, 1), "naive": erring(truth, 0, 2)}
    np.testing.assert_allclose(blend(forecasts, truth, "mase", anything)[1], (forecasts["ets"] + forecasts["gbm"]) / 2)


def test_a_forecast_is_not_scored_under_weights_that_saw_its_values_from_another_origin():
    prepared = prepare(noise(80), horizon=6, test_size=0, season=1)
    truth = prepared.task.cases(prepared.validation, prepared.train, thin=True).truth
    assert truth.overlap > 2
    forecasts = {str(seed): np.nan_to_num(erring(truth, 1, seed)) for seed in range(4)}
    before = blend(forecasts, truth, "mase", anything)[1][0]
    is_shared = truth.start[:, None] + np.arange(6) < truth.start[0] + 6
    truth.actual[is_shared] = forecasts["3"][..., 4][is_shared]
    np.testing.assert_array_equal(blend(forecasts, truth, "mase", anything)[1][0], before)


def test_its_bundle_stands_alone_and_answers_the_weighted_mean_of_its_members(tmp_path):
    prepared, weights = prepare(seasonal(120, slope=0.1), "MS", horizon=3), {"gbm": 0.75, "seasonal_naive": 0.25}
    members = {family: fitted(prepared, family).bundle for family in weights}
    for family, member in members.items():
        member.save(tmp_path / "members" / family)
    manifest = members["gbm"].manifest.model_copy(update={"family": "ensemble", "settings": {}, "calibration": {}})
    assemble(tmp_path / "ensemble", manifest, weights, {family: tmp_path / "members" / family for family in weights})
    shutil.rmtree(tmp_path / "members")

    request = [{"values": seasonal(50, seed=3)}, {"values": [0.1] * 40}]
    ensemble = Bundle.load(tmp_path / "ensemble")
    answer, constant = ensemble.predict(request)
    expected = sum(weight * quantiles(members[family].predict(request)[0]) for family, weight in weights.items())
    np.testing.assert_allclose(quantiles(answer), expected)
    assert constant["forecast"] == [0.1] * 3

    ensemble.save(tmp_path / "again")
    assert Bundle.load(tmp_path / "again").predict(request) == [answer, constant]
    (tmp_path / "again" / "model" / "00" / "model" / "direct.txt").write_text("")
    with pytest.raises(InputError, match="damaged"):
        Bundle.load(tmp_path / "again")

import numpy as np
import pytest
from scipy import stats

from seqarena.components.regression.drift import PredictedValues
from seqarena.components.regression.scorecard import METRICS, RegressionScorecard


def noisy(noise, seed=0, size=200):
    truth = np.random.default_rng(0).integers(0, 11, size) / 2
    return truth + np.random.default_rng(seed + 1).normal(0, noise, size), truth


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e6, 1e12), (1e-9, 0)])
def test_the_metrics_equal_scipys_at_any_scale(scale, offset):
    predicted, truth = (values.round(1) * scale + offset for values in noisy(1.0))
    expected = {
        "rmse": np.sqrt(np.mean((predicted - truth) ** 2)),
        "mae": np.mean(np.abs(predicted - truth)),
        "pearson": stats.pearsonr(predicted, truth)[0],
        "spearman": stats.spearmanr(predicted, truth)[0],
    }
    assert RegressionScorecard(predicted, truth).metrics == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("metric", METRICS)
def test_a_better_model_wins_the_paired_test_and_an_equal_one_does_not(metric):
    good, twin, poor = (RegressionScorecard(*noisy(noise, seed)) for seed, noise in enumerate([1, 1, 3]))
    low, high = good.interval(metric)
    assert low < good.metrics[metric] < high
    assert good.p_value(poor, metric) < 0.01
    assert poor.p_value(good, metric) > 0.9
    assert 0.01 < good.p_value(twin, metric) < 0.99


def test_a_constant_has_no_correlation_and_can_still_be_compared():
    predicted, truth = noisy(1.0)
    constant = RegressionScorecard(np.full(len(truth), 0.1), truth)
    assert constant.metrics["pearson"] == constant.metrics["spearman"] == 0
    assert constant.interval("spearman") == (0, 0)
    assert RegressionScorecard(predicted, truth).p_value(constant, "pearson") < 0.01


def test_shifted_predictions_drift_and_a_fresh_sample_does_not():
    rng = np.random.default_rng(0)
    signal = PredictedValues.of(rng.normal(3, 1, 300))
    assert signal.score(rng.normal(3, 1, 100))[0] < 1 < signal.score(rng.normal(5, 1, 100))[0]

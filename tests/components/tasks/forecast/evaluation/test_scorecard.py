import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

from benchmarks.verdict import Design, rejection_rate
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.reading.reader import read_dataset
from seqarena.components.tasks.forecast.data.spec import LEVELS, NORMAL
from seqarena.components.tasks.forecast.distribution.bands import apply_widths
from seqarena.components.tasks.forecast.evaluation.calibration import fit_widths
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import dataset, fitted, noise, prepare, seasonal, walk
from tests.shared import shared_file


def marked(series, held_out, forecasts):
    """Bands of plus and minus one around `forecasts` of each series' last `held_out` steps, with season 2."""
    task, frame = prepare(walk(50), horizon=held_out, season=2).task, dataset(series).frame
    late = frame["time"] > frame["time"].max() - held_out
    truth = task.cases(frame[late], frame[~late]).truth
    return ForecastScorecard(np.array(forecasts)[..., None] + np.linspace(-1, 1, 9), truth)


def test_metrics_match_values_worked_by_hand():
    series = {"a": [1, 2, 3, 6, 5, 8], "b": [10, 30, 20, 40, np.nan, 0], "flat": [4, 4, 4, 4, 4, 4]}
    card = marked(series, 2, [[5.5, 5], [99, 2], [4, 4]])
    actual, errors = np.array([5, 8, 0, 4, 4]), np.array([0.5, 3, 2, 0, 0])
    bands = np.array([5.5, 5, 2, 4, 4])[:, None] + np.linspace(-1, 1, 9)
    losses = [mean_pinball_loss(actual, bands[:, i], alpha=level) for i, level in enumerate(LEVELS)]
    assert card.metrics == pytest.approx(
        {
            "mase": (1.75 / 3 + 2 / 10) / 2,
            "rmse": np.sqrt(np.mean(errors**2)),
            "mae": 1.1,
            "smape": ((200 * 0.5 / 10.5 + 200 * 3 / 13) / 2 + 200 + 0) / 3,
            "wql": 2 * np.mean(losses) / actual.mean(),
            "wape": 5.5 / 21,
            "rmsse": (np.sqrt(4.625 / 10) + 2 / 10) / 2,
            "bias": -0.5 / 21,
            "coverage": 3 / 5,
        }
    )
    assert [entry["id"] for entry in card.breakdown()["worst"]] == ["a", "b"]
    assert card.details()["windows"][1]["actual"] == [None, 0]


def test_all_zeros_divide_by_nothing():
    metrics = marked([0] * 8, 2, [[0, 0]]).metrics
    assert (metrics["mase"], metrics["smape"]) == (0, 0)
    assert "wql" not in metrics


def test_exact_cycle_is_scaled_by_its_one_step_changes():
    assert marked([1, 3] * 4, 2, [[2, 4]]).metrics["mase"] == 0.5


def test_seasonal_naive_on_m4_hourly_has_the_published_scores():
    train, test = (
        read_dataset(shared_file(f"forecast/m4_hourly_{part}"), ReadOptions(), "forecast")
        for part in ("train.csv.gz", "test.csv")
    )
    prepared = Forecast.prepare(train, SplitOptions(horizon=48), test=test)
    cases = prepared.task.cases(prepared.test, pd.concat([prepared.train, prepared.validation]))
    metrics = prepared.task.score(fitted(prepared, "seasonal_naive").bundle.predict(cases.instances), cases).metrics
    assert (round(metrics["mase"], 3), round(metrics["smape"], 2)) == (1.193, 13.91)


@pytest.mark.parametrize(
    ("series", "length", "horizon"), [(1, 600, 3), (30, 60, 8), (1, 144, 12)], ids=["origins", "series", "points"]
)
def test_interval_surrounds_the_score_and_is_repeatable(series, length, horizon):
    prepared = prepare({f"s{n}": seasonal(length, seed=n) for n in range(series)}, horizon=horizon, season=12)
    card, rival = (fitted(prepared, family).scorecard for family in ("seasonal_naive", "naive"))
    for metric, value in card.metrics.items():
        low, high = card.interval(metric)
        assert low < value < high
        assert card.interval(metric) == (low, high)
        low, high = card.difference_interval(rival, metric)
        assert low < value - rival.metrics[metric] < high


def test_too_few_cases_give_neither_an_interval_nor_a_test():
    card = marked(walk(20), 3, [[0, 0, 0]])
    assert card.interval("mase") is None
    assert card.p_value(card, "mase") is None


@pytest.mark.parametrize("metric", ["mase", "rmse", "mae", "smape", "wql"])
@pytest.mark.parametrize(("series", "length"), [(1, 600), (40, 60)])
def test_better_model_wins_by_any_metric_and_the_test_is_one_sided(metric, series, length):
    prepared = prepare({f"s{n}": seasonal(length, seed=n) for n in range(series)}, horizon=9, season=12)
    good, bad = (fitted(prepared, family).scorecard for family in ("seasonal_naive", "naive"))
    assert good.p_value(bad, metric) < 0.01
    assert bad.p_value(good, metric) > 0.99
    assert good.p_value(good, metric) == 1


@pytest.mark.parametrize("design", [Design(1, 12, 5), Design(8, 20, 5, 0.6), Design(40, 1, 8, 0.6)], ids=str)
def test_random_walks_are_seldom_declared_predictable(design):
    assert rejection_rate(design, "drift", runs=100) <= 0.08


@pytest.mark.parametrize("design", [Design(1, 200, 1), Design(8, 98, 5, 0.6), Design(100, 1, 1)], ids=str)
def test_predictable_walks_are_recognised(design):
    assert rejection_rate(design, "informed", runs=10) >= 0.9


def test_details_are_bounded_json_and_show_the_same_series_for_every_model():
    prepared = prepare({f"s{n}": seasonal(1500, seed=n) for n in range(6)}, "D", horizon=7)
    first, second = (fitted(prepared, family).scorecard.details() for family in ("naive", "seasonal_naive"))
    assert json.loads(json.dumps(first, allow_nan=False)) == first
    assert [w["id"] for w in first["windows"]] == [w["id"] for w in second["windows"]]
    assert (len(first["windows"]), len(first["windows"][0]["time"]), len(first["by_step"])) == (3, 119, 7)


def test_calibration_restores_coverage_and_keeps_the_median():
    actual, narrow = noise((2000, 2)), np.broadcast_to(0.5 * NORMAL, (2000, 2, 9))
    widened = apply_widths(narrow, fit_widths(narrow, actual))
    np.testing.assert_allclose(widened[0, 0], NORMAL, atol=0.05)
    assert (widened[..., 4] == 0).all()


def test_calibration_on_few_cases_stays_nearer_to_no_change():
    narrow = np.broadcast_to(0.5 * NORMAL, (200, 1, 9))
    few, many = (fit_widths(narrow[:count], np.full((count, 1), 2.0))[-1] for count in (2, 200))
    assert 1 < few < 0.6 * many


def test_calibrated_bands_never_cross():
    assert (np.diff(apply_widths(NORMAL, [10, 0.1, 3, 0.1])) >= 0).all()

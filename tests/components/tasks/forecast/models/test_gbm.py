import time

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from seqarena.components.base.errors import SkippedError
from seqarena.components.fitting import fit
from seqarena.components.tasks.forecast.data.series import Series
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.forecast.features.feature_table import FeatureTable, reach
from seqarena.components.tasks.forecast.features.panel import latest
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.toys import fitted, noise, prepare, seasonal

QUICK = {"rows": 4000, "rounds": 60}


def mase(prepared, family="gbm", **settings):
    return fitted(prepared, family, **(QUICK | settings if family == "gbm" else settings)).scorecard.metrics["mase"]


@pytest.fixture(scope="module")
def shops():
    return prepare({f"s{n}": 10**n * seasonal(200, seed=n, slope=0.05) for n in range(4)}, "MS", horizon=6)


@pytest.mark.parametrize("strategy", ["direct", "recursive", "both"])
def test_each_strategy_beats_seasonal_naive_on_series_of_unlike_scales(shops, strategy):
    assert mase(shops, strategy=strategy) < 0.7 * mase(shops, "seasonal_naive")


@pytest.mark.parametrize("recursive", [False, True])
def test_a_row_cannot_see_its_own_step_or_any_later_one(shops, recursive):
    spec = shops.task.spec.model_copy(update={"long_seasons": (24,), "horizon": 30})
    steps = reach(spec)
    excerpts = latest(spec, [Series(None, np.arange(steps), seasonal(steps))], steps)
    for step in (0, 11, 12, 29):
        rows = []
        for seed in (1, 2):
            paths, future = (
                FeatureTable(spec, excerpts, np.empty((1, 30, 0)), recursive=recursive),
                noise(30, seed)[None],
            )
            future[:, : step * recursive] = 1.0  # recursion does see the steps before its own
            paths.extend(0, future)
            rows.append(paths.rows(np.array([[step]])))
        np.testing.assert_array_equal(rows[0][1], rows[1][1])
        assert rows[0][0] == rows[1][0]


def test_a_walk_is_measured_from_its_last_value_though_the_calendar_has_a_week():
    prepared = prepare({str(n): lfilter([1], [1, -0.6], noise(600, n)).cumsum() for n in range(4)}, "D", horizon=1)
    assert mase(prepared) < 0.9 * mase(prepared, "naive")


def test_the_calendar_shows_what_no_lag_can_and_a_request_may_lack_it():
    days = pd.date_range("2000-01-01", periods=900)
    prepared = prepare(20 + noise(900) + 15 * (days.day == 1), "D", horizon=7, test_size=0)
    result = fitted(prepared, "gbm", rows=8000, rounds=200)
    history = {"values": 20 + noise(181, 5), "time": days[:181].to_numpy()}  # to 29 June
    dated, undated = result.bundle.predict([history, {"values": history["values"]}])
    assert dated["time"][np.argmax(dated["forecast"])] == "2000-07-01"
    assert max(dated["forecast"]) > 25 > max(undated["forecast"])


def with_covariate(kind, covariate, effect):
    prepared = prepare({"a": seasonal(len(effect)) + effect}, horizon=3, season=12, test_size=0)
    task = Forecast(prepared.task.spec.model_copy(update={"covariates": (Covariate(name="x", kind=kind),)}))
    train, validation = (
        part.assign(**{"covariate:x": covariate[part["time"] - 1]}) for part in (prepared.train, prepared.validation)
    )
    result = fit(task, "gbm", QUICK, train, task.cases(validation, train), FitContext("mase"))
    return result.scorecard.metrics["mase"], mase(prepared)


def test_a_known_covariate_lowers_the_error():
    promotion = (noise(600, 1) > 0.7).astype(float)
    given, without = with_covariate("known", promotion, 4 * promotion)
    assert given < 0.5 * without


def test_a_past_covariate_helps_if_it_leads_and_not_if_it_only_coincides():
    driver = noise(600, 1)
    leading, without = with_covariate("past", driver, 2 * np.roll(driver, 3))
    assert leading < 0.7 * without
    coinciding, without = with_covariate("past", driver, 2 * driver)
    assert coinciding > 0.9 * without


def test_a_deadline_cuts_the_rounds_and_says_so(shops):
    fit_context = FitContext("mase", deadline=time.time())
    model = fit(shops.task, "gbm", {"rounds": 5000}, shops.train, None, fit_context).bundle.model
    assert "of 5000 direct rounds" in model.notes[0]


def test_the_seed_decides_the_fit(shops):
    first, again, other = (
        fit(shops.task, "gbm", QUICK, shops.train, None, FitContext("mase", seed)).bundle.predict(
            [{"values": seasonal(60)}]
        )
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_series_with_nothing_to_learn_skip_it():
    with pytest.raises(SkippedError, match="too short or too flat"):
        fitted(prepare(np.ones(60), horizon=2), "gbm")

"""New series, which borrow from those that share their static covariates, and discontinued ones."""

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.core.bundle import Manifest, copy_bundle
from tests.components.tasks.forecast.promotions import HORIZON, WEEK, fit, item, shop

COVARIATES = {"known_covariates": "promo", "static_covariates": "kind"}
MONDAY = "2024-10-07"  # the first day to forecast


@pytest.fixture(scope="module", params=["naive", "linear"])
def model(request):
    return fit(shop(), request.param, **COVARIATES).model


def new(kind, values=(), promo=0):
    time = pd.date_range(end="2024-10-06", periods=len(values)).strftime("%F").tolist() or [MONDAY]
    covariates = {"kind": kind, "promo": [0] * len(values) + [promo] * HORIZON}
    return {"id": "new", "values": list(values), "time": time, "covariates": covariates}


def test_a_series_with_no_value_gets_the_level_the_week_and_the_promotions_of_its_kind(model):
    fast, promoted, slow = model.predict([new("fast"), new("fast", promo=1), new("slow")])
    assert fast["time"][0] == MONDAY
    assert fast["mean"] == pytest.approx(100 * WEEK, rel=0.15)
    assert sum(promoted["mean"]) == pytest.approx(2 * sum(fast["mean"]), rel=0.1)
    assert np.mean(slow["mean"]) == pytest.approx(5, rel=0.15)
    assert fast["quantiles"]["0.1"][0] < 75 < 85 < fast["quantiles"]["0.9"][0]


def test_a_few_values_are_pulled_towards_the_peers_unless_they_are_plainly_unlike_them(model):
    quiet, unlike = model.predict([new("slow", [2]), new("slow", [440, 600, 440])])
    assert 3 < np.mean(quiet["mean"]) < 5
    assert np.mean(unlike["mean"]) == pytest.approx(400, rel=0.1)


def test_an_established_series_borrows_nothing(model):
    values = item("x", 30)["units"][:60].tolist()
    fast, slow = model.predict([new("fast", values), new("slow", values)])
    assert fast == slow


def test_a_series_with_only_planned_rows_in_a_table_is_forecast_from_its_first(model):
    predictions = model.predict(shop(item("next", 100, days=0, start="2024-10-09")[:-2]))
    assert (predictions[-1]["id"], predictions[-1]["time"][0]) == ("next", "2024-10-09")
    assert 80 < np.mean(predictions[-1]["mean"]) < 160


def test_a_series_with_no_value_needs_only_its_static_covariates(model):
    empty, blank = model.predict([{"values": values, "covariates": {"kind": "slow"}} for values in ([], [None])])
    assert empty == blank
    assert empty["time"][0] == MONDAY
    with pytest.raises(seqarena.InputError, match="'covariates' lacks 'kind'"):
        model.predict({"values": []})


def test_without_static_covariates_a_series_with_no_value_is_refused():
    with pytest.raises(seqarena.InputError, match=r"'values' is empty.*--static-covariates"):
        fit(shop()).model.predict({"values": []})


@pytest.mark.parametrize(("frequency", "first"), [("ME", "2031-02-28"), ("MS", "2031-03-01"), ("B", "2031-03-03")])
def test_a_new_series_starts_at_its_first_time_on_any_calendar(frequency, first):
    dates = pd.date_range("2020-01-01", periods=80, freq=frequency)
    table = pd.concat([item(name, 50, days=80)[:80].assign(date=dates) for name in "ab"])
    request = {"values": [], "time": [first], "covariates": {"kind": "fast"}}
    (prediction,) = fit(table, static_covariates="kind").model.predict(request)
    assert prediction["time"] == pd.date_range(first, periods=HORIZON, freq=frequency).strftime("%F").tolist()


def test_series_that_wander_keep_their_last_value():
    table = shop()
    table["units"] += 1000 + 30 * np.random.default_rng(0).normal(size=len(table)).cumsum()
    request = {"values": [5, 7, 6], "covariates": {"kind": "fast"}}
    assert fit(table, static_covariates="kind").model.predict(request)[0]["forecast"] == [6] * HORIZON


def test_a_discontinued_series_gets_zero_and_needs_no_planned_rows():
    table = shop(item("gone", 100, days=200)[:200])
    model = fit(table, "linear", fill="zero", **COVARIATES).model
    gone = model.predict(table, parameters={"quantiles": [0.99], "total": True})[-1]
    assert (gone["id"], gone["time"][0], gone["mean"]) == ("gone", MONDAY, [0] * HORIZON)
    assert gone["total"] == {"mean": 0, "quantiles": {"0.99": 0}}


def test_a_model_with_no_peers_sets_aside_a_tables_series_that_has_only_future_rows(tmp_path):
    table = shop()
    fit(table, "naive", output=tmp_path / "bundle", **COVARIATES)
    spec = Manifest.read(tmp_path / "bundle").spec
    copy_bundle(tmp_path / "bundle", tmp_path / "older", spec=spec | {"peers": None})
    planned = table[table["item"] == table["item"].iloc[0]].tail(HORIZON).assign(item="next")
    with pytest.warns(UserWarning, match="1 series with only future rows: 'next'"):
        predictions = seqarena.load(tmp_path / "older").predict(pd.concat([table, planned]))
    assert len(predictions) == table["item"].nunique()

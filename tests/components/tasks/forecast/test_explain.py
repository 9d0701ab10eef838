"""`explain` for a forecaster."""

import numpy as np
import pytest

import seqarena
from seqarena.components.tasks.forecast.explanation import importance
from tests.components.tasks.forecast.promotions import fit, item, shop

SMALL = {"rounds": 40, "rows": 4000, "strategy": "direct", "learning_rate": 0.2, "feature_fraction": 0.7}


@pytest.fixture(scope="module")
def model():
    return fit(shop(), "gbm", known_covariates="price,promo,noise", static_covariates="kind", settings=SMALL).model


@pytest.fixture(scope="module")
def explained(model):
    return model.explain()


def by_name(document):
    return {entry["name"]: entry for entry in document["importance"]}


def test_covariates_that_move_together_are_also_judged_together_and_rank_first(explained):
    entries = explained["importance"]
    assert [entry["score"] for entry in entries] == sorted((entry["score"] for entry in entries), reverse=True)
    assert set(by_name(explained)) == {"promo + price", "promo", "price", "noise", "kind"}
    assert entries[0]["name"] == "promo + price"
    assert 0 < entries[0]["low"] < entries[0]["score"] < entries[0]["high"]


def test_the_effect_of_a_promotion_that_doubles_the_sales_is_about_100_percent(explained):
    found = by_name(explained)
    assert found["promo + price"]["effect"] == pytest.approx(1, abs=0.25)
    assert found["price"]["effect"] < 0 < found["promo"]["effect"]
    assert explained["contrasts"]["price"] == "from 3 to 4"


def test_the_interval_of_pure_noise_holds_zero(explained):
    noise = by_name(explained)["noise"]
    assert noise["low"] <= 0 <= noise["high"]
    assert abs(noise["effect"]) < 0.05


def test_later_data_is_explained_and_seen_data_is_refused(model):
    later = item("a", 90, days=70, start="2024-10-07", seed=1)
    assert "after the model's data" in model.explain(later)["notes"][-1]
    with pytest.raises(seqarena.InputError, match="has seen all of this data"):
        model.explain(item("a", 90)[:100])


def test_a_slow_model_is_measured_on_fewer_forecasts(model, monkeypatch):
    monkeypatch.setattr(importance, "_SECONDS", 0)
    assert model.explain()["notes"][0] == "Measured on 4 of 36 held-out forecasts."


def test_an_event_that_is_blank_on_most_days_is_found_on_the_validation_part_if_there_is_no_test():
    table = shop()
    table["event"] = np.where(table["promo"] == 1, "sale", None)
    explained = fit(table, "gbm", settings=SMALL, known_covariates="event", test_size=0).model.explain()
    (event,) = explained["importance"]
    assert event["low"] > 0
    assert event["effect"] > 0.5
    assert explained["contrasts"] == {"event": "from blank to 'sale'"}
    assert "validation part" in explained["notes"][-1]


def test_a_model_that_reads_no_covariates_says_so():
    unread = fit(shop(), known_covariates="promo", static_covariates="kind").model.explain()
    assert "reads none of its covariates" in unread["notes"][0]
    assert [(entry["score"], entry["effect"]) for entry in unread["importance"]] == [(0, 0), (0, 0)]
    without = fit(shop()).model.explain()
    assert without["importance"] == []
    assert "trained without covariates" in without["notes"][0]

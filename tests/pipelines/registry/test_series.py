import numpy as np
import pandas as pd
import pytest

from seqarena.components.core.bundle import Bundle
from tests import toys

SALES = toys.sales(120)
PLAIN = {"transform": "none", "horizon": 2}


def months(count, start=0):
    return SALES[SALES.groupby("shop").cumcount().between(start, count - 1)]


@pytest.fixture
def loaded(monkeypatch):
    """The folder of each Bundle that forecast more than one case, and the lengths of its histories."""
    folders, asked, load, predict = {}, {}, Bundle.load, Bundle.predict

    def loading(folder, device="cpu", **options):
        folders[id((bundle := load(folder, device, **options)).model)] = f"{folder.parent.name}/{folder.name}"
        return bundle

    def predicting(self, instances):
        if len(instances) > 1:
            asked[folders[id(self.model)]] = sorted({len(series) for series in instances})
        return predict(self, instances)

    monkeypatch.setattr(Bundle, "load", loading)
    monkeypatch.setattr(Bundle, "predict", predicting)
    return asked


def test_the_tested_bundles_are_compared_after_both_cutoffs_and_on_the_shorter_horizon(model, loaded):
    model.add(months(96), "naive", transform="none", horizon=3, test_size=3)
    model.add(months(99), "seasonal_naive", metric="mae", test_size=12, **PLAIN)
    done = model.run("promote")
    assert loaded == {"1/tested": [93, 95, 97], "2/tested": [93, 95, 97]}
    values = months(99)["sales"].to_numpy().reshape(2, -1)
    assert done["score"] == pytest.approx(np.abs(values[:, 93:] - values[:, 81:87]).mean())
    assert done["previous_score"] == pytest.approx(np.abs(values[:, 93:] - values[:, [92, 92, 94, 94, 96, 96]]).mean())
    assert (done["held_out"]["used"], done["held_out"]["dropped"]) == (12, 186)
    assert "first 2" in done["notes"][0]


@pytest.mark.parametrize("start", [0, 100])
def test_later_data_judges_the_bundles_that_ship(model, loaded, start):
    model.add(months(96), "naive", test_size=0, **PLAIN)
    model.add(months(104), "seasonal_naive", test_size=0, **PLAIN)
    assert "too little data" in model.run("promote", status=3)["reason"]
    months(104).to_csv("old.csv", index=False)
    assert "0 of its 208 values" in model.run("promote", "--data=old.csv", status=3)["reason"]
    months(110, start).to_csv("new.csv", index=False)
    used = model.run("promote", "--data=new.csv")["held_out"]
    assert loaded == {"1/bundle": [104, 106, 108], "2/bundle": [104, 106, 108]}
    assert (used["used"], used["dropped"]) == (12, 2 * (104 - start))


def test_a_renumbered_series_is_not_new(model):
    steps = months(120)[:120][["sales"]]
    model.add(steps[30:], "naive", test_size=0, **PLAIN)
    model.add(steps, "naive", test_size=20, **PLAIN)
    assert "0 of its 120 values" in model.run("promote", status=3)["reason"]


def test_a_better_challenger_that_would_refuse_todays_requests_is_refused(model):
    days = toys.promotions(80).dropna()
    model.add(days.drop(columns="promotion"), "naive", **PLAIN)
    model.add(days, "naive", reading={"known_covariates": "promotion"}, **PLAIN)
    assert "its covariates are promotion (known), in place of none" in model.run("promote", status=3)["reason"]


def test_another_frequency_is_refused(model):
    model.add(months(96), "naive", **PLAIN)
    model.add(months(96).assign(month=np.tile(pd.date_range("2024", periods=96), 2)), "naive", **PLAIN)
    assert "frequency D" in model.run("promote", status=3)["reason"]

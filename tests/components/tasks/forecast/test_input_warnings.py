"""Covariates far outside their training range."""

import pandas as pd
import pytest

from seqarena.components.tasks.forecast.input_warnings import with_warnings
from tests.components.tasks.forecast.promotions import HORIZON, fit, item

ROWS = item("a", 100)


@pytest.fixture(scope="module")
def model():
    return fit(ROWS, known_covariates="price,promo", past_covariates="noise").model


def warnings_of(model, **columns):
    return model.predict(ROWS.assign(**columns))[0].get("warnings")


def test_a_prediction_has_warnings_only_for_a_covariate_far_outside_its_range(model):
    assert warnings_of(model) is None
    assert warnings_of(model, price=ROWS["price"] * 1.25) is None
    assert warnings_of(model, price=400) == [
        "The covariate 'price' is 400, far outside its training range of 3 to 4. Check its unit."
    ]
    assert "'noise' is -50" in warnings_of(model, noise=-50)[0]


def test_units_in_place_of_cents_are_found_although_the_range_is_wide():
    table = pd.concat([ROWS.assign(price=ROWS["price"] * 100), item("b", 5).assign(price=90_000)])
    model = fit(table, known_covariates="price").model
    assert "far outside" in warnings_of(model)[0]
    planned = ROWS["price"].mask(ROWS.index >= len(ROWS) - HORIZON, 400) * 100
    assert "about 40000 in the steps to forecast, and was about 400" in warnings_of(model, price=planned)[0]


def test_a_bundle_without_ranges_goes_by_the_mean_and_the_deviation(model):
    task = model._bundle.task
    covariates = tuple(one.model_copy(update={"bounds": None}) for one in task.spec.covariates)
    requests = [{"price": [price] * 8, "promo": [1] * 8, "noise": [0]} for price in (5, 400)]
    series = [task.parse({"values": [1], "covariates": one}) for one in requests]
    usual, cents = with_warnings([{}, {}], series, task.spec.model_copy(update={"covariates": covariates}))
    assert usual == {}
    assert "'price' is 400, far outside its training values" in cents["warnings"][0]

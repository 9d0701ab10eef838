"""Means, any quantile and totals, against series whose distribution is known."""

import numpy as np
import pytest
from scipy import stats

from seqarena.components.base.errors import InputError
from seqarena.components.tasks.forecast.data.demand import has_stopped, is_intermittent
from tests.components.tasks.forecast.toys import fitted, noise, prepare, walk

HORIZON = 9


def sales(rate, length=400, seed=0):
    return np.random.default_rng(seed).poisson(rate, length).astype(float)


@pytest.fixture(scope="module")
def on_walks():
    series = {f"s{n}": walk(300, n) for n in range(60)}
    return fitted(prepare(series, horizon=HORIZON, season=1, test_size=0), "naive").bundle


@pytest.fixture(scope="module")
def shop():
    series = {f"s{n}": sales(rate, seed=n) for n, rate in enumerate([0.05, 0.1, 0.3, 0.6] * 10)}
    return prepare(series, horizon=HORIZON, season=1, test_size=0)


def test_the_total_of_a_random_walk_has_the_spread_of_its_paths(on_walks):
    (answer,) = on_walks.predict([{"values": walk(300, 99)}], {"total": True, "quantiles": [0.05, 0.5, 0.95]})
    low, middle, high = answer["total"]["quantiles"].values()
    sigma = np.sqrt(np.square(np.arange(1, HORIZON + 1)).sum())
    assert (high - low) / 2 == pytest.approx(stats.norm.ppf(0.95) * sigma, rel=0.15)
    assert middle == pytest.approx(answer["total"]["mean"], abs=0.1 * sigma)
    assert answer["total"]["mean"] == pytest.approx(sum(answer["mean"]))


def test_the_total_of_noise_is_much_narrower_than_its_added_quantiles():
    prepared = prepare({f"s{n}": 50 + noise(300, n) for n in range(20)}, horizon=HORIZON, season=1, test_size=0)
    bundle = fitted(prepared, "imapa").bundle
    (answer,) = bundle.predict([{"values": 50 + noise(300, 99)}], {"total": True, "quantiles": [0.95]})
    excess = answer["total"]["quantiles"]["0.95"] - answer["total"]["mean"]
    assert excess < 0.6 * (sum(answer["quantiles"]["0.95"]) - answer["total"]["mean"])
    assert excess == pytest.approx(stats.norm.ppf(0.95) * HORIZON**0.5, rel=0.4)


def test_the_far_quantiles_of_a_normal_step_are_calibrated(on_walks):
    history = walk(300, 99)
    (answer,) = on_walks.predict([{"values": history}], {"quantiles": [0.01, 0.25, 0.975]})
    first = [values[0] - history[-1] for values in answer["quantiles"].values()]
    assert first == pytest.approx(stats.norm.ppf([0.01, 0.25, 0.975]), rel=0.2)


def test_levels_are_keyed_as_written_and_agree_with_the_default_ones(on_walks):
    request = [{"values": walk(50)}]
    (usual,), (asked,) = on_walks.predict(request), on_walks.predict(request, {"quantiles": "0.90,.05", "horizon": 2})
    assert list(asked["quantiles"]) == ["0.90", ".05"]
    assert asked["quantiles"]["0.90"] == usual["quantiles"]["0.9"][:2]
    assert (asked["time"], asked["forecast"]) == (usual["time"][:2], usual["forecast"][:2])
    assert "total" not in usual


def test_quantiles_never_cross(on_walks):
    levels = (np.arange(1, 100) / 100).tolist()
    (answer,) = on_walks.predict([{"values": walk(50)}], {"quantiles": levels, "total": True})
    assert (np.diff([*answer["quantiles"].values()], axis=0) >= 0).all()
    assert (np.diff([*answer["total"]["quantiles"].values()]) >= 0).all()


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"quantiles": [1]}, "from 0.01 to 0.99"),
        ({"quantiles": "0.5,high"}, "not a number"),
        ({"quantiles": [float("nan")]}, "from 0.01 to 0.99"),
        ({"quantiles": []}, "from 1 to 99 levels"),
        ({"horizon": HORIZON + 1}, "at most 9 steps"),
        ({"horizon": 0}, "horizon"),
    ],
)
def test_a_parameter_out_of_range_is_refused(on_walks, parameters, cause):
    with pytest.raises(InputError, match=cause):
        on_walks.predict([{"values": walk(50)}], parameters)


@pytest.mark.parametrize("family", ["tsb", "imapa", "gbm"])
def test_the_means_of_slow_items_add_up_to_what_they_sell_although_the_medians_are_zero(shop, family):
    requests = [{"values": sales(0.2, seed=seed)} for seed in range(100, 140)]
    answers = fitted(shop, family).bundle.predict(requests, {"total": True, "quantiles": [0.95]})
    assert np.mean([answer["forecast"] for answer in answers]) < 0.02
    assert np.mean([answer["total"]["mean"] for answer in answers]) == pytest.approx(0.2 * HORIZON, rel=0.2)
    orders = [answer["total"]["quantiles"]["0.95"] for answer in answers]
    assert stats.poisson.cdf(orders, 0.2 * HORIZON).mean() > 0.92
    assert np.mean(orders) < 1.5 * stats.poisson.ppf(0.95, 0.2 * HORIZON)
    assert all(order == int(order) for order in orders)


def test_a_network_estimates_the_mean_of_demand(shop):
    bundle = fitted(shop, "dense", epochs=2, windows_per_epoch=4096).bundle
    answers = bundle.predict([{"values": sales(0.2, seed=seed)} for seed in range(100, 140)])
    assert bundle.manifest.settings["objective"] == "tweedie"
    assert np.mean([answer["mean"] for answer in answers]) == pytest.approx(0.2, rel=0.3)


def test_mostly_intermittent_data_is_judged_by_its_mean(shop):
    metric, reason = shop.task.default_metric()
    assert metric == "rmsse"
    assert "MASE would reward a forecast of zero" in reason
    assert prepare(walk(100), horizon=3).task.default_metric() == ("mase", None)


def test_an_item_whose_sales_have_stopped_gets_zero(shop):
    (answer,) = fitted(shop, "imapa").bundle.predict([{"values": [*sales(3), *[0] * 30]}], {"total": True})
    assert answer["total"]["mean"] == answer["total"]["quantiles"]["0.9"] == 0


@pytest.mark.parametrize(
    ("values", "intermittent", "stopped"),
    [
        (sales(0.3), True, False),
        (sales(20), False, False),
        (np.tile([5, 6, 4, 5, 7, 0, 0], 40), False, False),
        (np.r_[sales(20), np.zeros(60)], False, True),
        (np.r_[sales(0.05), np.zeros(20)], True, False),
        (np.tile(np.r_[np.ones(40), np.zeros(60)], 4), False, False),
    ],
    ids=["slow", "fast", "closed at weekends", "discontinued", "a slow item's pause", "sold in summer"],
)
def test_kinds_of_zeros_are_told_apart(values, intermittent, stopped):
    values = values.astype(float)
    assert (is_intermittent(values, 7), has_stopped(values, 7, 14)) == (intermittent, stopped)

"""Chronos-2's joint prediction across series, on a tiny model with random weights."""

import asyncio

import numpy as np
import pytest
import torch

from seqarena.serving.models.batching import Batcher, answer_together
from tests.components.tasks.forecast.models.test_chronos import makers_forecast
from tests.components.tasks.forecast.toys import fitted, prepare, seasonal, walk
from tests.tiny_chronos import write_chronos_2

PANEL = {f"s{n}": seasonal(60, season=4, seed=n) for n in range(3)}
NORTH, SOUTH = {"id": "north", "values": list(seasonal(40))}, {"id": "south", "values": list(walk(33))}
SAME = {"rtol": 0, "atol": 1e-4}  # a neighbour moves a random model's forecast by only a few thousandths


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return write_chronos_2(tmp_path_factory.mktemp("second"))


@pytest.fixture(scope="module")
def bundle(published):
    return fitted(prepare(PANEL, horizon=6), "chronos", model=str(published[1]), joint=True).bundle


def first(predictions):
    return np.array(predictions[0]["forecast"])


def test_a_request_is_forecast_as_one_group_of_the_makers_package(published, bundle):
    context = [NORTH["values"], [np.nan] * 7 + SOUTH["values"]]
    expected = makers_forecast(published[0], context, group_ids=torch.zeros(2))[:, 4]
    np.testing.assert_allclose(first(bundle.predict([NORTH, SOUTH])), expected, **SAME)
    assert not np.allclose(first(bundle.predict([NORTH])), expected, rtol=0, atol=10 * SAME["atol"])


def test_requests_in_one_batch_do_not_affect_each_other(bundle):
    requests = [[NORTH], [SOUTH, NORTH | {"id": "east"}], [NORTH, SOUTH]]
    for request, answer in zip(requests, answer_together(bundle, [*map(bundle.parse, requests)]), strict=True):
        np.testing.assert_allclose(first(answer.predictions), first(bundle.predict(request)), **SAME)


def test_a_server_does_not_slice_a_large_request(bundle):
    request = [{"id": str(n), "values": list(walk(30, n))} for n in range(12)]
    served = asyncio.run(Batcher(bundle, "joint").predict(bundle.parse(request), large_body=False))
    assert served.predictions == bundle.predict(request)


@pytest.mark.parametrize("other", [NORTH | {"values": list(seasonal(46))}, NORTH, {"values": list(seasonal(46))}])
def test_a_later_origin_a_scenario_and_a_series_without_an_id_are_not_joined(bundle, other):
    np.testing.assert_allclose(first(bundle.predict([NORTH, other])), first(bundle.predict([NORTH])), **SAME)


@pytest.mark.parametrize("frequency", [None, "D"])
def test_no_validation_forecast_sees_a_value_from_after_its_origin(bundle, frequency):
    prepared = prepare(PANEL, frequency, horizon=6)
    changed = prepared.validation.copy()
    change_time = np.sort(changed["time"].unique())[2]
    changed.loc[(changed["id"] == "s0") & (changed["time"] >= change_time), "value"] += 50
    cases, later = (prepared.task.cases(part, prepared.train, thin=True) for part in (prepared.validation, changed))
    moved = np.abs(np.subtract(bundle.model.predict(cases.instances), bundle.model.predict(later.instances)))
    has_seen_it = [one.time[-1] >= change_time for one in cases.instances]
    assert {True, False} == set(has_seen_it)
    assert (moved.max(axis=(1, 2)) > SAME["atol"]).tolist() == has_seen_it


def test_a_long_horizon_keeps_groups_apart(published):
    prepared = prepare({name: np.tile(values, 3) for name, values in PANEL.items()}, horizon=21)
    far = fitted(prepared, "chronos", model=str(published[1]), joint=True).bundle
    batch = far.parse([NORTH, SOUTH]) + far.parse([SOUTH, NORTH | {"values": list(walk(40))}])
    np.testing.assert_allclose(first(far.predict(batch)), first(far.predict([NORTH, SOUTH])), **SAME)

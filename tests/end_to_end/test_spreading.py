import numpy as np
import pytest
import ray

from seqarena.components.bundle import Bundle
from seqarena.pipelines.search.records import TRIAL_BUNDLE, Order
from seqarena.pipelines.search.trial import Materials
from seqarena.pipelines.spreading import run_side_by_side, spread
from seqarena.runtime.cluster import connect
from tests.components.tasks.forecast.toys import fitted, prepare, seasonal


@pytest.fixture(scope="module")
def prepared(address):
    connect(address)
    yield prepare({f"s{n}": seasonal(60, seed=n) for n in range(9)}, "MS", horizon=3)
    ray.shutdown()


def test_a_per_series_model_answers_the_same_over_ray_and_in_order(prepared):
    model, cases = fitted(prepared, "ets").bundle.model, prepared.task.cases(prepared.test, prepared.validation)
    np.testing.assert_allclose(spread(model, cases.instances), model.predict(cases.instances))


def test_refits_side_by_side_come_back_as_bundles(prepared, tmp_path):
    orders = [Order(family=name, kind="baseline", number=0, settings={}, seed=0) for name in ("gbm", "naive")]
    folders = {order.family: tmp_path / order.family for order in orders}
    run_side_by_side(orders, Materials(prepared.task, "mase", prepared.train, None), folders)
    assert [Bundle.load(folder / TRIAL_BUNDLE).manifest.family for folder in folders.values()] == [*folders]

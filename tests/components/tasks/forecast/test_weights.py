"""--weight."""

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.pipelines.evaluation.evaluate import read_labelled
from tests.components.tasks.forecast.promotions import fit, item

A, B = item("a", 100), item("b", 5)


def weighted(a, b):
    return pd.concat([A.assign(w=a), B.assign(w=b)], ignore_index=True)


def weights(model):
    return {key: one.weight for key, one in model._bundle.task.spec.series.items()}


@pytest.fixture(scope="module")
def fitted():
    return fit(weighted(3, 1), weight="w")


def test_a_metric_is_the_weighted_mean_over_series_in_the_run_and_in_evaluate(fitted):
    a, b = fit(A).test, fit(B).test
    for metrics in (fitted.test, fitted.model.evaluate(weighted(3, 1).drop(columns="w"))):
        for name in ("mase", "mae", "smape"):
            assert metrics[name] == pytest.approx((3 * a[name] + b[name]) / 4)


def test_two_models_are_compared_under_the_weights_of_the_challenger(fitted):
    evaluator, models = (
        fitted.model._bundle.task.Evaluator(),
        [fitted.model._trained, fit(weighted(1, 1)).model._trained],
    )
    data = read_labelled(weighted(3, 1), ReadOptions(), models[0].bundle.manifest)
    unseen = next(one for one in evaluator.candidates(models, data) if len(one.rows))
    assert [cases.truth.weight.tolist() for cases in evaluator.cases(unseen)] == [[1.5, 0.5]] * 2


def test_the_weight_is_no_target_and_no_covariate_and_predict_does_without_it():
    table = weighted(3, 1)[["item", "date", "w", "units"]].rename(columns={"w": "value", "units": "x"})
    model = seqarena.fit(table, family="naive", weight="value", transform="none").model
    assert (model._bundle.manifest.roles.target, model._bundle.task.spec.covariates) == ("x", ())
    assert model.predict(table.drop(columns="value")) == model.predict(table.assign(value=-1))


def test_a_weight_that_varies_is_its_mean_in_the_training_part_and_may_be_a_covariate_too():
    table = weighted(np.where(np.arange(len(A)) < 250, np.arange(len(A)) % 2 * 6, 1000), 1)
    assert weights(fit(table, weight="w", past_covariates="w").model) == pytest.approx({"a": 1.5, "b": 0.5})


def test_a_series_in_each_row_takes_its_weight_from_a_column():
    months = {f"{2020 + step // 12}-{step % 12 + 1:02}": [step % 5, step % 3] for step in range(48)}
    table = pd.DataFrame({"w": [3, 1], "sku": ["a", "b"], **months})
    assert weights(seqarena.fit(table, family="naive", weight="w").model) == {"a": 1.5, "b": 0.5}


def test_mase_is_unscaled_if_only_constant_series_have_weight():
    table = pd.concat([A.assign(w=0), B.assign(w=1, units=B["units"] * 0 + 2)])
    assert fit(table, weight="w").test["mase"] == 0


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (weighted(1, -2), "'w' is negative on lines 288"),
        (weighted(1, np.nan), "'w' is missing for the series 'b'"),
        (weighted(0, 0), "'w' is zero for every series"),
        (weighted("big", "small"), "needs a column of numbers"),
        (A, "--weight"),
    ],
)
def test_a_bad_weight_is_refused(table, message):
    with pytest.raises(seqarena.InputError, match=message):
        fit(table, weight="w")


def test_a_weight_that_could_do_nothing_is_refused(fitted):
    with pytest.raises(seqarena.InputError, match="which predict does not compute"):
        fitted.model.predict(weighted(1, 1), weight="w")
    with pytest.raises(seqarena.InputError, match="keeps the weights that it was trained with"):
        fitted.model.evaluate(weighted(1, 1), weight="price")
    with pytest.raises(seqarena.InputError, match="cannot tell them apart"):
        seqarena.fit(A[["date", "units", "noise", "price"]], family="naive", weight="price")

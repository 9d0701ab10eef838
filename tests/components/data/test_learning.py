"""Every accepted file of tests/inputs can be learnt from, scored on and predicted from."""

import math

import pytest

from seqarena.components.core import catalog
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.reading.inputs import read_instances
from seqarena.components.reading.reader import read_dataset
from seqarena.components.training.context import FitContext
from tests.components.data.test_saved_files import INPUTS, names

BASELINES = {
    "forecast": "seasonal_naive",
    "classify": "tfidf",
    "multilabel": "tfidf",
    "tag": "feature_crf",
    "respond": "nearest",
}


@pytest.mark.parametrize("name", names("inspect"))
def test_a_baseline_and_a_network_learn_from_a_saved_file_and_predict_from_it(name):
    dataset = read_dataset(INPUTS / name, ReadOptions())
    prepared = catalog.task_class(dataset.task).prepare(dataset, SplitOptions())
    task, metric = prepared.task, next(iter(prepared.task.metrics))
    cases = task.cases(prepared.validation, prepared.train)
    instances = read_instances(INPUTS / name, dataset.task, dataset.roles, ReadOptions())
    assert len(instances) == (dataset.frame["id"].nunique() if dataset.task == "forecast" else dataset.rows)
    for family, settings in [
        (next(iter(task.naive)), {}),
        (BASELINES[dataset.task], {}),
        ("gru", {"width": 8, "epochs": 0.1}),
    ]:
        fitted = fit(task, family, settings, prepared.train, cases, FitContext(metric))
        assert math.isfinite(fitted.scorecard.metrics[metric])
        predictions = fitted.bundle.predict(instances)
        assert len(predictions) == len(instances)
        assert all(math.isfinite(value) for one in predictions for value in one.get("forecast", ()))

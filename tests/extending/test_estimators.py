"""Forecasters and classifiers that are no network, and come from another package."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import seqarena
from seqarena.components.core import catalog
from tests import toys
from tests.extending.additions import install, installed
from tests.extending.test_families import fitted, prepared

FAULTY = ["Short", "Blank", "Wordy", "Unfinished", "Misspelt", "InPlace", "Unsafe", "Clashing", "Narrow"]
ENTRY_POINTS = {
    "drift": "my_models.drift:Drift",
    "pooled": "my_models.pooled:PooledTrend",
    "bayes": "my_models.bayes:NaiveBayes",
    "theta": "my_models.drift:Drift",
    **{name.lower(): f"my_models.faulty:{name}" for name in FAULTY},
}


@pytest.fixture
def site(tmp_path):
    with installed(tmp_path / "site", "my_models", ENTRY_POINTS) as folder:
        yield folder


def reloaded(site, task, family):
    result = fitted(task, family)
    result.bundle.save(site / "bundle")
    return result, seqarena.load(site / "bundle")


def test_they_race_after_our_baselines_at_their_own_task(site):
    names = catalog.family_names(prepared("forecast").task)
    assert names.index("gbm") < names.index("drift") < names.index("dense")
    assert "bayes" not in names
    with pytest.raises(seqarena.InputError, match="'drift' is for the task forecast, not classify"):
        fitted("classify", "drift")


def test_a_point_forecaster_gets_filled_gaps_and_calibrated_quantiles(site):
    result, model = reloaded(site, "forecast", "drift")
    (prediction,) = model.predict([{"values": [None, 10, 13, None, 16, 18]}])
    assert prediction["forecast"] == pytest.approx([20, 22])
    assert (np.diff([*prediction["quantiles"].values()], axis=0) > 0).all()
    assert result.bundle.manifest.calibration["band_widths"]


@pytest.mark.parametrize(
    ("task", "family", "instance"), [("forecast", "pooled", {"values": [1, 2, 4]}), ("classify", "bayes", "superb")]
)
def test_what_it_learnt_is_saved_and_needs_the_package_to_load(site, task, family, instance):
    result, model = reloaded(site, task, family)
    assert model.predict([instance]) == result.bundle.predict([instance])
    assert task != "classify" or result.scorecard.metrics["accuracy"] > 0.9

    shutil.rmtree(site / "my_models-1.0.dist-info")
    with pytest.raises(seqarena.InputError, match=f"needs the family '{family}', which is not installed"):
        seqarena.load(site / "bundle")


def test_a_forecaster_can_neither_change_the_data_nor_cross_its_quantiles(site):
    result = fitted("forecast", "inplace")
    assert (np.diff(result.outputs) >= 0).all()
    assert result.scorecard.metrics["mase"] == pytest.approx(fitted("forecast", "naive").scorecard.metrics["mase"])


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ("short", r"Short.forecast returned the shape \(3,\), not \(2,\) or \(2, 9\)"),
        ("blank", "Blank.forecast returned NaN"),
        ("wordy", "returned a dict that is no array of numbers"),
        ("unfinished", "from the package my_models, lacks the method forecast"),
        ("misspelt", "space.alpha"),
        ("unsafe", "holds my_models.faulty.Own, which is not safe to load"),
        ("clashing", "sets self.history"),
        ("narrow", "Narrow.predict_proba returned the shape"),
    ],
)
def test_a_mistake_gets_one_clear_message(site, family, message):
    data, options = (toys.reviews(), {}) if family == "narrow" else (toys.sales(), {"horizon": 2})
    with pytest.raises(seqarena.InputError, match=message):
        seqarena.fit(data, family=family, **options)


def test_a_name_that_is_taken_is_reported(site):
    install(site, "more_models", {"drift": "more_models.drift:Drift"})
    task = prepared("forecast").task
    broken = catalog.broken_families(task)
    assert "the same name as another package's" in broken["drift"]
    assert "one of seqarena's own" in broken["theta (my_models.drift:Drift)"]
    assert catalog.learner(task, "theta").estimator.__name__ == "Theta"


def test_loading_and_predicting_import_no_torch(site):
    reloaded(site, "forecast", "drift")
    script = """
import sys, seqarena
from seqarena.extending import Classifier, Forecaster, ForecastSpec, Range, Series, Settings, SkippedError
assert seqarena.load("bundle").predict([{"values": [1, 2, 3]}])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=site, check=True)


def test_every_public_name_exists():
    from seqarena import extending

    assert all(hasattr(extending, name) for name in extending.__all__)

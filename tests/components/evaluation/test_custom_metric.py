"""A metric of the user's own, from a module in the current folder."""

import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import binomtest

import seqarena
from seqarena.components.evaluation.custom_metric import CustomMetric, CustomScorecard, MetricInputs, resolve_metric
from seqarena.pipelines.experiment.config import Experiment
from seqarena.pipelines.experiment.project import Invocation, Project
from seqarena.pipelines.jobs import job_package
from tests import toys
from tests.components.tasks.answer.test_task import questions
from tests.components.text.toys import fit, prepare, sentences
from tests.components.writing.toys import counting, echoes

SOURCE = """
from my_costs.parts import share

def wrong(targets, predictions):
    return share(true != one["label"] for true, one in zip(targets, predictions, strict=True))

def miss(targets, predictions):
    cases = zip(targets, predictions, strict=True)
    return share(abs(a - b) for true, one in cases for a, b in zip(true, one["forecast"], strict=True))

def length(targets, predictions):
    return share(len(true) for true, _ in zip(targets, predictions, strict=True))

def broken(targets, predictions):
    return float("nan")

accuracy = wrong
"""
WRONG = {"metric": "my_costs.metrics:wrong", "mode": "min"}


@pytest.fixture(autouse=True)
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "my_costs").mkdir()
    (folder / "metrics.py").write_text(SOURCE)
    (folder / "parts.py").write_text("def share(items):\n    items = list(items)\n    return sum(items) / len(items)\n")
    monkeypatch.chdir(tmp_path)
    yield folder
    forget()


def forget():
    for name in [name for name in sys.modules if name.startswith("my_costs")]:
        del sys.modules[name]


def loaded(function):
    return CustomMetric.load(resolve_metric(f"my_costs.metrics:{function}", Path.cwd()), higher_is_better=False)


def test_it_follows_each_epoch_and_evaluate_adds_it_though_the_bundle_does_not_name_it(tmp_path):
    settings = {"width": 16, "epochs": 2, "vectors": None}
    fitted = seqarena.fit(toys.reviews(), family="cnn", settings=settings, output="bundle", **WRONG)
    assert fitted.metric == "wrong"
    assert fitted.test["wrong"] == pytest.approx(1 - fitted.test["accuracy"])
    assert fitted.curve["validation_wrong"].min() == pytest.approx(fitted.validation["wrong"])
    scores = fitted.model.evaluate(toys.reviews(seed=1), metric=WRONG["metric"])
    assert scores["wrong"] == pytest.approx(1 - scores["accuracy"])
    assert "my_costs" not in (tmp_path / "bundle" / "manifest.json").read_text()


@pytest.mark.parametrize(("family", "settings"), [("theta", {}), ("gru", {"width": 8, "epochs": 2})])
def test_a_forecast_has_only_the_steps_with_an_actual_value(family, settings):
    options = {"metric": "my_costs.metrics:miss", "mode": "min", "horizon": 2, "test_size": 17}
    fitted = seqarena.fit(toys.sales(), family=family, settings=settings, **options)
    assert fitted.test["miss"] == pytest.approx(fitted.test["mae"])
    assert fitted.test_interval[0] < fitted.test["miss"] < fitted.test_interval[1]


@pytest.mark.parametrize(
    ("toy", "task", "family"),
    [
        (sentences, None, "lookup"),
        (questions, None, "overlap"),
        (counting, None, "copy"),
        (echoes, None, "ngram"),
        (echoes, "fill", "unigram"),
    ],
)
def test_every_task_gives_a_target_for_each_prediction(toy, task, family):
    prepared = prepare(replace(toy(), task=task) if task else toy())
    prepared = replace(prepared, task=prepared.task.with_metric(loaded("length")))
    assert fit(prepared, family).scorecard.metrics["length"] >= 1


def test_the_interval_and_the_paired_test_resample_whole_groups():
    def card(wrong, groups=range(100)):
        predictions = [{"label": case not in wrong} for case in range(100)]
        return CustomScorecard(None, loaded("wrong"), MetricInputs([True] * 100, predictions, groups))

    better, worse = card(range(20)), card(range(15, 47))
    exact = binomtest(27, 42, alternative="greater").pvalue  # the two disagree on 15 + 27 cases
    assert better.p_value(worse, "wrong") == pytest.approx(exact, abs=0.025)
    assert worse.p_value(better, "wrong") > 0.9
    assert better.interval("wrong") == pytest.approx((0.12, 0.28), abs=0.02)
    assert better.difference_interval(worse, "wrong") == pytest.approx((-0.245, 0.005), abs=0.02)
    assert np.ptp(card(range(20), np.arange(100) // 10).interval("wrong")) >= 0.4
    assert card(range(20), np.arange(100) // 20).interval("wrong") is None


def test_a_worker_calls_it_without_its_package(tmp_path):
    script = "import pickle, sys; print(pickle.loads(sys.stdin.buffer.read())(['a', 'b'], [{'label': 'a'}] * 2))"
    sent = pickle.loads(pickle.dumps(loaded("wrong"))).pickled
    assert subprocess.check_output([sys.executable, "-P", "-c", script], input=sent).strip() == b"0.5"


def test_a_job_takes_its_source_and_the_suite_along(tmp_path, monkeypatch):
    toys.reviews().to_csv("reviews.csv", index=False)
    Path("suite.json").write_text("{}")
    experiment = Experiment.build("reviews.csv", {**WRONG, "expectations": "suite.json"})
    digest = experiment.search.custom_metric().digest
    (job := tmp_path / "job").mkdir()
    job_package.pack(experiment, job)
    forget()
    monkeypatch.chdir(job)
    there = Experiment.build(job_package.EXPERIMENT, {})
    assert there.search.custom_metric().digest == digest
    assert all(Path(path).is_relative_to(job) for path in (there.search.metric, there.data.expectations))


def test_editing_a_module_of_its_package_changes_what_dvc_compares(package, tmp_path):
    def params():
        project = Project(tmp_path / "arena" / "experiments" / "reviews")
        project.lay_out(Experiment.build("reviews.csv", WRONG), Invocation(command="run", deadline=None))
        return yaml.safe_load((project.root / "params.yaml").read_text())

    before = params()
    (package / "parts.py").write_text("share = max\n")
    assert [stage for stage, own in params().items() if own != before[stage]] == ["search", "evaluate"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "my_costs.absent:wrong"}, "cannot be imported: ModuleNotFoundError"),
        ({"metric": "my_costs.metrics:absent"}, "has no attribute 'absent'"),
        ({"metric": "my_costs.metrics:"}, "is written package.module:function"),
        ({"metric": "my_costs.metrics:accuracy"}, "has a metric called accuracy"),
        ({"metric": "my_costs.metrics:broken"}, "broken failed: ValueError: it returned nan"),
        ({"metric": "macro_f1"}, "go together"),
        ({"mode": None}, "go together"),
    ],
)
def test_a_metric_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(seqarena.InputError, match=message):
        seqarena.fit(toys.reviews(), family="majority", **{**WRONG, **options})

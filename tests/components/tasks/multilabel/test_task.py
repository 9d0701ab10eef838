import numpy as np
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import seqarena
from seqarena.components.core.task import EvaluationSet
from seqarena.components.tasks.multilabel.evaluation import MultilabelScorecard
from seqarena.components.tasks.multilabel.schema import MultilabelSpec
from seqarena.components.tasks.multilabel.task import Multilabel
from seqarena.components.text.documents import Document
from seqarena.components.text.task import Lengths
from tests import toys

TINY = {
    "width": 24,
    "layers": 1,
    "epochs": 16,
    "patience": 16,
    "pooling": "max",
    "learning_rate": 0.02,
    "vectors": None,
    "word_dropout": 0,
}


@pytest.mark.parametrize(("family", "settings"), [("tfidf", {}), ("cnn", TINY)])
def test_it_learns_and_may_give_no_label(family, settings, tmp_path):
    fitted = seqarena.fit(toys.tagged(240, fewest=0), family=family, settings=settings, output=tmp_path / "model")
    assert fitted.test["micro_f1"] > 0.8
    texts = ["the invoice and its parcel was a story", "the film was quite a story"]
    both, neither = predictions = seqarena.load(tmp_path / "model").predict(texts)
    assert predictions == fitted.model.predict(texts)
    assert (sorted(both["labels"]), neither["labels"]) == (["billing", "delivery"], [])
    assert both["labels"] == sorted(both["scores"], key=both["scores"].get, reverse=True)[:2]


def test_a_model_that_never_saw_a_text_without_labels_gives_at_least_one():
    model = seqarena.fit(toys.tagged(100), family="tfidf").model
    assert len(model.predict(["the film was quite a story"])[0]["labels"]) >= 1


def test_the_metrics_equal_scikit_learns():
    truth, chosen = (list(toys.tagged(50, seed, fewest=0)["labels"]) for seed in (0, 1))
    truth[0], chosen[1] = ["never predicted"], ["never true"]
    matrix = MultiLabelBinarizer().fit([*truth, *chosen]).transform
    expected = {f"{mean}_f1": f1_score(matrix(truth), matrix(chosen), average=mean) for mean in ("micro", "macro")}
    assert MultilabelScorecard(chosen, EvaluationSet([Document("a")] * 50, truth)).metrics == pytest.approx(expected)


def simulated(shares, rows, signal, seed=0):
    """A task, and cases whose scores are `signal` standard deviations higher for their true labels."""
    rng, labels = np.random.default_rng(seed), np.array([f"label {i:02}" for i in range(len(shares))])
    true = rng.random((rows, len(shares))) < shares
    spec = MultilabelSpec(
        rows=10_000,
        lengths=Lengths(mean=1, p95=1, longest=1),
        pairs=False,
        labels=labels.tolist(),
        counts=[round(10_000 * share) for share in shares],
        always_labelled=False,
    )
    logits = spec.prior_logits + signal * (rng.normal(size=true.shape) + signal * (true - 0.5))
    return Multilabel(spec), list(logits), EvaluationSet([Document("a")] * rows, [labels[own].tolist() for own in true])


def test_fitted_thresholds_serve_rare_labels_and_each_metric_gets_its_own():
    shares = np.geomspace(0.3, 0.005, 12)
    (task, outputs, cases), (_, later, later_cases) = (simulated(shares, 3000, 1.5, seed) for seed in (0, 1))
    half = task.score_outputs(later, {}, later_cases).metrics
    micro, macro = (
        task.score_outputs(later, task.for_metric(name).calibrate(outputs, cases), later_cases).metrics
        for name in task.metrics
    )
    assert micro["micro_f1"] > macro["micro_f1"]
    assert macro["macro_f1"] > micro["macro_f1"] > half["macro_f1"] + 0.05


def test_the_validation_score_ignores_a_models_bias_and_is_not_flattered_by_its_thresholds():
    task, outputs, cases = simulated(np.full(30, 0.15), 100, 1.0)
    task = task.for_metric("macro_f1")
    calibration = task.calibrate(outputs, cases)
    honest = task.score_validation(outputs, calibration, cases).metrics["macro_f1"]
    assert honest < task.score_outputs(outputs, calibration, cases).metrics["macro_f1"] - 0.005
    timid = [logits - 8 for logits in outputs]
    assert task.score_outputs(timid, {}, cases).metrics["macro_f1"] == 0
    assert task.score_validation(timid, {}, cases).metrics["macro_f1"] == pytest.approx(honest, abs=0.005)


def test_thresholds_follow_a_users_metric(tmp_path, monkeypatch):
    source = "def {}(targets, predictions):\n    return {}sum(len(one['labels']) for one in predictions)\n"
    (tmp_path / "label_counts.py").write_text(source.format("many", "") + source.format("few", "-"))
    monkeypatch.syspath_prepend(tmp_path)
    rows = toys.tagged(100, fewest=0)
    many, few = (
        seqarena.fit(rows, family="majority", metric=f"label_counts:{name}", mode="max").model.predict("a")
        for name in ("many", "few")
    )
    assert (len(many[0]["labels"]), len(few[0]["labels"])) == (4, 0)


def test_a_label_with_one_example_is_reported():
    rows = toys.tagged(100)
    rows["labels"] = [[*labels, f"rare {row}"] if row < 8 else labels for row, labels in enumerate(rows["labels"])]
    assert any("with a single training row" in warning for warning in seqarena.inspect(rows)["warnings"])

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from seqarena.components.core.task import EvaluationSet
from seqarena.components.labelling import outcomes
from seqarena.components.labelling.abstention import describe_abstention, fit_min_confidence, risk_coverage
from seqarena.components.labelling.report import LabelReport
from seqarena.components.labelling.scorecard import LabelScorecard


def problem(labels, rows=300, skill=1.5, seed=0):
    """Label names, probabilities with many ties, and the truth."""
    targets = np.random.default_rng(0).integers(labels, size=rows)
    logits = np.random.default_rng(seed + 1).normal(size=(rows, labels)) + skill * np.eye(labels)[targets]
    names = [f"l{label:03}" for label in range(labels)]
    return names, softmax(logits.round(), axis=1), [names[target] for target in targets]


def scorecard(names, scores, truth):
    return LabelScorecard(outcomes.read_outcomes(names, np.array_split(scores, 7), truth), EvaluationSet(truth, truth))


@pytest.mark.parametrize("labels", [2, 5])
def test_every_figure_equals_scikit_learns(labels):
    names, scores, truth = problem(labels)
    card, chosen = scorecard(names, scores, truth), [names[best] for best in scores.argmax(1)]
    assert card.metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, chosen),
            "macro_f1": metrics.f1_score(truth, chosen, average="macro"),
            "weighted_f1": metrics.f1_score(truth, chosen, average="weighted"),
            "log_loss": metrics.log_loss(truth, scores),
            "roc_auc": metrics.roc_auc_score(truth, scores[:, 1] if labels == 2 else scores, multi_class="ovr"),
        },
        rel=2e-3 if labels == 2 else 1e-9,  # rounding breaks other ties in the two columns
    )
    expected = np.column_stack(metrics.precision_recall_fscore_support(truth, chosen))
    assert np.allclose([list(one.values()) for one in card.diagnosis()["per_class"].values()], expected)
    matrix, pairs = metrics.confusion_matrix(truth, chosen), card.diagnosis()["confusion"]
    assert [pair["count"] for pair in pairs] == sorted(filter(None, matrix[~np.eye(labels, dtype=bool)]), reverse=True)


@pytest.mark.parametrize("metric", ["log_loss", "roc_auc", "weighted_f1"])
def test_the_paired_test_knows_which_end_is_better(metric):
    good, poor = (scorecard(*problem(4, skill=skill, seed=seed)) for seed, skill in enumerate((1.5, 0.5)))
    assert good.p_value(poor, metric) < 0.01 < 0.9 < poor.p_value(good, metric)


def test_the_interval_of_roc_auc_is_that_of_a_full_bootstrap():
    names, scores, truth = problem(3, rows=200)
    draws = np.random.default_rng(0).integers(200, size=(150, 200))
    values = [metrics.roc_auc_score(np.array(truth)[rows], scores[rows], multi_class="ovr") for rows in draws]
    low, high = scorecard(names, scores, truth).interval("roc_auc")
    assert (low + high) / 2 == pytest.approx(np.mean(values), abs=0.01)
    assert high - low == pytest.approx(3.92 * np.std(values), rel=0.2)


def test_roc_auc_from_a_sample_of_the_other_rows_is_close(monkeypatch):
    data = problem(50, rows=3000)
    exact = scorecard(*data).metrics["roc_auc"]
    monkeypatch.setattr(outcomes, "MOST_SCORES", 2000)
    assert 0 < abs(scorecard(*data).metrics["roc_auc"] - exact) < 0.005


def test_one_true_label_has_no_roc_auc_and_an_unknown_one_a_finite_loss():
    scores = np.array([[0.9, 0.1]] * 14)
    assert "roc_auc" not in scorecard(["a", "b"], scores, ["a"] * 14).metrics
    found = scorecard(["a", "b"], scores, ["a", "new"] * 7).metrics
    assert (found["roc_auc"], found["log_loss"]) == pytest.approx((0.5, 18.07), abs=0.01)


def test_the_fitted_confidence_is_the_lowest_that_reaches_the_precision_and_splits_no_tie():
    confidence = np.repeat([0.9, 0.8, 0.7, 0.6], 10)
    correct = np.array([1] * 9 + [0] + [1] * 10 + [1] * 5 + [0] * 15, dtype=bool)
    assert fit_min_confidence(confidence, correct, 0.95)["min_confidence"] == 0.8
    assert [(one["coverage"], one["precision"]) for one in risk_coverage(confidence, correct)] == [
        (0.25, 0.9),
        (0.5, 0.95),
        (0.75, 0.8),
        (1, 0.6),
    ]
    unreached = fit_min_confidence(confidence, correct, 0.96)
    assert "min_confidence" not in unreached
    (warning,) = describe_abstention(unreached, None)["warnings"]
    assert "No confidence reaches a precision of 96%" in warning
    assert "with a precision of 95%" in warning
    test = {"precision": 0.9, "coverage": 0.5, "answered": 20}
    (warning,) = describe_abstention(fit_min_confidence(confidence, correct, 0.95), test)["warnings"]
    assert "which misses the 95%" in warning


def test_the_report_of_150_labels_has_narrow_tables_with_the_weakest_label_first():
    card = scorecard(*problem(150, rows=1500, skill=3))
    details = card.details() | card.breakdown()
    coverage, pairs, labels = LabelReport({"winner": {"family": "a"}}, {"a": details}, None).sections()
    assert [(len(one.rows), len(one.rows[0])) for one in (coverage, pairs, labels)] == [(10, 3), (20, 3), (150, 5)]
    weakest = min(one["f1"] for one in details["per_class"].values() if one["support"])
    assert float(labels.rows[0]["f1"]) == pytest.approx(weakest, abs=1e-3)

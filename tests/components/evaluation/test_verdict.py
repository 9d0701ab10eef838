import pytest

from seqarena.components.evaluation.selection import Candidate, choose_winner
from seqarena.components.evaluation.verdict import Comparison, sentence

FIELD = [Candidate("naive", 1.2, 0.1), Candidate("ets", 1.005, 30), Candidate("lstm", 1.0, 2)]


@pytest.mark.parametrize(
    ("tolerance", "limit", "winner"),
    [(0, None, "lstm"), (0.01, None, "ets"), (0.3, None, "naive"), (0.01, 5, "lstm"), (0, 1, "naive")],
)
def test_the_simplest_family_within_tolerance_and_the_latency_limit_wins(tolerance, limit, winner):
    assert choose_winner(FIELD, tolerance, limit)[0] == winner


@pytest.mark.parametrize(
    ("naive", "tuned", "tolerance", "winner"),
    [
        (2.0, 1.005, None, "ensemble"),
        (2.0, 0.98, None, "ensemble"),
        (2.0, 0.96, None, "lstm"),
        (1.005, 1.1, None, "naive"),
        (0.995, 0.98, None, "lstm"),
        (2.0, 1.005, 0.01, "lstm"),
        (2.0, 0.999, 0, "lstm"),
    ],
)
def test_only_a_naive_baseline_a_clear_lead_or_a_given_tolerance_beats_the_ensemble(naive, tuned, tolerance, winner):
    field = [
        Candidate("naive", naive, 1, "naive"),
        Candidate("lstm", tuned, 1, "neural"),
        Candidate("ensemble", 1.0, 1, "ensemble"),
    ]
    assert choose_winner(field, tolerance)[0] == winner


def test_tolerance_is_relative_for_scores_where_higher_is_better_too():
    assert choose_winner([Candidate("tfidf", -0.895, 1), Candidate("cnn", -0.9, 1)], 0.01)[0] == "tfidf"
    assert choose_winner([Candidate("tfidf", -0.885, 1), Candidate("cnn", -0.9, 1)], 0.01)[0] == "cnn"


def test_one_pretrained_model_is_no_simpler_than_another_for_being_named_first():
    field = [Candidate("hf:large", -0.895, 1, "pretrained"), Candidate("hf:small", -0.9, 1, "pretrained")]
    assert choose_winner(field, 0.01) == ("hf:small", "hf:small had the best validation score.")


def test_no_one_wins_when_all_are_too_slow():
    assert choose_winner(FIELD, 0.01, 0.01) is None


@pytest.mark.parametrize(
    ("improvement", "p_value", "verdict", "words"),
    [
        (0.2, 0.001, "beats_baseline", "ets beats the naive baseline"),
        (0.2, 0.06, "no_better_than_baseline", "no better than"),
        (0.005, 0.001, "no_better_than_baseline", "0.5% better"),
        (-0.1, 0.9, "no_better_than_baseline", "10.0% worse"),
        (0.2, None, "untested", "too few"),
        (None, None, "untested", "no test part"),
    ],
)
def test_a_win_must_be_both_significant_and_at_least_one_percent(improvement, p_value, verdict, words):
    comparison = Comparison("naive", improvement, p_value, 0.8, 1.0)
    assert comparison.verdict == verdict
    assert words in sentence("ets", "mase", comparison, None)


@pytest.mark.parametrize(("improvement", "baseline"), [(85.756, 0.3), (1.0, 0.0)])
def test_no_percentage_is_given_over_a_baseline_near_zero(improvement, baseline):
    text = sentence("lstm", "bleu", Comparison("copy", improvement, 0.0005, 26.03, baseline), None)
    assert text.endswith(f"its test bleu is 26.03 against {baseline:g} (p < 0.001).")


def test_a_network_is_also_set_against_the_best_simple_model():
    naive, simple = (
        Comparison("majority", 8, 0.0005, 0.9, 0.1),
        Comparison("tfidf", 0.125, 0.01, 0.9, 0.8, 0.1, (0.04, 0.16)),
    )
    text = sentence("cnn", "accuracy", naive, simple)
    assert "It beats the best simple model, tfidf" in text
    assert text.endswith("The difference is +0.1, with a 95% interval from +0.04 to +0.16.")

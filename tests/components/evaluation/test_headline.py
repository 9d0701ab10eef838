import pytest

from seqarena.components.core import catalog
from seqarena.components.evaluation.headline import headline
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.evaluation.verdict import Comparison, sentence

ACCURACY = {"hf:owner/tiny": {"accuracy": 0.9}, "majority": {"accuracy": 0.25}, "tfidf": {"accuracy": 0.88}}
ERRORS = {"gbm": {"mase": 0.7, "wape": 0.2}, "naive": {"mase": 1.0, "wape": 0.31}}
LABELS, SERIES = (catalog.task_class(name).metrics for name in ("classify", "forecast"))


def against(baseline, p_value):
    return Comparison(baseline, 0.1, p_value, 0.0, 0.0)


@pytest.mark.parametrize(
    ("p_value", "ending"),
    [
        (0.01, "Its lead over both is too large to be luck."),
        (0.3, "Its lead over the naive baseline is too large to be luck, but tfidf may be just as good."),
    ],
)
def test_it_gives_the_error_beside_both_baselines(p_value, ending):
    comparisons = against("majority", 0.001), against("tfidf", p_value)
    assert headline("hf:owner/tiny", ACCURACY, LABELS, "accuracy", *comparisons, is_tested=True) == (
        "Use tiny. On the test data it got 10.0% of the labels wrong, against 75.0% for the naive baseline (majority) "
        f"and 12.0% for the best simple model (tfidf). {ending}"
    )


@pytest.mark.parametrize(
    ("winner", "p_value", "is_tested", "words"),
    [
        ("gbm", 0.01, True, "20.0% of the actual values, against 31.0% for the naive baseline (naive). Going by mase"),
        ("gbm", 0.4, True, "Do not expect gbm to beat the naive baseline"),
        ("gbm", None, True, "too little test data"),
        ("gbm", None, False, "it has not been tested. On the validation data"),
        ("naive", 1.0, True, "Use the naive baseline, naive: no other family earned the win."),
    ],
)
def test_it_promises_no_more_than_the_verdict(winner, p_value, is_tested, words):
    assert words in headline(winner, ERRORS, SERIES, "mase", against("naive", p_value), None, is_tested=is_tested)


@pytest.mark.parametrize(
    ("family", "name"),
    [("hf:/arena/models/manuals/2/bundle/model", "manuals/2"), ("hf:encoders/legal/", "legal"), ("lstm", "lstm")],
)
def test_a_model_in_a_folder_has_a_name_that_tells_it_from_others(family, name):
    scores = {family: {"accuracy": 0.9}, "majority": {"accuracy": 0.25}}
    words = headline(family, scores, LABELS, "accuracy", against("majority", 0.001), None, is_tested=True)
    assert words.startswith(f"Use {name}. ")


def test_a_metric_without_plain_words_is_named():
    scores, metrics = {"a": {"cost": 1234.5}, "b": {"cost": 2000.0}}, {"cost": Metric(False)}
    assert "had a cost of 1,234, against 2,000" in headline(
        "a", scores, metrics, "cost", against("b", 0.01), None, is_tested=True
    )


@pytest.mark.parametrize(
    ("improvement", "interval", "words", "statistics"),
    [
        (-0.02, (-0.03, -0.01), "tfidf did better still", "loses to"),
        (-0.02, (-0.05, 0.01), "tfidf may be just as good", "does not clearly beat"),
        (-0.002, (-0.003, -0.001), "tfidf may be just as good", "does not clearly beat"),
    ],
)
def test_it_says_so_when_the_simple_model_is_clearly_better(improvement, interval, words, statistics):
    comparisons = against("majority", 0.001), Comparison("tfidf", improvement, 0.9, 0.88, 0.9, improvement, interval)
    assert words in headline("hf:owner/tiny", ACCURACY, LABELS, "accuracy", *comparisons, is_tested=True)
    assert f"It {statistics} the best simple model" in sentence("tiny", "accuracy", *comparisons)

import itertools

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score

from seqarena.components import fitting
from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet
from seqarena.components.labelling.calibration import calibration_error, fit_temperature
from seqarena.components.text import tfidf
from seqarena.components.text.documents import Document
from seqarena.components.training.context import FitContext, Stream
from tests.components.text.toys import FILLERS, dataset, fit, prepare, reviews

TASK = prepare(reviews()).task


def scorecard(truth, predicted):
    cases = EvaluationSet([Document("word " * (i % 10 + 1)) for i in range(len(truth))], truth)
    return TASK.score([{"label": label, "scores": {label: 1.0}} for label in predicted], cases)


def test_metrics_and_confusion_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth, predicted = rng.choice(list("abcd"), 200).tolist(), rng.choice(list("bcde"), 200).tolist()
    card = scorecard(truth, predicted)
    expected = {"accuracy": accuracy_score(truth, predicted), "macro_f1": f1_score(truth, predicted, average="macro")}
    assert {name: card.metrics[name] for name in expected} == pytest.approx(expected)
    confusion = card.breakdown()["confusion"]
    assert confusion["counts"] == confusion_matrix(truth, predicted, labels=confusion["labels"]).tolist()


def test_details_are_bounded_and_binned_by_length():
    labels = [str(i % 40) for i in range(200)]
    card = scorecard(labels, labels)
    details = card.details() | card.breakdown()
    assert len(details["confusion"]["labels"]) == 25
    assert details["by_length"] == [{"from": n, "to": n + 1, "count": 40, "score": 1.0} for n in range(1, 10, 2)]


def test_a_confused_pair_counts_the_mistakes_in_both_directions():
    pairs = scorecard(list("aaabbbccc"), list("abbaabcca")).breakdown()["pairs"]
    assert [(pair["labels"], pair["mistakes"]) for pair in pairs] == [(["a", "b"], [2, 2]), (["a", "c"], [0, 1])]
    assert [bool(text) for text in pairs[1]["examples"]] == [False, True]


def test_models_that_predict_different_labels_can_be_compared():
    truth = ["b", "c"] * 15
    assert scorecard(truth, truth).p_value(scorecard(truth, ["a"] * 30), "macro_f1") < 0.01


def test_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 3))
    targets = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(3 * logits, targets) == pytest.approx(3, rel=0.1)
    correct = logits.argmax(1) == targets
    honest, overconfident = (calibration_error(softmax(k * logits, axis=1).max(1), correct) for k in (1, 3))
    assert honest < 0.03 < 0.1 < overconfident


def test_a_few_right_answers_do_not_make_a_model_certain():
    logits = np.array([[1.0, 0.0]] * 4)
    assert softmax(logits / fit_temperature(logits, np.zeros(4, dtype=int)), axis=1).max() < 0.95


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        (3, "must be a string or an object"),
        (["a"], "not a list"),
        ({}, "needs the key 'text'"),
        ({"txt": "a"}, "Did you mean 'text'"),
        ({"text": None}, "'text' must be a string, not null"),
        ({"text": "a", "text_pair": "b"}, "trained on single texts"),
        ("a\ud800", "not valid Unicode"),
    ],
)
def test_a_bad_instance_is_refused(instance, message):
    with pytest.raises(InputError, match=message):
        TASK.parse(instance)


def test_tfidf_sees_whether_two_texts_share_their_words():
    rng = np.random.default_rng(0)
    first, other = ([" ".join(rng.choice(FILLERS, 3)) for _ in range(300)] for _ in range(2))
    second = [pair[i % 2] for i, pair in enumerate(zip(first, other, strict=True))]
    data = dataset("classify", text=first, text_pair=second, label=["same", "other"] * 150)
    assert fit(prepare(data), "tfidf").scorecard.metrics["accuracy"] > 0.9


def test_tfidf_out_of_time_fits_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(tfidf, "_PILOT_WORDS", 0)
    model = fit(prepare(reviews(1000)), "tfidf", deadline=1.0, validate=False).bundle.model
    assert model.notes[0].startswith("There was time to fit on 100 of")


def test_a_streamed_chunk_with_only_unknown_labels_is_passed_over():
    train = prepare(reviews()).train
    stream = Stream(2.0, lambda *_: itertools.cycle([train.head(3).assign(label="unheard of"), train]))
    settings = {"width": 16, "layers": 1, "epochs": 1, "batch_size": len(train)}
    model = fitting.fit(TASK, "dense", settings, train, None, FitContext("accuracy", stream=stream)).bundle.model
    assert model.history.best.step == 2

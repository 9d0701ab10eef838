"""Memory must not grow with rows times labels, and no value may depend on how the rows are batched."""

import copy
import json
import pickle
import tracemalloc
from dataclasses import replace

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import seqarena
from seqarena.components.core.evaluator import Unseen
from seqarena.components.core.task import EvaluationSet
from seqarena.components.evaluation import counts
from seqarena.components.evaluation.custom_metric import CustomMetric
from seqarena.components.labelling import calibration, outcomes, task
from seqarena.components.labelling.schema import Classification
from seqarena.components.labelling.scores import ScoreFile, StoredScores
from seqarena.components.tasks.classify import evaluation
from seqarena.components.text.documents import Document
from seqarena.pipelines.bulk.output import write_predictions
from tests.components.text.toys import fit, prepare, reviews, tiny
from tests.end_to_end.product import approximately

LABELS, ROWS = 500, 4000
MATRIX = 8 * LABELS * ROWS  # bytes


def topics(rows, word):
    return pd.DataFrame(
        {"text": f"{word}{row} t{row % LABELS}", "label": f"topic{row % LABELS}"} for row in range(rows)
    )


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def log_loss(targets, predictions):
    return -np.mean([np.log(one["scores"][true]) for true, one in zip(targets, predictions, strict=True)])


LOG_LOSS = CustomMetric("log_loss", False, cloudpickle.dumps(log_loss), "", {})


@pytest.fixture
def most_scores(monkeypatch):
    def limit(count):
        for module in (task, calibration, outcomes):
            monkeypatch.setattr(module, "MOST_SCORES", count)
        monkeypatch.setattr(counts, "_CELLS", count)

    return limit


@pytest.fixture(scope="module")
def model():
    return seqarena.fit(topics(4 * LABELS, "a"), family="majority", task="classify").model


@pytest.mark.parametrize("metric", [None, f"{__name__}:log_loss"])
def test_evaluate_holds_far_less_than_a_score_for_each_row_and_label(model, most_scores, metric):
    most_scores(20 * LABELS)
    known = model.predict("a")[0]["scores"]
    rows = topics(ROWS, "b").loc[lambda frame: frame["label"].isin(known)]
    model.evaluate(rows[:50], metric=metric)  # for its imports
    scores, peak = peak_of(lambda: model.evaluate(rows, metric=metric))
    assert scores.scored["used"] > 0.9 * ROWS
    assert peak < MATRIX / 2


def test_fit_validates_calibrates_and_tests_without_a_score_for_each_row_and_label(model, most_scores):
    most_scores(20 * LABELS)
    rows = topics(4 * LABELS + 2 * ROWS, "a")
    fitted, peak = peak_of(lambda: seqarena.fit(rows, family="majority", task="classify", test_size=2 * ROWS))
    assert fitted.test_interval is not None
    assert peak < MATRIX


def test_a_file_is_predicted_in_batches_that_shrink_as_labels_grow(model, most_scores, tmp_path):
    most_scores(20 * LABELS)
    topics(50, "b").to_csv(path := tmp_path / "new.csv", index=False)
    batches = list(model.predict_file(path))
    assert list(map(len, batches)) == [20, 20, 10]
    assert [one for batch in batches for one in batch] == model.predict(path)
    write_predictions({}, batches, Classification, out := tmp_path / "out.parquet")
    assert (pq.read_metadata(out).num_row_groups, pq.read_metadata(out).num_rows) == (1, 50)


@pytest.mark.parametrize("family", ["tfidf", "dense"])
def test_batches_and_stored_scores_change_no_figure(most_scores, family):
    prepared = prepare(reviews())
    fitted, naive = fit(prepared, family, **tiny(family)), fit(prepared, "majority").bundle
    bundle, own = fitted.bundle, prepared.task.with_metric(LOG_LOSS)
    rows = reviews(20, seed=1).frame.assign(label=lambda frame: np.roll(frame["label"], 1))
    cases = own.cases(rows, None)

    def figures(card, rival):
        return [*card.metrics.values(), *card.interval("log_loss"), card.p_value(rival, "log_loss")]

    expected, rival = (own.score_predictions(one.predict(cases.instances), cases) for one in (bundle, naive))
    most_scores(20)
    outputs = list(own.predict_lazily(bundle.model.predict, cases.instances))
    sent = pickle.loads(pickle.dumps(own.score_outputs(iter(outputs), bundle.manifest.calibration, cases)))
    assert isinstance(sent.inputs.predictions[0]["scores"], StoredScores)
    assert figures(sent, rival) == pytest.approx(figures(expected, rival), rel=1e-4)

    brief = prepared.task.score_outputs(iter(outputs), bundle.manifest.calibration, cases)
    assert brief.details() | brief.breakdown() == approximately(expected.details() | expected.breakdown(), 1e-4)
    again = own.calibrate(fitted.outputs, own.cases(prepared.validation, None))
    assert again["temperature"] == pytest.approx(bundle.manifest.calibration["temperature"], rel=1e-4)


def test_the_gate_reads_each_models_outputs_by_its_own_labels():
    data = reviews()
    fewer = replace(data, frame=data.frame[data.frame["label"] != "NA"])
    bundles = [fit(prepare(one), "tfidf").bundle for one in (data, fewer)]
    unseen, evaluator = Unseen("", bundles, fewer.frame, 0), bundles[0].task.Evaluator()
    for bundle, cases in zip(bundles, evaluator.cases(unseen), strict=True):
        assert evaluator.metrics(unseen, bundle, cases, None)["accuracy"] == 1


def test_the_verdicts_draws_are_batched_by_labels_too():
    labels = [str(label) for label in range(3000)]
    cases = EvaluationSet([Document("a")] * 20, labels[:20])
    card = evaluation.ClassifyScorecard(outcomes.Outcomes(labels[:10] * 2, np.ones(20), {}), cases, labels)
    _, peak = peak_of(lambda: (card.interval("macro_f1"), card.p_value(card, "macro_f1")))
    assert peak < 8 * 2000 * 3 * len(labels)  # the totals of all the draws


SCORES = {"a": 0.25, "b": 0.7, "c": 0.05}
USES = {
    "read": lambda s: (s["b"], s.get("c"), s.get("d", 0), "c" in s, "d" in s, len(s), isinstance(s, dict)),
    "iterate": lambda s: (list(s), list(reversed(s)), list(s.keys()), list(s.values()), list(s.items())),
    "compare": lambda s: (s == SCORES, s != SCORES, SCORES.copy() == s, s == s, s == {"a": 0.25}, repr(s)),
    "merge": lambda s: (dict(s), {**s}, s | {"d": 0}, {"d": 0} | s),
    "copy": lambda s: [(one.pop("a"), one) for one in (s.copy(), copy.copy(s), copy.deepcopy(s))],
    "json": lambda s: (json.dumps({"scores": s}), json.dumps(s, indent=1)),
    "pandas": lambda s: [t.to_dict() for t in (pd.Series(s), pd.DataFrame([s]), pd.json_normalize([{"scores": s}]))],
}


@pytest.fixture
def stored():
    table = ScoreFile(list(SCORES))
    table.append(np.array([[0.0, 0.0, 1.0], list(SCORES.values())]))
    return StoredScores(table, 1)


@pytest.mark.parametrize("use", USES)
def test_stored_scores_read_as_a_dict_does(stored, use):
    assert USES[use](stored) == USES[use](SCORES)


def test_stored_scores_refuse_a_change_and_an_unknown_label(stored):
    with pytest.raises(TypeError, match="read-only"):
        stored.pop("b")
    with pytest.raises(KeyError):
        stored["d"]

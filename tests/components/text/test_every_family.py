"""One suite for every contender at both tasks."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from seqarena.components import fitting
from seqarena.components.base.settings import Range
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.values.tagging_schemes import to_iob2
from seqarena.components.training.context import FitContext
from tests.components.text.toys import dataset, fit, prepare, reviews, sentences, tiny

TOYS = {"classify": reviews, "tag": sentences}
BASELINES = [("classify", "majority"), ("classify", "tfidf"), ("tag", "lookup"), ("tag", "feature_crf")]
CONTENDERS = [*BASELINES, *((task, family) for task in TOYS for family in [*catalog.FAMILIES, "bert"])]
REQUESTS = ["good", "", "we saw Ada and it was very very bad today", "\u200b", "未知 🙂 [SEP]", "so null Paris " * 120]


@pytest.fixture(scope="module", params=CONTENDERS, ids="-".join)
def fitted(request):
    task, family = request.param
    family = request.getfixturevalue("bert") if family == "bert" else family
    return fit(prepare(TOYS[task]()), family, **tiny(family))


def assert_same(predictions, others):
    assert len(predictions) == len(others)
    for one, other in zip(predictions, others, strict=True):
        rounded = {key: pytest.approx(other[key], abs=1e-4) for key in ("confidence", "scores") if key in one}
        assert one == other | rounded


def test_learns_a_toy_problem(fitted):
    score = next(iter(fitted.scorecard.metrics.values()))
    assert score < 0.6 if fitted.bundle.manifest.family == "majority" else score >= 0.9


def test_padding_and_neighbours_change_nothing(fitted):
    assert_same(fitted.bundle.predict(REQUESTS), [fitted.bundle.predict([text])[0] for text in REQUESTS])


def test_a_moved_bundle_agrees(fitted, tmp_path):
    fitted.bundle.save(tmp_path / "saved")
    moved = Bundle.load((tmp_path / "saved").rename(tmp_path / "moved"))
    assert_same(moved.predict(REQUESTS), fitted.bundle.predict(REQUESTS))
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".json", ".safetensors", ".crfsuite"}


def test_any_text_gets_a_well_formed_answer_in_plain_json(fitted):
    odd_words = [{"tokens": ["\u200b", "", "Ada", " ", "x" * 500]}] if fitted.bundle.task.name == "tag" else []
    predictions = fitted.bundle.predict([*REQUESTS, *odd_words])
    details = fitted.scorecard.details() | fitted.scorecard.breakdown()
    assert json.loads(json.dumps([predictions, details], allow_nan=False)) == [predictions, details]
    for prediction in predictions:
        if "scores" in prediction:
            assert sum(prediction["scores"].values()) == pytest.approx(1)
            assert prediction["label"] == max(prediction["scores"], key=prediction["scores"].get)
        else:
            assert len(prediction["tags"]) == len(prediction["tokens"])
            assert prediction["tags"] == to_iob2(prediction["tags"])


def test_only_a_network_with_attention_shows_it(fitted):
    family, seen = fitted.bundle.manifest.family, fitted.bundle.model.attention(fitted.bundle.task.parse("we saw"))
    assert (seen is not None) == (family == "transformer" or family.startswith("hf:"))
    if seen:
        assert seen.queries == seen.keys == ["[CLS]", "we", "saw", "[SEP]"]
        assert np.allclose(seen.layers[0].sum(-1), 1, atol=1e-5)


def test_each_end_of_the_space_is_a_valid_setting(fitted):
    learner = catalog.learner(fitted.bundle.task, fitted.bundle.manifest.family)
    for key, values in learner.space().items():
        for value in (values.low, values.high) if isinstance(values, Range) else values:
            assert getattr(learner.Config.parse(learner.defaults() | {key: value}), key) == value


@pytest.mark.parametrize(("task", "family"), [*BASELINES, ("classify", "gru"), ("tag", "gru")])
def test_a_label_missing_from_training_is_reported_scored_as_an_error_and_left_out_of_a_refit(task, family):
    columns = {
        "classify": {"text": ["so strange"], "label": ["ODD"]},
        "tag": {"tokens": [["the", "Moon"]], "tags": [["O", "B-ODD"]]},
    }
    prepared = prepare(TOYS[task](40), validation=dataset(task, **columns[task]))
    assert any("missing from training" in warning and "'ODD' (1)" in warning for warning in prepared.warnings)
    scores = fit(prepared, family, **tiny(family)).scorecard.metrics
    assert {score for name, score in scores.items() if name != "log_loss"} == {0}

    both = pd.concat([prepared.train, prepared.validation], ignore_index=True)
    refit = fitting.fit(prepared.task, family, tiny(family), both, None, FitContext(metric="unused"))
    assert "ODD" not in json.dumps(refit.bundle.predict(["so strange", "the Moon"]))
    assert family == "majority" or "Left out 1 " in refit.bundle.model.notes[0]


@pytest.mark.parametrize(("task", "family"), [*BASELINES, ("classify", "cnn"), ("tag", "cnn")])
def test_a_tiny_file_is_fitted_with_default_settings(task, family):
    prepared = prepare(TOYS[task]({"classify": 30, "tag": 12}[task]))
    bundle = fit(prepared, family).bundle
    cases = prepared.task.cases(prepared.train, None)
    score = next(iter(prepared.task.score(bundle.predict(cases.instances), cases).metrics.values()))
    assert len(prepared.validation) > 0
    assert len(prepared.test) > 0
    assert score >= (0.33 if family == "majority" else 0.8)


@pytest.mark.parametrize(("task", "family"), [("classify", "tfidf"), ("tag", "feature_crf"), ("tag", "lstm")])
def test_the_same_seed_gives_the_same_files(task, family, tmp_path):
    prepared = prepare(TOYS[task](60))
    for name in "ab":
        fit(prepared, family, **tiny(family)).bundle.save(tmp_path / name)
    assert (tmp_path / "a/manifest.json").read_text() == (tmp_path / "b/manifest.json").read_text()


def test_baselines_are_served_without_torch_or_sklearn(tmp_path):
    for task, family in BASELINES:
        fit(prepare(TOYS[task](40)), family).bundle.save(tmp_path / family)
    script = (
        "import sys, pathlib; from seqarena.components.core.bundle import Bundle\n"
        "answers = [Bundle.load(folder).predict(['good']) for folder in pathlib.Path(sys.argv[1]).iterdir()]\n"
        "print(len(answers), *{'torch', 'sklearn'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split() == ["4"]


@pytest.mark.parametrize("pooling", ["last", "mean", "max", "attention"])
def test_every_pooling_learns_and_ignores_padding(pooling):
    fitted = fit(prepare(reviews()), "gru", **tiny("gru"), pooling=pooling, label_smoothing=0.1)
    assert fitted.scorecard.metrics["accuracy"] >= 0.9
    assert_same(fitted.bundle.predict(REQUESTS), [fitted.bundle.predict([text])[0] for text in REQUESTS])


@pytest.mark.parametrize("head", ["softmax", "crf"])
def test_a_text_of_many_windows_is_tagged_in_full(head):
    data = sentences()
    bundle = fit(prepare(data), "cnn", **tiny("cnn"), head=head, max_length=12).bundle
    words, tags = (list(np.concatenate(data.frame[column][:60])) for column in ("tokens", "tags"))
    assert np.mean(np.array(bundle.predict([" ".join(words)])[0]["tags"]) == tags) > 0.97


def test_windows_find_a_cue_anywhere_in_a_long_text_and_the_others_say_what_they_dropped():
    data = reviews()
    data.frame["text"] = [
        f"{'the film and so . ' * 4}{text} . {'we saw it today . ' * 4}" for text in data.frame["text"]
    ]
    settings = tiny("cnn") | {"max_length": 24, "pooling": "max"}
    ways = ("windows", "sentences", "head", "head_tail")
    fits = {how: fit(prepare(data), "cnn", **settings, long_text=how) for how in ways}
    found = [how for how in ways if fits[how].scorecard.metrics["accuracy"] >= 0.9]
    assert found == ["windows", "sentences"]
    assert fits["windows"].bundle.model.notes[0].endswith("dropped nothing.")
    assert all("% of the training text" in fits[how].bundle.model.notes[0] for how in ways[1:])


@pytest.mark.parametrize("family", ["tfidf", "cnn"])
def test_the_second_text_of_a_pair_is_read_however_long_the_first(family):
    frame = reviews().frame
    data = dataset("classify", text=["we saw it " * 6] * len(frame), text_pair=frame["text"], label=frame["label"])
    settings = {"max_length": 20, "long_text": "head", "pooling": "max"} if family == "cnn" else {}
    bundle = fit(prepare(data), family, **tiny(family), **settings).bundle
    requests = [{"text": "we saw it " * 50, "text_pair": f"the film was {cue}"} for cue in ("good", "bad")]
    assert [prediction["label"] for prediction in bundle.predict(requests)] == ["positive", "negative"]

"""Profiles, and what a monitor makes of traffic that is like the training data or unlike it."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle, copy_bundle
from seqarena.components.core.ensemble import assemble
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.drift import WINDOW, Monitor, write_profile
from seqarena.components.reading.reader import read_dataset
from seqarena.components.tasks.forecast import drift as scale
from tests.components.tasks.answer.test_task import questions
from tests.components.tasks.forecast import toys as series
from tests.components.text.toys import FILLERS, dataset, fit, prepare, reviews, sentences
from tests.components.writing.toys import counting, echoes
from tests.shared import shared_file


def long_reviews(rows, seed=0):
    rng, short = random.Random(seed), reviews(rows, seed).frame
    texts = [" ".join([*[text] * 8, *rng.choices(FILLERS, k=rng.randint(20, 80))]) for text in short["text"]]
    return dataset("classify", text=texts, label=list(short["label"]))


def profiled(prepared, family, folder, **settings):
    fit(prepared, family, **settings).bundle.save(folder)
    write_profile(folder, prepared.train)
    return folder


def watch(folder, *batches):
    bundle = Bundle.load(folder)
    monitor = Monitor.of(folder, bundle)
    for instances in batches:
        parsed = bundle.parse(list(instances), {"max_new_tokens": 1} if bundle.task.name == "generate" else None)
        monitor.observe(parsed, bundle.predict(parsed))
    return {signal.name: signal for signal in monitor.signals()}


def drifted(folder, *batches):
    return {name for name, signal in watch(folder, *batches).items() if signal.drifted}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = long_reviews(300)
    data.frame.loc[::60, "text"] += [f" zebulon{number}" for number in range(5)]
    return profiled(prepare(data), "tfidf", tmp_path_factory.mktemp("reviews") / "bundle")


def test_a_model_of_long_reviews_warns_of_one_liners_with_both_figures(folder):
    signal = watch(folder, ["so good", "very bad", "null today"] * 7)["text_length"]
    usual = json.loads((folder / "profile.json").read_text())["text_length"]["quantiles"][9]
    assert (signal.drifted, signal.score > 1) == (True, True)
    assert "The last 21 texts have a median length of 8 characters" in signal.message
    assert f"the training texts had {usual} characters" in signal.message


def test_nothing_is_judged_on_too_few_and_the_window_forgets(folder):
    assert watch(folder, ["good"] * 19) == {}
    signals = watch(folder, ["good"] * 300, long_reviews(WINDOW, seed=1).frame["text"])
    assert [(name, signal.drifted) for name, signal in signals.items()] == [
        ("text_length", False),
        ("unknown_words", False),
        ("labels", False),
    ]


def test_other_words_and_another_mix_of_labels_each_raise_their_own_signal(folder):
    rows = long_reviews(200, seed=1).frame
    assert drifted(folder, [f"{'很好吃 sehr gut ' * 3}{text}" for text in rows["text"]]) == {"unknown_words"}
    assert drifted(folder, rows["text"][rows["label"] == "negative"]) == {"labels"}


def test_a_model_that_gives_one_label_is_compared_with_itself(tmp_path):
    assert drifted(profiled(prepare(reviews()), "majority", tmp_path / "b"), reviews(seed=1).frame["text"]) == set()


@pytest.mark.parametrize("validate", [True, False])
def test_a_tagger_warns_when_it_stops_finding_entities(validate, tmp_path):
    folder = profiled(prepare(sentences()), "feature_crf", tmp_path / "bundle", validate=validate)
    assert drifted(folder, map(" ".join, sentences(seed=1).frame["tokens"])) == set()
    assert watch(folder, ["we saw the film today"] * 40)["labels"].message.startswith("No entity makes up 100%")


@pytest.mark.parametrize(
    ("toy", "family", "names"),
    [
        (questions, "overlap", {"text_length", "unknown_words"}),
        (counting, "copy", {"text_length", "unknown_words"}),
        (echoes, "ngram", {"unknown_words"}),
    ],
)
def test_each_task_has_the_signals_that_suit_it(toy, family, names, tmp_path):
    prepared = prepare(toy())
    folder = profiled(prepared, family, tmp_path / "bundle", validate=False)
    usual = prepared.test["text"] if family == "ngram" else prepared.task.cases(prepared.test, None).instances
    assert {name: signal.drifted for name, signal in watch(folder, usual, usual).items()} == dict.fromkeys(names, False)
    strange = {"question": "qui", "context": "moi"} if family == "overlap" else "qui"
    assert drifted(folder, [strange] * 20) == names


@pytest.mark.parametrize("most_rows", [10_000, 200])
def test_a_series_is_held_against_its_own_scale(most_rows, tmp_path, monkeypatch):
    monkeypatch.setattr(scale, "_MOST_ROWS", most_rows)
    values = {"small": series.seasonal(120), "large": 1000 * series.seasonal(120), "rare": np.arange(120) % 30 == 0}
    member = profiled(prepared := series.prepare(values, horizon=4), "naive", tmp_path / "naive")
    manifest = Bundle.load(member).manifest.model_copy(update={"family": "ensemble", "settings": {}})
    assemble(folder := tmp_path / "ensemble", manifest, {"naive": 1.0}, {"naive": member})
    write_profile(folder, prepared.train)

    def requests(name, factor, **keys):
        return [{"values": [*(factor * values[name]).tolist(), None], **keys}] * 5

    assert drifted(folder, *(requests(name, 1.5, id=name) for name in ("small", "large"))) == set()
    assert drifted(folder, requests("rare", 0.0, id="rare"), requests("small", 100)) == set()
    assert drifted(folder, requests("large", 100)) == drifted(folder, requests("large", 0.01, id="large")) == {"scale"}
    message = watch(folder, requests("small", 100, id="small"))["scale"].message
    assert message.endswith("where training had 8 to 32.")


def test_threads_may_observe_while_another_asks(folder):
    bundle = Bundle.load(folder)
    monitor, parsed = Monitor.of(folder, bundle), bundle.parse(["good", ""])
    predictions = bundle.predict(parsed)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: (monitor.observe(parsed, predictions), monitor.signals()), range(100)))
    assert ["last 200" in signal.message for signal in monitor.signals()] == [True, False, True]


def test_a_profile_holds_no_word_and_a_word_of_one_text_leaves_no_trace(folder):
    stored = (folder / "profile.json").read_text()
    assert not any(word in stored for word in ("film", "today", "zebulon"))
    assert "100% of the words" in watch(folder, [f"zebulon{n}" for n in range(5)] * 4)["unknown_words"].message


def test_a_profile_is_optional_travels_with_a_copy_and_is_refused_if_newer(folder, tmp_path):
    copy_bundle(folder, copy := tmp_path / "copy", name="copy")
    bundle = Bundle.load(copy)
    assert Monitor.of(copy, bundle) is not None
    for stored, cause in [
        ('{"format_version": 2}', "Upgrade seqarena"),
        ('{"format_version": 1, "task": "tag"}', "profile is for tag"),
        ('{"format_version": 1, "task": "classify", "labels": {}}', "damaged"),
        ("{", "damaged"),
    ]:
        (copy / "profile.json").write_text(stored)
        with pytest.raises(InputError, match=cause):
            Monitor.of(copy, bundle)
    (copy / "profile.json").unlink()
    assert Monitor.of(copy, bundle) is None


@pytest.mark.slow
def test_profiling_imports_no_torch_and_gives_the_same_in_every_process(folder, tmp_path):
    copy_bundle(folder, copy := tmp_path / "copy")
    (train := prepare(long_reviews(300)).train).to_json(tmp_path / "train.json")
    write_profile(copy, train)
    here = (copy / "profile.json").read_text()
    script = (
        "import pathlib, sys, pandas; from seqarena.components.drift import write_profile;"
        "write_profile(pathlib.Path('copy'), pandas.read_json('train.json')); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (copy / "profile.json").read_text() == here


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "family", "rows"),
    [
        ("classify/polarity_v2.csv.gz", "tfidf", 300),
        ("classify/sst2_train.csv", "tfidf", 40),
        ("classify/trec_train.csv", "tfidf", 150),
        ("classify/waimai_10k.csv", "tfidf", 60),
        ("classify/waimai_10k.csv", "tfidf", 2000),
        ("tag/wnut17_train.conll", "lookup", 2500),
        ("tag/resume_zh_train.conll", "lookup", 1000),
    ],
)
def test_held_out_rows_of_public_data_raise_no_signal(file, family, rows, tmp_path):
    data = read_dataset(shared_file(file), ReadOptions())
    shuffled = data.frame.sample(frac=1, random_state=0)
    prepared = prepare(replace(data, frame=shuffled[:rows].sort_index().reset_index(drop=True)))
    folder = profiled(prepared, family, tmp_path / "bundle")
    held_out = prepared.task.cases(shuffled[rows:][:WINDOW], None).instances
    for count in (20, 50, WINDOW):
        assert [signal.drifted for signal in watch(folder, held_out[:count]).values()] == [False] * 3

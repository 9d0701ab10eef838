"""Reading and tokenising take time in proportion to the text, whatever its characters.

Sixteen times the text may take 64 times the CPU time, where quadratic work takes 256 times. Anything quicker than
`NOTICEABLE` passes, so that a coarse clock decides nothing.
"""

import csv
import gc
import json
import random
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.base.redaction import redact
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.data.values.lists import as_list
from seqarena.components.data.values.words import count_words, fold, sentence_ends, split_words
from seqarena.components.reading.reader import read_dataset
from seqarena.components.splitting.near_copies import near_copy_groups
from seqarena.components.tasks.forecast.data.spec import Covariate
from seqarena.components.tasks.rewrite.baselines import lead
from seqarena.components.tasks.rewrite.pieces import from_texts, split_to_fit
from seqarena.components.tasks.tag.words import WordRules
from seqarena.components.text.drift.texts import words_of

STORED = Path(__file__).parents[1] / "stored" / "v1"
LENGTH, SHORTER, RATIO = 16_000, 16, 64
NOTICEABLE = 0.1  # seconds

# Marks out of order, letters that only decompose into marks, and what begins a word, a sentence or an address.
REPEATED = [".", "!?", '."', " ", "\n", "a", "1,", "中.", "a@", "\u0301\u0316", "\u0f73", "\u0301\uff9e"]
ALPHABET = [*".!?,;:'\"()[]-_/@#\\ \t\n\0aA1é中。\u0301\u0316\u200b😀", "www.", "n't"]


def texts(seed):
    """Yield texts of one repeated piece, of a few pieces in turn, and of pieces in a random order."""
    rng = random.Random(seed)
    for piece in [*REPEATED, *("".join(rng.sample(ALPHABET, rng.randint(2, 3))) for _ in range(3))]:
        yield (piece * LENGTH)[:LENGTH]
    for count in (3, len(ALPHABET)):
        yield "".join(rng.choices(rng.sample(ALPHABET, count), k=LENGTH))[:LENGTH]


def seconds(work, given):
    gc.disable()  # a collection costs as much as all the objects of the test session
    try:
        began = time.thread_time()
        with suppress(InputError):
            work(given)
        return time.thread_time() - began
    finally:
        gc.enable()


def is_linear(work, long, short):
    """It has three tries, since a first call may import or compile something."""
    costs = (seconds(work, long) for _ in range(3))
    return any(cost < NOTICEABLE or cost < RATIO * seconds(work, short) for cost in costs)


def costly(work, seed):
    """The start of each text on which `work` is not linear."""
    return [text[:8] for text in texts(seed) if not is_linear(work, f"a{text}a", f"a{text[: LENGTH // SHORTER]}a")]


def tokenise(bundle, instances):
    """All that a model does before it runs a network. One that has none predicts."""
    model = bundle.model
    if hasattr(model, "_plan"):
        return list(map(model._plan, instances))
    if hasattr(model, "search"):
        pieces = from_texts(model.writer, [one.text for one in instances])
        return [split_to_fit(model.writer, piece, by_sentence=True) for piece in pieces]
    if hasattr(model, "writer"):
        return model.writer.tokens([one.text for one in instances])
    if hasattr(model, "network") and hasattr(model.network, "patches"):
        return list(map(model.network.patches, instances))
    if hasattr(model, "network"):
        return model.network.head.examples(instances)
    if hasattr(model, "read") and hasattr(model, "encoder"):
        return list(map(model.read, instances))
    if hasattr(model, "template"):
        return [model.template.ids(one.before) for one in instances]
    return bundle.predict(instances)


REQUESTS = {
    "answer-cnn": lambda text: {"question": text, "context": text},
    "classify-cnn": str,
    "classify-imported": str,
    "classify-tfidf": str,
    "classify_series-cnn": lambda text: {"id": text, "values": [[1, None]] * len(text)},
    "embed-imported": str,
    "fill-bert": lambda text: f"{text} [MASK]",
    "forecast-chronos-2-covariates": lambda text: {"id": text, "values": [1], "covariates": {text: 1}},
    "generate-hf-gpt2": str,
    "generate-lstm": str,
    "multilabel-cnn": str,
    "regress-gru": lambda text: {"text": text, "text_pair": text},
    "regress-tfidf": lambda text: {"text": text, "text_pair": text},
    "regress_series-lstm": lambda text: {"values": [[1, 2], text]},
    "respond-gru": str,
    "respond-hf-llama": str,
    "respond-nearest": str,
    "tag-feature_crf": str,
    "tag-lstm": str,
    "translate-hf-t5": str,
}


def test_every_task_is_covered():
    assert {name.partition("-")[0] for name in REQUESTS} >= {*catalog.TASKS} - {"summarize"}  # it is as translate


@pytest.mark.parametrize("name", REQUESTS)
def test_parsing_and_tokenising_a_request(name, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")  # only this thread is timed
    bundle = Bundle.load(min(STORED.parent.glob(f"v*/{name}")))
    assert costly(lambda text: tokenise(bundle, bundle.parse([REQUESTS[name](text)])), name) == []


HELPERS = {
    "words": lambda text: [work(text) for work in (split_words, count_words, fold, sentence_ends, words_of)],
    "clitics": WordRules(clitics=True).split,
    "lead": partial(lead, sentences=LENGTH, words=LENGTH),
    "near copies": lambda text: near_copy_groups([[text], [f"{text} too"]]),
    "lists": lambda text: as_list(f"[1, {text}]"),
    "redaction": lambda text: redact(f"http://{text}?{text}"),
}


@pytest.mark.parametrize("name", HELPERS)
def test_what_baselines_splits_and_monitors_do_with_a_text(name):
    assert costly(HELPERS[name], name) == []


def labelled(text):
    return [("text", "label"), *[("the cat sat down", "yes"), ("the dog ran off", "no")] * 3, (text, text)]


def series(text):
    return [("id", "date", text), *((text, f"2024-01-0{day}", day) for day in range(1, 4)), (text, text, text)]


@pytest.mark.parametrize(("rows", "task"), [(labelled, None), (series, "forecast")])
def test_reading_a_table(rows, task, tmp_path):
    def read(text):
        with (file := tmp_path / "data.csv").open("w", encoding="utf-8", newline="") as opened:
            csv.writer(opened).writerows(rows(text))
        read_dataset(file, ReadOptions(), task)

    assert costly(read, rows.__name__) == []


def test_reading_many_spans_that_a_browser_counted(tmp_path):
    def read(count):
        spans = [[7 * i + 3, 7 * i + 6, "PER"] for i in range(count)]
        (file := tmp_path / "data.jsonl").write_text(json.dumps({"text": "😀 Ann " * count, "label": spans}) + "\n")
        assert read_dataset(file, ReadOptions(), "tag").frame["tags"][0] == ["O", "B-PER"] * count

    assert is_linear(read, 8000, 8000 // SHORTER)


def test_categories_that_share_one_hash():
    bundle = Bundle.load(STORED / "forecast-seasonal_naive")
    spec = bundle.task.spec.model_copy(update={"covariates": (Covariate(name="c", kind="past", categories=("0",)),)})
    task = type(bundle.task)(spec)

    def parse(count):
        series = task.parse({"values": [1] * count, "covariates": {"c": [i * (2**61 - 1) for i in range(count)]}})
        assert series.covariates.past[0, 0] == 0

    assert is_linear(parse, LENGTH, LENGTH // SHORTER)

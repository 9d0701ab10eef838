"""Imported Bundles, against what Transformers itself gives for the same tiny models."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle, Manifest, write_bundle
from seqarena.components.data.values.tagging_schemes import to_iob2
from seqarena.components.families.pretrained.files import Checkpoint
from seqarena.components.hub import snapshots
from seqarena.components.imported.learner import model_class
from tests.components.imported.tiny import write_model, write_writer

TEXTS = ["the cats sat on a mat .", "who ran", "a dog sat in paris"]
LONG = " ".join(TEXTS * 12)
LABELS = {0: "POSITIVE", 1: "NEGATIVE", 2: "MIXED"}
TAGS = dict(enumerate(["I-PER", "O", "B-LOC", "I-LOC"]))


def imported(source: Path, task: str, scratch: Path, prefix: str | None = None) -> Bundle:
    """Loaded from a Bundle whose source is gone."""
    copy = Path(shutil.copytree(source, scratch / "copy"))
    model = model_class(task).from_published(Checkpoint("tiny", copy), prefix)
    spec = model.spec.model_dump(mode="json")
    manifest = Manifest(task=task, family="imported:tiny", spec=spec, settings={}, calibration={})
    write_bundle(scratch / "bundle", manifest, model.save)
    shutil.rmtree(copy)
    return Bundle.load(scratch / "bundle")


def theirs(folder: Path, auto_class: str, *texts: Any, **options: Any) -> tuple[Any, Any]:
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt", **options)
    with torch.no_grad():
        return inputs, getattr(transformers, auto_class).from_pretrained(folder)(**inputs)


@pytest.mark.parametrize("kind", ["bert", "bart", "gpt2"])
def test_a_classifier_keeps_its_scores_and_its_order_of_labels(kind: str, tmp_path: Path) -> None:
    folder = write_model(tmp_path / "m", kind, auto := "AutoModelForSequenceClassification", id2label=LABELS)
    bundle, texts = imported(folder, "classify", tmp_path), [(TEXTS[0],), (TEXTS[1],), ("who", "a dog")]
    instances = [dict(zip(("text", "text_pair"), own, strict=False)) for own in texts]
    *predictions, long = bundle.predict([*instances, LONG])
    for own, prediction in zip(texts, predictions, strict=True):
        expected = theirs(folder, auto, *own)[1].logits[0].softmax(0).tolist()
        assert prediction["scores"] == pytest.approx(dict(zip(LABELS.values(), expected, strict=True)), abs=1e-4)
    assert long["scores"] != bundle.predict([LONG + " who"])[0]["scores"]
    assert len(bundle.model.attention(bundle.task.parse("who")).layers) == (1 if kind == "bart" else 2)


def test_a_tagger_labels_each_word_by_its_first_subword_in_iob2(tmp_path: Path) -> None:
    folder = write_model(tmp_path / "m", "bert", auto := "AutoModelForTokenClassification", id2label=TAGS)
    *predictions, long, empty = imported(folder, "tag", tmp_path).predict([*TEXTS, LONG, ""])
    for text, prediction in zip(TEXTS, predictions, strict=True):
        inputs, output = theirs(folder, auto, text.split(), is_split_into_words=True)
        firsts = [inputs.word_to_tokens(word).start for word in range(len(text.split()))]
        assert prediction["tags"] == to_iob2([TAGS[i] for i in output.logits[0, firsts].argmax(1).tolist()])
    assert any(prediction["entities"] for prediction in predictions)
    assert (len(long["tags"]), empty["tags"]) == (len(LONG.split()), [])


def test_an_answerer_picks_the_span_that_its_logits_favour(tmp_path: Path) -> None:
    folder = write_model(tmp_path / "m", "bert", auto := "AutoModelForQuestionAnswering")
    context, bundle = "a dog sat on the mat in paris", imported(folder, "answer", tmp_path)
    short, long = bundle.predict([{"question": "who sat ?", "context": text} for text in (context, LONG)])
    inputs, output = theirs(folder, auto, "who sat ?", context)
    own = [i for i, side in enumerate(inputs.sequence_ids()) if side == 1]
    spans = {(i, j): float(output.start_logits[0, i] + output.end_logits[0, j]) for i in own for j in own if i <= j}
    first, last = max(spans, key=spans.__getitem__)
    assert short["text"] == context[inputs.token_to_chars(first).start : inputs.token_to_chars(last).end]
    assert short["score"] == pytest.approx(float(torch.tensor([*spans.values()]).softmax(0).max()), abs=1e-4)
    assert long["text"] == LONG[long["start"] : long["end"]] != ""
    who, where = bundle.predict([{"question": f"{LONG} {word} ?", "context": context} for word in ("who", "where")])
    assert who["score"] != where["score"]


def test_a_filler_gives_the_probabilities_of_its_own_head(tmp_path: Path) -> None:
    folder = write_model(tmp_path / "m", "bert", auto := "AutoModelForMaskedLM")
    (prediction,) = imported(folder, "fill", tmp_path).predict(["the [MASK] sat"])
    expected, vocabulary = theirs(folder, auto, "the [MASK] sat")[1].logits[0, 2].softmax(0), tokens_of(folder)
    scores = {candidate["text"]: candidate["score"] for candidate in prediction["candidates"]}
    assert len(scores) == 5
    assert scores == pytest.approx({text: float(expected[vocabulary[text]]) for text in scores}, abs=1e-4)


def tokens_of(folder: Path) -> dict[str, int]:
    return transformers.AutoTokenizer.from_pretrained(folder).get_vocab()


@pytest.mark.parametrize(
    ("kind", "task", "prefix", "read"),
    [
        ("gpt2", "generate", None, ""),
        ("t5", "summarize", None, "summarize: "),
        ("t5", "translate", "to german: ", "to german: "),
        ("bart", "translate", None, ""),
    ],
)
def test_a_writer_writes_what_generate_writes(
    kind: str, task: str, prefix: str | None, read: str, tmp_path: Path
) -> None:
    folder = write_writer(tmp_path / "m", kind)
    predictions = imported(folder, task, tmp_path, prefix).predict(TEXTS, {"max_new_tokens": 6})
    auto = transformers.AutoModelForCausalLM if task == "generate" else transformers.AutoModelForSeq2SeqLM
    model, tokenizer = auto.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    for text, prediction in zip(TEXTS, predictions, strict=True):
        ids = model.generate(**tokenizer(read + text, return_tensors="pt"), max_new_tokens=6)[0]
        assert prediction["text"].strip() == tokenizer.decode(ids, skip_special_tokens=True).removeprefix(text).strip()


def with_modules(folder: Path, pooling: dict[str, Any], *kinds: str) -> Path:
    modules = [{"path": kind, "type": f"sentence_transformers.models.{kind}"} for kind in ("Transformer", *kinds)]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "Pooling").mkdir()
    (folder / "Pooling" / "config.json").write_text(json.dumps(pooling))
    return folder


@pytest.mark.parametrize("pooling", [None, {"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_vectors_are_pooled_as_the_model_says_or_else_averaged(pooling: Any, tmp_path: Path) -> None:
    folder = write_model(tmp_path / "m", "bert", "AutoModel")
    bundle = imported(with_modules(folder, pooling, "Pooling", "Normalize") if pooling else folder, "embed", tmp_path)
    states = theirs(folder, "AutoModel", TEXTS[0])[1].last_hidden_state[0]
    expected = states[0] / states[0].norm() if pooling else states.mean(0)
    assert bundle.predict(TEXTS)[0] == {"vector": pytest.approx(expected.tolist(), abs=1e-4)}

    short, long, empty = bundle.predict([TEXTS[0], LONG, ""], {"words": True})
    cats = {"text": "cats", "start": 4, "end": 8, "vector": pytest.approx(states[2:4].mean(0).tolist(), abs=1e-4)}
    assert short["words"][1] == cats
    assert ([word["text"] for word in long["words"]], empty["words"]) == (LONG.split(), [])


def test_vectors_are_scored_by_the_rank_of_their_cosines() -> None:
    task = catalog.task_class("embed").restore({})
    cases = task.cases(pd.DataFrame({"text": TEXTS, "text_pair": TEXTS, "score": [1.0, 3.0, 2.0]}), None)
    vectors = [[1, 0], [0, 9], [1, 0], [9, 9], [1, 0], [1, 0]]
    assert task.score([{"vector": vector} for vector in vectors], cases).metrics == {"spearman": pytest.approx(0.5)}
    with pytest.raises(InputError, match="seqarena import"):
        catalog.learner(task, "lstm")


def test_bank_has_clearly_different_vectors_by_a_river_and_with_money() -> None:
    if (folder := snapshots.locate(name := "sentence-transformers/all-MiniLM-L6-v2")) is None:
        pytest.skip(f"needs {name} in the Hugging Face cache")
    model = model_class("embed").from_published(Checkpoint(name, folder), None)
    task = catalog.task_class("embed")(model.spec)
    texts = [
        "We fished from the muddy bank of the river.",
        "She deposited her money at the bank.",
        "The bank lent him money for a house.",
    ]
    bundle = Bundle(Manifest(task="embed", family=name, spec={}, settings={}, calibration={}), task, model)
    found = bundle.predict(texts, {"words": True})
    banks = np.array([word["vector"] for one in found for word in one["words"] if word["text"] == "bank"])
    river, money, loan = banks / np.linalg.norm(banks, axis=1, keepdims=True)
    assert max(river @ money, river @ loan) < money @ loan - 0.1


@pytest.mark.parametrize(
    ("auto_class", "settings", "task", "cause"),
    [
        ("AutoModelForMaskedLM", {}, "classify", "no trained head .* BertForMaskedLM.*--family hf:tiny"),
        ("AutoModelForTokenClassification", {}, "classify", "no trained head .* BertForTokenClassification"),
        ("AutoModelForSequenceClassification", {}, "tag", "no trained head"),
        ("AutoModelForSequenceClassification", {"num_labels": 1}, "classify", "regression"),
        ("AutoModel", {}, "answer", "no trained head"),
        ("AutoModel", {}, "fill", "no trained head"),
        ("AutoModel", {}, "generate", "GPT-style"),
        ("AutoModel", {}, "summarize", "encoder-decoders"),
        ("AutoModel", {}, "forecast", "No model can be imported"),
    ],
)
def test_a_model_without_the_tasks_head_is_refused(
    auto_class: str, settings: dict[str, Any], task: str, cause: str, tmp_path: Path
) -> None:
    with pytest.raises(InputError, match=cause):
        imported(write_model(tmp_path / "m", "bert", auto_class, **settings), task, tmp_path)


def test_a_module_that_would_change_the_vectors_is_not_passed_over(tmp_path: Path) -> None:
    folder = with_modules(write_model(tmp_path / "m", "bert", "AutoModel"), {"pooling_mode": "cls"}, "Pooling", "Dense")
    with pytest.raises(InputError, match="Dense module"):
        imported(folder, "embed", tmp_path)


def test_labels_are_matched_across_case_and_refused_without_overlap() -> None:
    def match(task: str, spec: dict[str, Any], **columns: Any) -> pd.DataFrame:
        manifest = Manifest(task=task, family="imported:tiny", spec=spec, settings={}, calibration={})
        return catalog.task_class(task).Evaluator().match_labels(manifest, pd.DataFrame(columns))

    labels = {"labels": ["NEG", "POS"]}
    assert list(match("classify", labels, label=["pos", "Neg", "other"])["label"]) == ["POS", "NEG", "other"]
    tags = match("tag", {"types": ["PER"]}, tags=[["B-per", "I-per", "O", "B-date"]])["tags"]
    assert tags[0] == ["B-PER", "I-PER", "O", "B-date"]
    with pytest.raises(InputError, match="model has 'NEG', 'POS'; the data has '0', '1'"):
        match("classify", labels, label=["1", "0"])

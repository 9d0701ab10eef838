"""`seqarena export`: the program on each model card gives the answers that seqarena gives."""

import json
import re
import string
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers

import seqarena
from seqarena.components.base.chat import Message, transcript
from seqarena.components.core import catalog
from seqarena.components.export import checking
from seqarena.components.export.folder import export_folder
from tests.cli.conftest import command  # noqa: F401
from tests.components.imported.test_models import LABELS, TAGS, imported
from tests.components.imported.tiny import tokenizer_of, write_model, write_writer
from tests.components.tasks.answer.test_task import questions
from tests.components.tasks.respond.toys import chat, prepared_pairs, write_chat_model
from tests.components.text.toys import dataset, fit, prepare, reviews, sentences, tiny
from tests.components.writing.toys import counting, echoes

STORED = Path(__file__).parents[2] / "stored"
TEXT, PAIR, WORDS = "Ann left Oslo at noon.", "Ann is in Oslo.", ["Ann", "left", "Oslo", "at", "noon"]
SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
BRIEFLY = {"epochs": 1, "learning_rate": 0.01, "frozen": False}
WITHOUT_SEQARENA = """
import json, os, sys
sys.modules["seqarena"] = None  # any import of it fails
results = []
for folder, program in json.load(sys.stdin):
    os.chdir(folder)
    exec(program, scope := {"print": lambda _: None})
    results.append(scope["result"])
print(json.dumps(results, default=float))
"""


def encoder(folder, kind="bert"):
    """The family of a tiny encoder whose norms are no identity, as a trained one's are not."""
    tokenizer = tokenizer_of("roberta" if "roberta" in kind or kind in ("mpnet", "modernbert") else "bert")
    if isinstance(tokenizer, transformers.RobertaTokenizer):  # as in a real one, a space joins the letter after it
        merges = [("Ġ", letter) for letter in f"{string.ascii_letters}."]
        pieces = [*sorted(vocabulary := tokenizer.get_vocab(), key=vocabulary.get), *map("".join, merges)]
        tokenizer = transformers.RobertaTokenizer({piece: i for i, piece in enumerate(pieces)}, merges=merges)
    tokenizer.save_pretrained(folder := folder / kind)
    own = {"vocab_size": len(tokenizer), "max_position_embeddings": 64, "pad_token_id": tokenizer.pad_token_id}
    own |= {"pooler_hidden_size": 16, "hidden_dim": 16, "embedding_size": 16}
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **SHAPE, **own))
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return f"hf:{folder}"


def program(folder):
    return re.search(r"```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]


def exported(bundle, folder, format="transformers"):
    """What the card's program leaves in `result`."""
    export_folder(bundle, format, folder, "toy", {})
    with chdir(folder):
        exec(program(folder), scope := {})
    return scope["result"]


def spans(found):
    return [(entity.get("type") or entity["entity_group"], entity["start"], entity["end"]) for entity in found]


def frame(rows=60):
    return reviews(rows).frame[["text", "label"]]


def prices():
    texts = list(frame()["text"])
    return pd.DataFrame({"text": texts, "other": texts[::-1], "price": [5000 + 99.5 * len(text) for text in texts]})


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return encoder(tmp_path_factory.mktemp("family"))


@pytest.fixture(scope="module")
def classifier(family):
    return seqarena.fit(frame(), family=family, settings=BRIEFLY, task="classify").model


@pytest.fixture(scope="module")
def regressor(family):
    columns = {"text_column": "text", "text_pair_column": "other", "target": "price"}
    return seqarena.fit(prices(), family=family, settings=BRIEFLY, task="regress", **columns).model


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    family = encoder(tmp_path_factory.mktemp("family"), "roberta")
    return fit(prepare(sentences(40)), family, **BRIEFLY | {"learning_rate": 1e-5}).bundle


OTHERS = [pytest.param(kind, marks=pytest.mark.slow) for kind in ("albert", "deberta-v2", "modernbert", "xlm-roberta")]


@pytest.mark.parametrize("kind", ["roberta", "distilbert", "electra", "mpnet", *OTHERS])
def test_a_default_classifier_has_the_same_scores_in_the_pipeline_and_is_left_unchanged(kind, tmp_path):
    data = reviews(60)
    data.frame["label"] = [f"class {row % 20}" for row in range(60)]  # more labels than the states are wide
    bundle = fit(prepare(data), encoder(tmp_path, kind), **BRIEFLY).bundle
    assert bundle.manifest.settings["pooling"] == ("first" if kind in ("albert", "deberta-v2") else "mean")
    [before] = bundle.predict([TEXT])
    assert exported(bundle, tmp_path / "out") == pytest.approx(before["scores"], abs=1e-5)
    assert bundle.predict([TEXT]) == [before]


@pytest.mark.parametrize("settings", [{"lora": 2}, {"frozen": True}, {"contrastive": True}], ids=str)
def test_a_frozen_or_adapted_classifier_agrees_in_padded_batches(family, settings, tmp_path):
    model = seqarena.fit(frame(), family=family, settings={"epochs": 1, **settings}, task="classify").model
    model.export(tmp_path)
    texts = ["the cat sat on a mat in paris .", "dog", "a [SEP] cats"]
    found = transformers.pipeline("text-classification", model=str(tmp_path))(texts, batch_size=3, top_k=None)
    for own, prediction in zip(found, model.predict(texts), strict=True):
        assert {one["label"]: one["score"] for one in own} == pytest.approx(prediction["scores"], abs=1e-4)


@pytest.mark.parametrize("format", ["transformers", "onnx"])
def test_a_regressor_of_pairs_gives_the_value_itself(regressor, format, tmp_path):
    [prediction] = regressor.predict({"text": TEXT, "text_pair": PAIR})
    assert exported(regressor._bundle, tmp_path, format) == pytest.approx(prediction["value"], rel=1e-5)


def test_a_multilabel_model_has_its_scores_and_its_thresholds(family, tmp_path):
    rows = frame()
    rows["label"] = [f"{label};<b>x|y" if row % 2 else label for row, label in enumerate(rows["label"])]
    model = seqarena.fit(rows, family=family, settings=BRIEFLY, task="multilabel", label_separator=";").model
    assert exported(model._bundle, tmp_path) == pytest.approx(model.predict(TEXT)[0]["scores"], abs=1e-4)
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["thresholds"] == model._bundle.manifest.calibration["thresholds"]
    assert r"| \<b\>x\|y | 0." in (tmp_path / "README.md").read_text()


def test_a_classifier_that_abstains_states_its_confidence(family, tmp_path):
    model = seqarena.fit(frame(), family=family, settings=BRIEFLY, task="classify", min_precision=0.1).model
    assert "`min_confidence`" in " ".join(model.export(tmp_path)["notes"])
    stated = json.loads((tmp_path / "config.json").read_text())["min_confidence"]
    assert stated == model._bundle.manifest.calibration["min_confidence"]


def test_a_default_tagger_finds_the_same_entities(tagger, tmp_path):
    [prediction] = tagger.predict([{"tokens": WORDS}])
    assert spans(exported(tagger, tmp_path / "one")) == spans(prediction["entities"]) != []
    assert [tag[2:] for tag in exported(tagger, tmp_path / "two", "onnx")] == [tag[2:] for tag in prediction["tags"]]


@pytest.mark.parametrize("format", ["transformers", "onnx"])
def test_a_linear_answerer_finds_the_same_span(family, format, tmp_path):
    data = questions(60)
    data = dataset("answer", **data.frame[data.frame["answers"].map(len) > 0].drop(columns="line").to_dict("list"))
    bundle = fit(prepare(data), family, head="linear", **BRIEFLY).bundle
    [prediction] = bundle.predict([{"question": "Who left Oslo?", "context": TEXT}])
    assert exported(bundle, tmp_path, format) == prediction["text"] != ""


def test_a_masked_model_fills_a_blank_alike(tmp_path):
    model = seqarena.load(STORED / "v1" / "fill-bert")
    ours = {one["text"]: one["score"] for one in model.predict("Ann left [MASK] at noon.")[0]["candidates"]}
    theirs = {one["token_str"]: one["score"] for one in exported(model._bundle, tmp_path / "one")}
    assert (both := ours.keys() & theirs.keys())
    assert [ours[word] for word in both] == pytest.approx([theirs[word] for word in both], abs=1e-4)
    assert exported(model._bundle, tmp_path / "two", "onnx") == max(theirs, key=theirs.get)


@pytest.mark.parametrize("kind", ["gpt2", "t5", *(pytest.param(k, marks=pytest.mark.slow) for k in ("llama", "bart"))])
def test_a_writer_with_lora_writes_the_same_text(kind, tmp_path):
    data, own = (echoes(60), {}) if kind in ("gpt2", "llama") else (counting(41), {"prefix": "a: ", "beam_size": 1})
    family = f"hf:{write_writer(tmp_path / kind, kind)}"
    bundle = fit(prepare(data), family, validate=False, lora=2, epochs=1, **own).bundle
    export_folder(bundle, "transformers", folder := tmp_path / "out", "toy", {})
    with chdir(folder):
        exec(program(folder).replace(TEXT, "a cat").replace("**inputs", "**inputs, max_new_tokens=8"), scope := {})
    [prediction] = bundle.predict(["a cat"], {"max_new_tokens": 8 - (kind == "bart")})  # which forces its first token
    assert scope["result"].strip() == prediction["text"].strip() != ""
    with pytest.raises(seqarena.InputError, match=r"decoding loop.*--format transformers"):
        export_folder(bundle, "onnx", tmp_path / "graph", "toy", {})


@pytest.mark.parametrize("kind", ["llama", "t5", pytest.param("gpt2", marks=pytest.mark.slow)])
def test_a_responder_with_lora_answers_a_conversation_alike(kind, tmp_path):
    family = f"hf:{write_chat_model(tmp_path / kind, kind)}"
    bundle = fit(prepared_pairs(), family, validate=False, lora=2, epochs=1, learning_rate=0.01, beam_size=1).bundle
    export_folder(bundle, "transformers", folder := tmp_path / "out", "toy", {})
    messages = chat("a cat", "a dog", "who </s> <|endoftext|>", system="be brief")
    if kind == "t5":
        edited = program(folder).replace(repr(TEXT), repr(transcript([Message(**one) for one in messages])))
    else:
        edited = re.sub(r"messages = .*", f"messages = {messages!r}", program(folder))
    with chdir(folder):
        exec(edited, scope := {})
    assert scope["result"] == bundle.predict([{"messages": messages}])[0]["text"] != ""
    assert b"lora" not in (folder / "model.safetensors").read_bytes()


def test_imported_models_are_exported_with_their_own_heads(tmp_path):
    source = write_model(tmp_path / "a", "bert", "AutoModelForSequenceClassification", id2label=LABELS)
    bundle = imported(source, "classify", tmp_path / "b")
    assert exported(bundle, tmp_path / "c", "onnx") == pytest.approx(bundle.predict([TEXT])[0]["scores"], abs=1e-4)
    source = write_model(tmp_path / "d", "bert", "AutoModelForTokenClassification", id2label=TAGS)
    bundle = imported(source, "tag", tmp_path / "e")
    assert spans(exported(bundle, tmp_path / "f")) == spans(bundle.predict([{"tokens": WORDS}])[0]["entities"])


@pytest.mark.parametrize(
    "name", [name if name == "lstm" else pytest.param(name, marks=pytest.mark.slow) for name in catalog.FAMILIES]
)
def test_a_network_from_scratch_runs_in_onnx_runtime(name, tmp_path):
    pooling = {"lstm": "last", "gru": "attention", "cnn": "mean"}.get(name, "max")
    bundle = fit(prepare(reviews(40)), name, **tiny(name) | {"epochs": 1, "pooling": pooling}).bundle
    assert exported(bundle, tmp_path, "onnx") == pytest.approx(bundle.predict([TEXT])[0]["scores"], abs=1e-4)


@pytest.mark.slow
def test_exports_answer_alike_in_a_process_that_cannot_import_seqarena(classifier, regressor, tagger, tmp_path):
    folders = [tmp_path / name for name in ("classifier", "graph", "regressor", "tagger")]
    classifier.export(folders[0]), classifier.export(folders[1], format="onnx"), regressor.export(folders[2])
    export_folder(tagger, "transformers", folders[3], "toy", {})
    work = json.dumps([(str(folder), program(folder)) for folder in folders])
    ended = subprocess.run([sys.executable, "-c", WITHOUT_SEQARENA], input=work, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    piped, run, value, entities = json.loads(ended.stdout)
    assert [piped, run] == [pytest.approx(classifier.predict(TEXT)[0]["scores"], abs=1e-4)] * 2
    assert value == pytest.approx(regressor.predict({"text": TEXT, "text_pair": PAIR})[0]["value"], rel=1e-5)
    assert spans(entities) == spans(tagger.predict([{"tokens": WORDS}])[0]["entities"])


def test_the_card_has_the_metrics_and_no_file_has_a_path_or_training_text(classifier, family, tmp_path):
    document = classifier.export(tmp_path)
    assert document["files"] == [
        "README.md",
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    card = (tmp_path / "README.md").read_text()
    assert re.search(r"\| `accuracy` \| [\d.]+ \| [\d.]+ \|", card)
    assert "more than 64 tokens" in card
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["model_max_length"] == 64
    for file in tmp_path.iterdir():
        assert not [
            text for text in (family[3:], str(tmp_path), *frame()["text"]) if text.encode() in file.read_bytes()
        ]


@pytest.mark.parametrize(
    ("stored", "format", "reason"),
    [
        ("classify-tfidf", "onnx", "no neural network.*hf: family"),
        ("forecast-theta", "transformers", "series of numbers.*MLflow pyfunc"),
        ("classify_series-cnn", "onnx", "series of numbers"),
        ("regress_series-minirocket", "transformers", "series of numbers"),
        ("respond-nearest", "transformers", "no neural network"),
        ("respond-gru", "transformers", "trained from scratch"),
        ("classify-cnn", "transformers", "from scratch. Use --format onnx"),
        ("tag-lstm", "onnx", "CRF.*'head: linear'"),
        ("answer-cnn", "onnx", "match the question.*'head: linear'"),
        ("translate-gru", "transformers", "trained from scratch"),
        ("embed-imported", "transformers", "sentence-transformers"),
        ("classify-cnn", "onx", "Did you mean 'onnx'"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason_and_leaves_nothing(stored, format, reason, tmp_path):
    with pytest.raises(seqarena.InputError, match=reason):
        seqarena.export(next(STORED.glob(f"v?/{stored}")), tmp_path / "new" / "out", format=format)
    assert not list(tmp_path.iterdir())


def test_another_pooling_is_refused_for_transformers(family, tmp_path):
    bundle = fit(prepare(reviews(40)), family, pooling="max", **BRIEFLY).bundle
    with pytest.raises(seqarena.InputError, match=r"cannot do 'pooling: max'\. Use --format onnx.*'pooling: mean'"):
        exported(bundle, tmp_path)


def test_an_export_that_fails_its_check_leaves_nothing(classifier, tmp_path, monkeypatch):
    monkeypatch.setattr(checking, "TOLERANCE", -1.0)
    with pytest.raises(seqarena.InputError, match="outputs were off by"):
        classifier.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_command_exports_once_and_overwrites_nothing(command, classifier, tmp_path):  # noqa: F811
    arguments = ("export", classifier._folder, "--format", "transformers", "--output")
    document = json.loads(command(*arguments, "a/b", "--json"))
    assert (document["output"], document["difference"] < 1e-4) == (str(tmp_path / "a" / "b"), True)
    for taken in ("a/b", "a/b/README.md"):
        assert "exists already" in command(*arguments, taken, status=2)
    assert "cannot be written" in command(*arguments, "a/b/README.md/c", status=2)
    assert "inside the model's own folder" in command(*arguments, classifier._folder / "model" / "new", status=2)
    assert sorted(file.name for file in (tmp_path / "a" / "b").iterdir()) == document["files"]

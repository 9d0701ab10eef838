"""Exports of tiny encoders, against the same Bundles in PyTorch."""

import gc
import json
import os
import subprocess
import sys
import weakref

import pytest

from benchmarks import int8
from seqarena.components import export as onnx
from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.export import __main__ as exporter
from seqarena.components.export import comparison
from seqarena.components.export.__main__ import export, main
from seqarena.components.export.encoder import groups
from seqarena.components.export.report import Speedup
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.hub import snapshots
from seqarena.components.reading.reader import read_dataset
from tests.components.imported.test_models import LABELS, LONG, TAGS, TEXTS, imported
from tests.components.imported.tiny import write_model
from tests.components.tasks.answer.test_task import ODD, questions
from tests.components.text.toys import fit, prepare, reviews, sentences, tiny
from tests.shared import shared_file

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
REVIEWS = ["", "good", "we saw it today and it was very bad", "so good " * 40, "未知 [SEP]"]
QUESTIONS = [{"question": "who ran ?", "context": context} for context in (*TEXTS, LONG)]


@pytest.fixture(autouse=True)
def paces(monkeypatch):
    """What the timings give, in turn. They still run, but no test depends on a clock."""
    measure, paces = comparison.speedup, [2.0, 3.0]

    def speedup(original, exported, instances):
        assert measure(original, exported, instances[:2]).overall > 0
        paces.append(pace := paces.pop(0))
        return Speedup(single=pace, batch=pace)

    monkeypatch.setattr(comparison, "speedup", speedup)
    return paces


@pytest.fixture(scope="module")
def folder(bert, tmp_path_factory):
    fit(prepare(reviews()), bert, **tiny(bert)).bundle.save(saved := tmp_path_factory.mktemp("classifier") / "bundle")
    return saved


@pytest.fixture(scope="module")
def classifier(folder):
    return Bundle.load(folder)


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
    return [value]


def assert_agrees(bundle, instances, target):
    before = bundle.predict(instances)
    assert onnx.supports(bundle)
    found = export(bundle, target)
    assert found.runtime == "onnx", found.reason
    assert found == onnx.read_report(target)
    attached = onnx.attach(bundle, target, threads=1)
    assert leaves(attached.predict(instances)) == pytest.approx(leaves(before), abs=1e-3)
    assert leaves([attached.predict([one])[0] for one in instances]) == pytest.approx(leaves(before), abs=1e-3)
    assert bundle.predict(instances) == before


@pytest.mark.parametrize(
    ("toy", "settings", "instances"),
    [
        (reviews, {"pooling": "last"}, REVIEWS),
        (reviews, {"frozen": True, "batch_size": 64}, REVIEWS),
        (sentences, {}, REVIEWS),
        (questions, {}, ODD),
    ],
)
def test_a_fine_tuned_encoder_agrees_under_every_head(toy, settings, instances, bert, tmp_path):
    bundle = fit(prepare(toy(40)), bert, validate=False, epochs=1, **settings).bundle
    assert_agrees(bundle, instances, tmp_path / "export")


@pytest.mark.parametrize(
    ("task", "auto_class", "settings", "instances"),
    [
        ("classify", "ForSequenceClassification", {"id2label": LABELS}, [LONG, {"text": "who", "text_pair": "a dog"}]),
        ("tag", "ForTokenClassification", {"id2label": TAGS}, [*TEXTS, LONG]),
        ("answer", "ForQuestionAnswering", {}, QUESTIONS),
        ("embed", "", {}, [*TEXTS, LONG]),
        ("fill", "ForMaskedLM", {}, [f"{text} [MASK] ." for text in ("", *TEXTS, LONG)]),
    ],
)
def test_an_imported_encoder_agrees(task, auto_class, settings, instances, tmp_path):
    bundle = imported(write_model(tmp_path / "m", "bert", f"AutoModel{auto_class}", **settings), task, tmp_path)
    assert_agrees(bundle, instances, tmp_path / "export")


def test_an_attached_bundle_lets_the_pytorch_weights_go_and_refuses_another_export(folder, bert, tmp_path):
    bundle = Bundle.load(folder)
    export(bundle, tmp_path / "export")
    attached, encoder = onnx.attach(bundle, tmp_path / "export", 2), weakref.ref(bundle.model.network.encoder)
    del bundle
    gc.collect()
    assert encoder() is None
    assert attached.predict(["so good"])[0]["label"] == "positive"
    other = fit(prepare(reviews(40)), bert, validate=False, epochs=1).bundle
    with pytest.raises(InputError, match="another Bundle"):
        onnx.attach(other, tmp_path / "export", 1)


def test_int8_keeps_the_accuracy_on_a_labelled_file(folder, classifier, tmp_path):
    rows = reviews(60, seed=1).frame
    accuracy = (rows["label"] == [prediction["label"] for prediction in classifier.predict(rows["text"])]).mean()
    rows[["text", "label"]].to_csv(data := tmp_path / "held_out.csv", index=False)
    found = int8.measure(folder, data)
    assert found["runtime"] == "onnx-int8"
    assert found["accuracy"] == pytest.approx([accuracy, accuracy], abs=0.04)
    assert str(found["diff"]).startswith("On 60 rows of held_out.csv")


def test_int8_reports_its_loss_and_ignores_batch_neighbours(folder, classifier, tmp_path, capsys):
    assert main([str(folder), str(tmp_path / "export"), "--int8"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["runtime"] == "onnx-int8"
    assert 1e-7 < found["loss"]["largest_change"] < 0.05
    attached = onnx.attach(classifier, tmp_path / "export", 1)
    alone = [attached.predict([text])[0] for text in REVIEWS]
    assert leaves(attached.predict(REVIEWS)) == pytest.approx(leaves(alone), abs=1e-6)


def test_int8_that_is_no_quicker_gives_way_and_says_so(classifier, paces, tmp_path):
    paces[:] = [2.0, 1.5]
    found = export(classifier, tmp_path / "export", int8=True)
    assert found.runtime == "onnx"
    assert found.reason.startswith("int8 is not used. On one core, ONNX Runtime with int8 is 1.5 times")
    assert "random words" in found.reason


def test_an_export_that_is_no_quicker_leaves_only_its_report(classifier, paces, tmp_path):
    paces[:] = [0.9]
    found = export(classifier, tmp_path / "export")
    assert (found.usable, found.runtime, found.loss.changed) == (False, "pytorch", 0)
    assert {path.name for path in tmp_path.rglob("*")} == {"export", "report.json"}
    with pytest.raises(InputError, match="no gain"):
        onnx.attach(classifier, tmp_path / "export", 1)


def test_a_branch_that_tracing_fixed_is_found_out(classifier, monkeypatch, tmp_path):
    forward = PretrainedEncoder.forward
    monkeypatch.setattr(PretrainedEncoder, "forward", lambda *a: forward(*a) * (1.01 if a[1].shape[1] > 20 else 1))
    found = export(classifier, tmp_path / "export")
    assert not found.usable
    assert "disagrees with PyTorch" in found.reason


def test_a_failure_of_the_model_is_remembered_and_one_of_the_disk_is_not(classifier, monkeypatch, tmp_path):
    errors = [RuntimeError("unknown operator\nat line 1"), OSError("no space left")]

    def trace(encoder, file):
        file.write_bytes(b"half a graph")
        raise errors.pop()

    monkeypatch.setattr(exporter, "trace", trace)
    with pytest.raises(OSError, match="no space"):
        export(classifier, tmp_path / "export")
    assert not list(tmp_path.iterdir())
    assert export(classifier, tmp_path / "export").reason.endswith("(RuntimeError: unknown operator).")
    assert [path.name for path in (tmp_path / "export").iterdir()] == ["report.json"]


def test_other_models_are_not_exported(tmp_path):
    decoder = write_model(tmp_path / "m", "gpt2", "AutoModelForSequenceClassification")
    for number, bundle in enumerate(
        [fit(prepare(reviews()), "majority").bundle, imported(decoder, "classify", tmp_path)]
    ):
        assert not onnx.supports(bundle)
        assert export(bundle, tmp_path / str(number)).reason.startswith("Only BERT-style encoders")


def test_a_folder_in_use_and_a_missing_bundle_are_bad_input(folder, tmp_path, capsys):
    assert main([str(folder), str(folder)]) == 2
    assert "exists already" in capsys.readouterr().err
    assert main([str(tmp_path / "absent"), str(tmp_path / "export")]) == 2
    assert "absent is not a Bundle" in capsys.readouterr().err
    assert onnx.read_report(tmp_path / "export") is None


def test_a_report_that_an_earlier_release_stored_is_read(tmp_path):
    loss = {"measured_on": "9 texts", "changed": 0.0, "largest_change": 1e-7, "metrics": {}}
    stored = {"format_version": 1, "usable": True, "runtime": "onnx", "reason": "It is quicker.", "loss": loss}
    (tmp_path / "report.json").write_text(json.dumps(stored))
    assert onnx.read_report(tmp_path).loss.measured_on == "9 texts"


def test_a_newer_report_is_refused(tmp_path):
    (tmp_path / "report.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="Upgrade seqarena"):
        onnx.read_report(tmp_path)


def test_rows_run_together_only_while_their_padding_is_cheap():
    assert list(groups([9, 100, 10, 8, 98])) == [[1, 4], [2, 0, 3]]
    assert list(groups([512] * 3)) == [[0, 1], [2]]
    assert list(groups([2000])) == [[0]]


@pytest.mark.slow
@pytest.mark.skipif(not snapshots.locate(MINILM), reason=f"needs {MINILM} in the Hugging Face cache")
def test_minilm_keeps_its_accuracy_in_int8_and_the_export_writes_nowhere_else(tmp_path):
    data = read_dataset(shared_file("classify/trec_train.csv"), ReadOptions())
    prepared = prepare(data, test_size=0.85)
    fit(prepared, f"hf:{MINILM}", validate=False, epochs=2, batch_size=16).bundle.save(tmp_path / "bundle")
    (home := tmp_path / "home").mkdir()
    command = [sys.executable, "-m", onnx.__name__, tmp_path / "bundle", tmp_path / "export", "--int8"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")} | {"HOME": home}
    subprocess.run(command, check=True, env=environment)
    found = int8.measure(tmp_path / "bundle", shared_file("classify/trec_test.csv"))
    before, after = found["accuracy"]
    assert before > 0.7
    assert after > before - 0.02
    assert found["diff"].changed < 0.03
    assert not list(home.iterdir())

"""The commands on text, short of those that start Ray."""

import json
import shlex
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import seqarena
from seqarena.api import runs
from seqarena.cli.output import display
from seqarena.cli.parser import build_parser
from seqarena.components.core import catalog
from seqarena.runtime import pyfunc
from seqarena.runtime.models import ModelLocation
from tests.components.imported.tiny import write_model
from tests.written import saved

SAMPLING = {"do_sample": True, "seed": 3, "max_new_tokens": 30}


def test_every_parameter_of_every_task_has_a_flag():
    assert {name for name, field in catalog.parameter_fields() if field.description} == {
        name for task in catalog.TASKS for name in catalog.task_class(task).Parameters.model_fields
    }


def test_flags_python_and_the_pyfunc_take_the_same_parameters(command):
    folder = saved("generate", "ngram")
    (expected,) = seqarena.load(folder).predict("the dog", parameters=SAMPLING)
    assert [expected] != seqarena.load(folder).predict("the dog", parameters={**SAMPLING, "seed": 4})
    flags = ["--do-sample", "--seed", 3, "--max-new-tokens", 30]
    assert command("predict", folder, "--text", "the dog", *flags) == expected["text"] + "\n"

    Path("model.py").write_text(pyfunc.SCRIPT)
    parts = {"python_model": "model.py", "artifacts": {"bundle": str(folder)}, "signature": pyfunc.signature(folder)}
    mlflow.pyfunc.save_model("pyfunc", pip_requirements=[], **parts)
    model = mlflow.pyfunc.load_model("pyfunc")
    assert model.predict(["the dog"], params=SAMPLING) == [expected]
    assert model.predict({"instances": ["the dog"], "parameters": SAMPLING}) == [expected]


def test_a_sampling_flag_needs_do_sample(command):
    refusal = command("predict", saved("generate", "ngram"), "--text=a", "--top-k=2", status=2)
    assert "--top-k has no effect without --do-sample" in refusal


def test_a_parameter_that_the_task_does_not_take_is_refused(command):
    assert "parameters.words" in command("predict", saved("generate", "ngram"), "--text", "a", "--words", status=2)
    with pytest.raises(seqarena.InputError, match="among the parameters"):
        seqarena.load(saved("generate", "ngram")).predict("a", top_k=2)


def test_a_text_file_of_outputs_pairs_with_its_input_and_never_replaces_it(command):
    Path("in.txt").write_text("one, two\n\n- three\n")
    Path("in.en").write_text("a\nb\nc\n")
    command("predict", saved("translate", "copy"), "in.txt,in.en", "--output", "out.txt")
    assert Path("out.txt").read_text() == "one, two\n\n- three\n"
    assert "overwrite" in command("predict", saved("translate", "copy"), "in.txt,in.en", "--output=in.txt", status=2)
    assert command("predict", saved("translate", "copy"), "--text", "a\nb") == "a b\n"


def test_a_question_needs_its_context_and_nothing_else_takes_one(command):
    folder, context = saved("answer", "overlap"), "Ann left at noon."
    printed = command("predict", folder, "--text", "Who left?", "--context", context, "--json")
    (found,) = json.loads(printed)["predictions"]
    assert context[found["start"] : found["end"]] == found["text"] != ""
    assert "--context" in command("predict", folder, "--text", "Who left?", status=2)
    assert "task answer" in command("predict", saved("translate", "copy"), "--text=a", "--context=b", status=2)


@pytest.mark.parametrize(("task", "family"), [("answer", "overlap"), ("generate", "ngram"), ("translate", "copy")])
def test_the_request_that_serve_suggests_is_answered(capsys, task, family):
    display.serving("http://127.0.0.1:1", [ModelLocation("m", 1, saved(task, family))])
    body = json.loads(shlex.split(capsys.readouterr().out.splitlines()[-1])[-1])
    assert "text" in seqarena.load(saved(task, family)).predict(body["instances"])[0]


def test_the_suggested_request_names_the_key_and_does_not_show_it(capsys, monkeypatch):
    monkeypatch.setenv("SEQARENA_API_KEY", "hunter2")
    display.serving("http://127.0.0.1:1", [])
    assert capsys.readouterr().out.endswith('/v1/models -H "Authorization: Bearer $SEQARENA_API_KEY"\n')


def test_explain_draws_a_page_or_a_picture_and_refuses_what_it_cannot(command):
    folder, text = saved("translate", "transformer"), ["--text", "the dog sleeps"]
    document = json.loads(command("explain", folder, *text, "--output", "a.html", "--json"))
    assert Path("a.html").read_text().count("<section") == document["layers"] * document["heads"] == 4
    command("explain", folder, *text, "--output", "a.png", "--layer", 2)
    assert Image.open("a.png").format == "PNG"
    weights = seqarena.load(folder).explain("the dog sleeps")["weights"]
    np.testing.assert_allclose(weights[0].sum(-1), np.ones((2, len(document["queries"]))), atol=1e-5)
    assert "no head 3" in command("explain", folder, *text, "--output=b.html", "--head=3", status=2)
    assert ".html or .png" in command("explain", folder, *text, "--output=b.pdf", status=2)
    assert "transformer" in command("explain", saved("translate", "copy"), *text, "--output=b.html", status=2)


def test_an_imported_model_is_reported_evaluated_and_exported(command, tmp_path):
    printed = command("import", write_model(tmp_path / "tiny", "bert", "AutoModel"), "--task", "embed", "--name", "v")
    assert "seqarena evaluate v DATA" in printed
    document = json.loads(command("report", "v", "--json"))
    assert (document["version"], document["report"]) == (1, None)
    assert "no report" in command("report", "v", "--open", status=2)
    assert "was imported" in command("train", "any.csv", "--from", "v", status=2)
    Path("pairs.csv").write_text("sentence1,sentence2,score\na cat,a cat,5\na cat,who ran ?,0\n")
    assert json.loads(command("evaluate", "v", "pairs.csv", "--json"))["metrics"]["spearman"] == pytest.approx(1)
    command("predict", "v", "--text", "the cat", "--words", "--output", "vectors.parquet")
    (row,) = pd.read_parquet("vectors.parquet").itertuples()
    assert (len(row.vector), [word["text"] for word in row.words]) == (16, ["the", "cat"])


def test_pretraining_ends_with_the_command_that_fine_tunes_its_backbone(monkeypatch):
    def run_experiment(experiment, workspace, command, echo, live):
        assert (experiment.task, list(experiment.families), command) == ("fill", ["hf:a/b"], "train")
        assert (experiment.search.trials, experiment.search.budget_seconds) == (1, 300)
        return {"name": "c", "verdict": "untested", "winner": {"bundle": "/my arena/bundle"}, "report": "r.html"}

    monkeypatch.setattr(runs, "run_experiment", run_experiment)
    result = seqarena.pretrain("c.txt", from_model="hf:a/b", workspace="my arena")
    arguments = build_parser().parse_args(shlex.split(result.to_dict()["fine_tune"])[1:])
    assert (arguments.command, arguments.family, arguments.workspace) == ("train", result.backbone, "my arena")

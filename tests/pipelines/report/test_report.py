"""The report and the attention maps, from a project that is laid out by hand."""

import base64
import io
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from seqarena.components.core.bundle import Bundle
from seqarena.components.core.task import Attention
from seqarena.components.fitting import fit
from seqarena.components.training.context import FitContext
from seqarena.pipelines.experiment import project as files
from seqarena.pipelines.experiment.tables import joined, write_table
from seqarena.pipelines.report.attention_maps import draw
from seqarena.pipelines.report.page import render
from seqarena.pipelines.search.records import Standings, Trial, TrialSpec
from tests.components.text.toys import prepare, sentences
from tests.extending.test_families import prepared as toy
from tests.written import prepared, saved


def page(project, task, family, kind, scores, details=None, members=None, tested=True, preview=None, **outline):
    metric = next(iter(scores))
    trial = Trial(order=TrialSpec(family=family, kind=kind, number=0, settings={}, seed=0), status="scored")
    standings = Standings(
        metric=metric, trials=[trial], finalists=[trial], winner=family, why="", naive=family, skipped=[], notes=[]
    )
    project.write(files.STANDINGS, standings.model_dump())
    project.write(files.OUTLINE, {"rows": 60, "notes": [], **outline})
    project.write(files.EVALUATION, {"details": {family: details or {}} if tested else {}})
    project.write(files.CHECKS, [])
    row = {"family": family, "validation": scores, "test": scores if tested else None, "members": members}
    row |= {"trials": 1, "seed_spread": None, "test_interval": None, "latency_ms": 1.0, "notes": [], "settings": {}}
    result = {"name": "n", "task": task, "metric": metric, "verdict": "untested", "sentence": "", "data_version": "v"}
    result |= {key: [] for key in ("warnings", "notes", "skipped", "failed_trials", "coverage")}
    result |= {"headline": "", "non_neural_comparison": None}
    result |= {"comparison": {"baseline": family}, "leaderboard": [row], "winner": {**row, "version": 1, "reason": ""}}
    return render(project, result, preview)


@pytest.mark.parametrize(("family", "kind"), [("transformer", "neural"), ("copy", "naive")])
def test_a_translation_report_has_samples_the_signature_and_the_winners_attention(tmp_path, family, kind):
    test, bundle = prepared("translate").test, Bundle.load(saved("translate", family))
    write_table(test, tmp_path / files.TEST)
    shutil.copytree(saved("translate", family), tmp_path / files.FINAL / "bundle")
    cases = bundle.task.cases(test, None)
    card = bundle.task.score([{"text": "<b>out</b>"}] * len(cases.instances), cases)
    text = page(files.Project(tmp_path), "translate", family, kind, card.metrics, card.details())
    assert all(part in text for part in ("&lt;b&gt;out", "nrefs:1", "Test bleu by input length"))
    assert ("<image" in text, "has no attention" in text) == (kind == "neural", kind == "naive")


@pytest.mark.parametrize(("members", "tested"), [({"ets": 0.25, "chronos": 0.75}, True), ({"ets": 1.0}, False)])
def test_a_forecast_report_has_intervals_members_covariates_and_a_caution_about_chronos(tmp_path, members, tested):
    scores = {"mase": 0.5, "coverage": 0.75, "wql": 0.125}
    covariates = [{"name": "price", "kind": "known", "categories": None, "missing": 0.0}]
    project = files.Project(tmp_path)
    text = page(project, "forecast", "ensemble", "ensemble", scores, None, members, tested, covariates=covariates)
    assert re.search(rf"Errors on the {'test' if tested else 'validation'} part.*<td>75%</td>.*0\.1250", text, re.S)
    assert f"{members['ets']:.0%} ets" in text
    assert "<td>price</td>" in text
    assert ("Caution" in text) == ("chronos" in members)


@pytest.mark.parametrize(
    ("task", "family", "parts"),
    [
        ("classify", "majority", ["Confusion on the test part", "rgba(11, 110, 153, 0.55)", "Test accuracy by input"]),
        ("tag", "lookup", ["Entities by type", "<th>recall</th>", "Test f1 by input length"]),
        ("forecast", "naive", ["Forecasts on the test window", "steps ahead", "The hardest series", "<th>ADF p</th>"]),
    ],
)
def test_each_task_adds_its_own_sections(tmp_path, task, family, parts):
    data = prepare(sentences()) if task == "tag" else toy(task)
    bundle = fit(data.task, family, {}, data.train, None, FitContext("")).bundle
    cases = bundle.task.cases(data.test, joined(data.train, data.validation))
    card = bundle.task.score(bundle.predict(cases.instances), cases)
    details = card.details() | card.breakdown()
    text = page(files.Project(tmp_path), task, family, "naive", card.metrics, details, **data.findings)
    assert [part for part in parts if part not in text] == []


def test_a_map_has_a_row_for_each_query_and_its_tokens_stay_text(tmp_path):
    weights = np.array([[[0, 0, 1], [1, 0, 0]]], np.float32)
    attention = Attention(["<script>", "银行"], ["a", "\n", "{{ b }}"], [weights])
    draw(attention, tmp_path / "a.html", "<i>title</i>", "seq2seq", None, None)
    text = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(label in text for label in ("&lt;script&gt;", "&lt;i&gt;", "银行", "↵", "{{ b }}"))
    assert not re.search(r'<script|(src|href)="(?!#|data:)', text)
    cells = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', text)[1]))).convert("L")
    assert np.asarray(cells).argmin(1).tolist() == [2, 0]


def test_a_picture_says_so_if_no_font_has_its_characters(tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    with pytest.warns(UserWarning, match="No installed font has '银'"):
        draw(Attention(["银"], ["$_$"], [np.ones((1, 1, 1), np.float32)]), tmp_path / "a.png", "t", "encode", 1, 1)

import re

import pytest
import yaml

from seqarena import InputError
from seqarena.components.base.settings import Range
from seqarena.pipelines.experiment.config import Experiment, seconds
from seqarena.pipelines.experiment.project import Invocation, Project
from tests.end_to_end.product import CHECKOUT


@pytest.fixture
def file(tmp_path):
    (tmp_path / "vectors.txt").touch()
    (tmp_path / "reviews.yaml").write_text("""
        task: classify
        data: {path: in/reviews.csv, target: stars, test_size: 0.2}
        families:
          tfidf:
          lstm: {width: [128, 256], vectors: vectors.txt, learning_rate: {low: 1e-4, high: 1e-2, log: true}}
        search: {budget: 2h, max_latency: 20ms, tolerance: 2%}
    """)
    return tmp_path / "reviews.yaml"


def test_flags_and_the_file_spell_the_same_experiment(file):
    from_file = Experiment.build(str(file), {"families": "tfidf"})
    flags = {"task": "classify", "target": "stars", "test_size": "0.2", "families": "tfidf", "budget": "2h"}
    assignments = {"search.max_latency": "20ms", "search.tolerance": 0.02}
    assert Experiment.build(str(file.parent / "in" / "reviews.csv"), flags, assignments) == from_file


def test_paths_are_relative_to_the_file_and_spaces_keep_their_kind(file):
    experiment = Experiment.build(str(file), {})
    assert experiment.data.path == str(file.parent / "in" / "reviews.csv")
    assert experiment.family_files() == [str(file.parent / "vectors.txt")]
    assert experiment.families["lstm"]["width"] == [128, 256]
    assert experiment.families["lstm"]["learning_rate"] == Range(low=1e-4, high=1e-2, log=True)
    assert (experiment.search.budget_seconds, experiment.search.max_latency_ms) == (7200, 20)


def test_flags_override_the_file_and_narrowing_keeps_a_familys_settings(file):
    experiment = Experiment.build(
        str(file), {"families": "lstm,cnn", "test": "t.csv"}, {"families.hf:a/b-v1.5.layers": 2}
    )
    assert experiment.families["lstm"]["width"] == [128, 256]
    assert (experiment.families["cnn"], experiment.families["hf:a/b-v1.5"]) == ({}, {"layers": 2})
    assert "tfidf" not in experiment.families
    assert experiment.data.test_size is None


def test_a_model_folder_is_one_family_however_it_is_spelled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bert").mkdir()
    (tmp_path / "e.yaml").write_text("data: a.csv\nfamilies: {'hf:./bert': {layers: 3}}")
    experiment = Experiment.build("e.yaml", {"families": "hf:bert"}, {"families.hf:./bert.dropout": 0})
    assert experiment.families == {f"hf:{tmp_path / 'bert'}": {"layers": 3, "dropout": 0}}


@pytest.mark.parametrize(("options", "expected"), [({}, 300), ({"trials": 3}, None), ({"trials": 3, "budget": 90}, 90)])
def test_trials_alone_set_no_time_limit(options, expected):
    assert Experiment.build("a.csv", options).search.budget_seconds == expected


@pytest.mark.parametrize(("text", "expected"), [("90", 90), ("1h30m", 5400), ("2.5 min", 150), ("20ms", 0.02)])
def test_durations_are_read(text, expected):
    assert seconds(text) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("source", "name"), [("a/m4.csv.gz", "m4"), ("sample:co2", "co2"), ("my sales (1).csv", "my_sales_1")]
)
def test_the_default_name_is_the_files_stem_made_safe(source, name):
    assert Experiment.build(source, {}).name == name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("data: [", "not valid YAML"),
        ("name: x", "'data.path' is required"),
        ("data: a.csv\nfamilys: [lstm]", "Did you mean 'families'?"),
        ("data: {path: a.csv, horizon: 0}", "data.horizon"),
        ("data: a.csv\ntask: clasify", "Did you mean 'classify'?"),
        ("data: a.csv\nfamilies: {lstm: {width: {low: 9, high: 3}}}", "above high"),
        ("data: a.csv\nfamilies: {lstm: {width: []}}", "is empty"),
        ("data: a.csv\nformat_version: 2", "newer seqarena"),
        ("data: a.csv\nsearch: {budget: 0s}", "above zero"),
        ("[" * 5000, "nested too deeply"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "its aliases"),
        ("data: a.csv\nfamilies: {lstm: {width: &a [*a]}}", "its aliases"),
        ("data: a.csv\nname: 2024-13-01", "Put it in quotes"),
        ("data: a.csv\nname: ../out", "cannot name a model"),
        ("data: a.csv\nname: /out", "cannot name a model"),
        ("data: {path: a.csv, horizn: 2}", "'data.horizn'. Did you mean 'horizon'?"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)):
        Experiment.build(str(tmp_path / "bad.yaml"), {})


@pytest.mark.parametrize("example", sorted((CHECKOUT / "pipelines" / "examples").glob("*.yaml")), ids=lambda p: p.stem)
def test_the_examples_are_valid(example):
    assert Experiment.build(str(example), {}).name == example.stem


def test_both_parallel_files_are_resolved_named_and_watched_by_dvc(tmp_path):
    for name in ("news.de", "news.en"):
        (tmp_path / name).write_text("x\n")
    (tmp_path / "e.yaml").write_text("data: {path: 'news.de,news.en', test: 'https://example.org/t.de,news.en'}")
    experiment = Experiment.build(str(tmp_path / "e.yaml"), {})
    assert experiment.data.test == f"https://example.org/t.de,{tmp_path / 'news.en'}"
    experiment = Experiment.build(experiment.data.path, {})
    assert experiment.name == "news_de-en"
    Project(tmp_path / "experiments" / "news").lay_out(experiment, Invocation(command="run", deadline=None))
    ingest = yaml.safe_load((tmp_path / "experiments" / "news" / "dvc.yaml").read_text())["stages"]["ingest"]
    assert (ingest["deps"], ingest["always_changed"]) == ([str(tmp_path / "news.de"), str(tmp_path / "news.en")], False)

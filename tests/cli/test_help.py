import re
import subprocess
import sys

import pytest

import seqarena
from seqarena.cli.parser import build_parser
from seqarena.components.core import catalog

HEAVY = {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch", "transformers", "ray", "mlflow", "dvc", "fastapi"}


def test_help_shows_the_tasks_parameters_and_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "seqarena", "predict", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "--do-sample" in ran.stdout
    assert "pydantic" in imported
    assert not imported & HEAVY


def help_of(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([*command.split(), "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("command", ["run", "train", "predict", "promote", "doctor", "gc", "schedule add", "serve"])
def test_help_names_each_flags_value(command, capsys):
    assert not re.search(r"--[a-z-]+ X\b", help_of(command, capsys))


def test_the_help_of_a_race_lists_families_and_metrics(capsys):
    words = set(re.findall(r"\w+", help_of("run", capsys)))
    assert {"seasonal_naive", "tfidf", "minirocket", "lstm", "macro_f1", "chrf", "DURATION"} <= words


def test_the_choices_in_the_help_are_those_of_the_tasks():
    stated = {}
    for name in catalog.TASKS:
        if (task := catalog.task_class(name)).naive:  # a task with no baseline cannot race
            families = [*task.naive, *task.baselines, *task.zero_shot, *[catalog.ENSEMBLE] * bool(task.ensemble)]
            metrics = [metric for metric, kind in task.metrics.items() if kind.selectable]
            stated[name] = (" ".join(families), " ".join(metrics))
    assert stated == catalog.CHOICES


def test_a_misspelt_choice_gets_the_nearest_and_all_the_valid_ones():
    with pytest.raises(seqarena.InputError, match=r"Did you mean 'classify'\? Choose from: forecast, classify, .*tag"):
        seqarena.inspect("sample:airline", task="clasify")


@pytest.mark.parametrize("task", [None, "forecast"])
def test_a_refusal_says_what_was_guessed_only_if_it_was(task):
    with pytest.raises(seqarena.InputError) as refusal:
        seqarena.inspect("sample:airline", task=task, horizon=500)
    assert str(refusal.value).endswith("The task was taken to be forecast; --task changes that.") == (task is None)

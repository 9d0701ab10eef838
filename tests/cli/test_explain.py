"""`explain` for a forecaster, and the warnings of a forecast, on the command line."""

import json
import re

import pandas as pd
import pytest

from seqarena.cli import main
from tests.components.tasks.forecast.promotions import fit, item

ROWS = item("a", 100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    fit(ROWS, "linear", known_covariates="promo,noise", output=(folder := tmp_path_factory.mktemp("explain") / "shop"))
    return folder


def test_explain_prints_each_effect_and_gives_the_same_as_json(command, folder):
    item("a", 100, days=200, start="2024-10-07").to_csv("later.csv", index=False)
    first = json.loads(command("explain", folder, "later.csv", "--json"))["importance"][0]
    assert list(first) == ["name", "score", "low", "high", "effect"]
    assert re.search(rf"promo: \+{100 * first['effect']:.0f}% \(from 0 to 1\)", command("explain", folder, "later.csv"))


def test_explain_refuses_the_flags_for_text_and_a_folder_with_no_data(command, folder):
    assert "Attention is drawn for text" in command("explain", folder, "--text", "a", "--output", "a.html", status=2)
    assert "Give DATA" in command("explain", folder, status=2)


def test_a_warning_is_in_the_json_and_beside_a_table(command, folder, capsys):
    ROWS.assign(promo=100).to_csv("percent.csv", index=False)
    (prediction,) = json.loads(command("predict", folder, "percent.csv", "--json"))["predictions"]
    assert "'promo' is 100" in prediction["warnings"][0]
    assert main(["predict", str(folder), "percent.csv", "--output", "out.csv"]) == 0
    assert "In the series 'a': The covariate 'promo' is 100" in capsys.readouterr().err
    assert "warnings" not in pd.read_csv("out.csv")

"""Numbers such as -9999 that stand for no value, and --missing."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.cli import main
from seqarena.components.data.values.sentinels import find_sentinels
from tests.components.data.tables import json_lines, lines, values_of

INPUTS = Path(__file__).parents[4] / "inputs"


def daily(low, high, code=None, count=1, rows=60):
    values = np.random.default_rng(0).uniform(low, high, rows).round(1)
    values[10 : 10 + count] = values[10] if code is None else code
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=rows), "y": values})


@pytest.mark.parametrize(
    ("low", "high", "code", "count", "is_missing"),
    [
        (15, 25, -9999, 1, True),
        (15, 25, -999, 1, True),
        (15, 25, 9999, 1, True),
        (15, 25, -999.25, 1, True),
        (15, 25, 65535, 1, True),
        (15, 25, 9.96921e36, 1, True),
        (15, 25, -3.4028235e38, 1, True),
        (15, 25, 1e20, 1, True),
        (15, 25, 999.9, 1, True),
        (315, 420, -99.99, 1, True),
        (-40, 35, -99.9, 2, True),
        (990, 1030, 9999.9, 1, True),
        (0, 360, 999, 3, True),
        (0, 50_000, -9999, 1, True),
        (15, 25, -9999, 40, True),
        (15, 25, 5000, 1, False),
        (15, 25, -5000, 1, False),
        (0, 10, 99, 1, False),
        (300, 600, 999, 1, False),
        (990, 1030, 999.9, 3, False),
        (-2000, 2000, -999, 2, False),
        (-90, -60, -99, 2, False),
        (0, 5000, -99, 1, False),
    ],
)
def test_only_a_code_far_outside_the_other_values_is_missing(read, low, high, code, count, is_missing):
    values = values_of(read(daily(low, high, code, count).to_csv(index=False)))
    assert values[10 : 10 + count] == [None if is_missing else code] * count


def test_single_precision_hides_no_sentinel():
    frame = daily(15, 25, -99.9).astype({"y": "float32"})
    assert seqarena.inspect(frame)["series"][0]["missing"] == 1
    assert frame["y"].notna().all()


@pytest.mark.parametrize("wide", [False, True])
def test_each_series_is_judged_on_its_own_scale(read, wide):
    frame = pd.concat([daily(15, 25, 999.9).assign(sensor="heat"), daily(990, 1030, 999.9).assign(sensor="pressure")])
    frame = frame.pivot_table("y", "date", "sensor").reset_index() if wide else frame
    assert values_of(read(frame.to_csv(index=False)))[10::60] == [None, 999.9]


def test_a_covariate_loses_its_sentinels_and_keeps_a_price_of_999(read):
    items = [daily(1, 9).assign(item=item, price=price) for item, price in (("pen", 5), ("ink", 20), ("desk", 999))]
    frame = pd.concat(item.assign(heat=daily(15, 25, -9999)["y"]) for item in items)
    read_back = read(frame.to_csv(index=False), known_covariates="price", past_covariates="heat").frame
    assert read_back[["covariate:price", "covariate:heat"]].isna().sum().tolist() == [0, 3]


@pytest.mark.parametrize(("flag", "missing"), [([], 3), (["none"], 0), (["-9999,20.6"], 7)])
def test_the_flag_adds_values_or_keeps_them_all(capsys, flag, missing):
    path = INPUTS / "sentinel_values.csv"
    assert main(["inspect", str(path), "--json", *(["--missing", *flag] if flag else [])]) == 0
    (series,) = json.loads(capsys.readouterr().out)["series"]
    assert (series["rows"], series["missing"]) == (150, missing)


def test_the_flag_takes_words_and_leaves_covariates_alone_unless_it_names_them(read):
    table = lines("t,y,a,b", "1,5,0,0", *(f"{t},closed,1,1" for t in range(2, 8)), "8,0,1,1", "9,7,1,1")
    frame = read(table, target="y", past_covariates="a,b", missing="closed,0,b=0").frame
    assert frame[["value", "covariate:a", "covariate:b"]].isna().sum().tolist() == [7, 0, 1]


def test_a_sentinel_of_training_is_missing_in_a_file_too_short_to_show_it(save):
    model = seqarena.fit(daily(0, 360, 999, 3), family="naive", season=1, transform="none").model
    table = save(lines("date,y", "2024-05-01,300", "2024-05-02,310", "2024-05-03,999"))
    instances = save(json_lines({"values": [300, 310, 999]}), "later.jsonl")
    for path in (table, instances):
        assert model.predict(path)[0]["forecast"][0] == pytest.approx(310)
        assert model.predict(path, missing="none")[0]["forecast"][0] == pytest.approx(999)
    assert model.predict(table)[0]["time"][0] == "2024-05-04"


def test_a_sentinel_of_training_is_missing_in_a_request():
    model = seqarena.fit(daily(15, 25, -9999), family="naive", season=1, transform="none").model
    for values in ([18, 19, -9999], np.array([18, 19, -9999.0])):
        (prediction,) = model.predict({"values": values})
        assert (prediction["time"][0], prediction["forecast"][0], values[-1]) == (4, pytest.approx(19), -9999)


def test_evaluate_scores_no_sentinel():
    model = seqarena.fit(daily(15, 25), family="naive").model
    later = daily(15, 25, rows=120)
    later.loc[[110, 117], "y"] = -9999
    assert model.evaluate(later)["mae"] < 10


def test_looking_for_sentinels_makes_no_python_object_of_each_value():
    values, series = np.random.default_rng(0).uniform(15, 25, 200_000), np.zeros(200_000, np.int8)
    tracemalloc.start()
    try:
        find_sentinels(values, series)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * values.nbytes

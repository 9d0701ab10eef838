"""`update`, its gate, `backtest`, and `evaluate` on actuals alone."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.core.bundle import Bundle, Manifest
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_frame
from seqarena.components.refitting import configuration, refit, refitted_pairs
from seqarena.components.training.context import FitContext
from tests import toys
from tests.pipelines.registry.test_series import PLAIN, months
from tests.stored.test_workspace import restored

STORED = Path(__file__).parents[2] / "stored"


def update(model, frame, *flags, status=0):
    frame.to_csv("new.csv", index=False)
    return model.run("update", "new.csv", *flags, status=status)


def load(model, version=""):
    return seqarena.load(f"{model.name}{version}", workspace=model.workspace.root)


def test_updates_are_promoted_backtested_compared_with_a_later_race_and_rolled_back(model):
    model.add(months(96), "naive", test_size=0, **PLAIN)
    assert "no held-out data" in model.run("backtest", status=2)
    first = update(model, months(100, 96))
    assert (first["version"], first["alias"], first["update"]["added"]) == (2, "challenger", 8)
    assert update(model, months(100))["version"] == 2
    assert load(model).predict()[0]["time"][0] == "2023-01-01"

    promoted = model.run("promote")
    assert (promoted["champion"], promoted["score"], len(promoted["grounds"])) == (2, None, 5)
    assert all(ground in promoted["reason"] for ground in promoted["grounds"])
    assert load(model).predict()[0]["time"][0] == "2023-05-01"
    assert "adds nothing" in update(model, months(100), status=2)

    newcomer = months(104, 100).query("shop == 'north'").assign(shop="east")
    second = seqarena.update(model.name, pd.concat([months(104, 100), newcomer]), workspace=model.workspace.root)
    assert [second["update"][key] for key in ("of", "race", "new_series")] == [2, 1, ["east"]]
    assert model.run("promote")["champion"] == 3
    assert [one["id"] for one in load(model).predict()] == ["north", "south", "east"]
    assert model.run("report")["update"] == second["update"]
    assert f"Reproduce {model.name}/1" in model.run("reproduce", status=2)

    # The race's model saw none of the rows that the updates brought.
    rows = load(model).backtest().rows.query("id == 'north'")
    assert (rows["origin"].min(), len(rows)) == ("2022-12-01", 8)
    model.add(months(108), "seasonal_naive", test_size=6, **PLAIN)
    assert model.run("promote")["held_out"]["used"] == 12
    assert "configuration of another champion" in model.run("promote", version="/3", status=3)["reason"]
    assert [model.run("rollback")["champion"] for _ in range(3)] == [3, 2, 1]


def test_bad_rows_and_a_missing_plan_are_refused_at_the_gate(model):
    days = toys.promotions(84)
    old = days[days["day"] < "2020-03-23"].assign(sales=days["sales"].where(days["day"] < "2020-03-21"))
    model.add(old, "naive", reading={"known_covariates": "promotion"}, **PLAIN)
    new = days[days["day"] >= "2020-03-21"]
    update(model, new.assign(sales=100 * new["sales"]))
    assert "as if in other units" in model.run("promote", status=3)["reason"]
    update(model, new.dropna())
    assert "cannot predict without DATA" in model.run("promote", status=3)["reason"]
    assert model.aliases() == {"champion": 1, "challenger": 3}


@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        (months(100).rename(columns={"sales": "revenue"}), "'sales'"),
        (months(100, 96).query("shop == 'north'").drop(columns="shop"), "'shop'"),
        (months(100, 96).assign(month=np.tile(pd.date_range("2023", periods=4), 2)), "frequency MS"),
    ],
    ids=["another target", "no id", "daily"],
)
def test_other_columns_or_another_frequency_change_nothing(model, frame, fault):
    model.add(months(96), "naive", **PLAIN)
    assert fault in update(model, frame, status=2)
    assert [folder.name for folder in model.folder(1).parent.iterdir()] == ["1"]
    assert [*model.registry.versions()] == [1]


def test_the_users_suite_checks_the_new_file(model):
    model.add(months(96), "naive", **PLAIN)
    rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "sales", "max_value": 500}}
    Path("suite.json").write_text(json.dumps({"name": "own", "expectations": [rule]}))
    assert "does not meet suite.json" in update(model, months(100, 96), "--expectations=suite.json", status=2)


def test_another_task_is_neither_updated_nor_backtested(model):
    model.add(toys.reviews(), "majority")
    assert "Only a forecaster can be updated" in update(model, toys.reviews(seed=1), status=2)
    assert "backtest is for the task forecast" in model.run("backtest", status=2)


def test_a_champion_of_release_0_3_is_updated(tmp_path, model):
    root = restored(tmp_path).root
    seqarena.update("sales", months(99, 96), workspace=root)
    assert model.document("promote", "sales", "--workspace", root, status=0)["champion"] == 2
    assert seqarena.load("sales", workspace=root).predict()[0]["time"] == ["2023-04-01", "2023-05-01"]


@pytest.mark.parametrize("name", ["forecast-ensemble", "forecast-gru"])
def test_a_refit_keeps_the_configuration_and_moves_only_the_members_that_learn(name, tmp_path):
    old = Bundle.load(STORED / "v1" / name)
    data = toys.promotions().dropna() if old.task.spec.covariates else toys.sales(120)
    reading = ReadOptions(known_covariates=[one.name for one in old.task.spec.covariates] or None)
    rows = read_frame(data, reading, "forecast").frame
    fitted = refit(STORED / "v1" / name, tmp_path / "new", old.task, rows, FitContext("mase"), data_version="later")
    new = Bundle.load(tmp_path / "new")
    assert (configuration(new), Manifest.read(tmp_path / "new").data_version) == (configuration(old), "later")
    assert [ours.manifest.family for ours, _ in refitted_pairs(new, old)] == fitted != []


def test_a_backtest_has_the_forecasts_of_the_test_part_or_of_later_values(model):
    model.add(months(96), "naive", test_size=4, **PLAIN)
    document = model.run("backtest", "--output=rows.csv")
    rows, north = pd.read_csv("rows.csv"), months(100)["sales"].to_numpy()[:100]
    assert [*rows][:9] == ["id", "shop", "origin", "time", "step", "actual", "forecast", "mean", "quantiles_0.1"]
    assert rows[:4][["origin", "time", "step"]].to_numpy().tolist()[1:3] == [
        ["2022-08-01", "2022-10-01", 2],
        ["2022-10-01", "2022-11-01", 1],
    ]
    assert rows["actual"][:4].tolist() == north[92:96].tolist()
    assert rows["forecast"][:4].tolist() == pytest.approx(north[[91, 91, 93, 93]])
    errors = (rows["actual"] - rows["forecast"]).abs()
    assert document["metrics"]["mae"] == pytest.approx(errors.mean())
    for key, column in (("by_series", "id"), ("by_step", "step")):
        scores = {one[column]: one["mae"] for one in document[key]}
        assert scores == pytest.approx(errors.groupby(rows[column]).mean().to_dict())

    later = load(model).backtest(months(100))
    assert (later.rows["time"].min(), len(later.rows)) == ("2023-01-01", 8)
    assert later.metrics == dict(load(model).evaluate(months(100)))


def test_actuals_alone_are_scored_with_the_stored_plan(model):
    days = toys.promotions()
    model.add(days, "linear", reading={"known_covariates": "promotion"}, **PLAIN)
    actuals = days[days["sales"].isna()].assign(sales=50.0)
    alone = actuals.drop(columns="promotion")
    assert load(model).evaluate(alone) == load(model).evaluate(actuals)
    first_day = load(model).backtest(alone.drop_duplicates("shop")).rows
    assert first_day["forecast"].tolist() == pytest.approx([one["forecast"][0] for one in load(model).predict()])

    with pytest.warns(UserWarning, match="Left out 6 values"):
        scored = load(model).evaluate(alone.assign(day=alone["day"] + pd.Timedelta(days=1))).scored
    assert scored["used"] == 6
    with pytest.raises(seqarena.InputError, match="for none of its rows"):
        load(model).evaluate(alone.assign(day=alone["day"] + pd.Timedelta(days=2)))

"""Where a forecast starts: planned rows, missing values, and series that have ended."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.cli import main
from seqarena.components.data.tables import limits
from seqarena.runtime.workspace import Workspace
from tests.pipelines.registry.versions import build

INPUTS = Path(__file__).parents[1] / "inputs"
ROLES = {"id": "shop", "time": "date", "target": "units"}


def shop(name, last, blank=0, first="2024-01-01", freq="D"):
    """Values up to `last`, then `blank` rows that have only a price."""
    count = len(pd.date_range(first, last, freq=freq))
    rng = np.random.default_rng(count)
    units, dates = [*rng.poisson(50, count), *[np.nan] * blank], pd.date_range(first, periods=count + blank, freq=freq)
    return pd.DataFrame({"shop": name, "date": dates, "units": units, "price": rng.integers(3, 6, len(dates))})


def shops(*tables):
    return pd.concat(tables, ignore_index=True)


def starts(predictions):
    return {one["id"]: one["time"][0] for one in predictions}


@pytest.fixture
def trained(tmp_path):
    """The folder of a naive model of the table, beside the history that a run leaves."""

    def trained(table, horizon=7):
        build(Workspace(tmp_path / "arena"), tmp_path / "1", table, "naive", reading=ROLES, horizon=horizon)
        return tmp_path / "1" / "bundle"

    (tmp_path / "1").mkdir()
    return trained


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ends") / "bundle"
    seqarena.fit(shop("a", "2024-03-31"), family="naive", horizon=7, output=folder, **ROLES)
    return folder


@pytest.mark.parametrize(
    ("name", "start"), [("future_rows_left_empty", "2024-07-01"), ("planned_rows_for_each_series", "2024-05-20")]
)
def test_a_forecast_starts_at_the_planned_rows(name, start):
    path = INPUTS / f"{name}.csv"
    model = seqarena.fit(path, family="naive").model
    assert (
        set(starts(model.predict(path)).values()) == set(starts(model.predict(pd.read_csv(path))).values()) == {start}
    )


def test_blanks_before_the_last_value_of_the_file_and_nulls_in_a_request_are_missing(folder):
    model, table = seqarena.load(folder), shops(shop("a", "2024-03-31", 7), shop("b", "2024-03-01", 37))
    assert starts(model.predict(table)) == {"a": "2024-04-01", "b": "2024-04-01"}
    assert model.predict({"values": [1, 2, None, None]})[0]["time"][0] == 5


def test_a_series_that_lacks_its_last_values_starts_with_the_rest_when_covariates_are_known():
    table = shops(shop("a", "2024-03-31", 7), shop("b", "2024-03-29", 9))
    model = seqarena.fit(table, family="naive", horizon=7, known_covariates="price", **ROLES).model
    assert starts(model.predict(table)) == {"a": "2024-04-01", "b": "2024-04-01"}


def test_series_that_end_at_many_times_start_at_their_own_planned_rows_or_padding(folder):
    model, lasts = seqarena.load(folder), {"a": "2024-02-29", "b": "2024-04-30", "c": "2024-06-30"}
    table = shops(*(shop(name, last, 7) for name, last in lasts.items()))
    wide = table.pivot_table("units", "date", "shop").reset_index()
    expected = {"a": "2024-03-01", "b": "2024-05-01", "c": "2024-07-01"}
    assert starts(model.predict(table)) == starts(model.predict(wide)) == expected
    rows = pd.DataFrame([range(40), range(40), range(12)], list("abc"), [f"V{step}" for step in range(1, 41)])
    assert starts(model.predict(rows.rename_axis("name").reset_index())) == {"a": 41, "b": 41, "c": 13}


def test_the_last_time_of_a_large_file_is_that_of_all_its_chunks(command, folder, monkeypatch):
    lagging = [shop(f"late{number}", "2024-03-28", 10) for number in range(9)]
    shops(*lagging, *(shop(f"s{number}", "2024-03-31", 7) for number in range(2))).to_csv("big.csv", index=False)
    monkeypatch.setattr(limits, "CHUNK_BYTES", 2000)
    monkeypatch.setattr(limits, "LARGE_BYTES", 4000)
    found = starts(json.loads(command("predict", folder, "big.csv", "--json"))["predictions"])
    assert (len(found), set(found.values())) == (11, {"2024-04-01"})


def test_planned_rows_are_neither_split_nor_scored(folder):
    table = shop("a", "2024-05-31", 60)
    values = table.dropna()
    assert seqarena.inspect(table, **ROLES)["split"] == seqarena.inspect(values, **ROLES)["split"]
    planned = shop("a", "2024-03-31", 7)
    assert seqarena.inspect(planned, test=table[91:], **ROLES)["split"]["test"] == 61
    assert seqarena.load(folder).evaluate(table) == seqarena.load(folder).evaluate(values)


def test_predict_leaves_out_and_lists_a_series_that_has_ended_but_not_one_that_is_late(command, trained, capsys):
    running = [shop(name, "2024-06-30") for name in "abc"]
    bundle = trained(shops(*running, shop("late", "2024-06-28"), shop("shut", "2024-03-15")))
    assert main(["predict", str(bundle), "--json"]) == 0
    printed = capsys.readouterr()
    document = json.loads(printed.out)
    assert starts(document["predictions"]) == {**dict.fromkeys("abc", "2024-07-01"), "late": "2024-06-29"}
    assert document["ended"] == seqarena.load(bundle).ended == ["shut"]
    assert "'shut'" in printed.err


@pytest.mark.parametrize("months_apart", [1, 2, 12])
def test_series_that_end_at_many_times_have_not_ended(trained, months_apart):
    lasts = pd.date_range("2010-01-01", periods=9, freq=f"{months_apart}MS")
    table = shops(*(shop(f"s{n}", last, first="2005-01-01", freq="MS") for n, last in enumerate(lasts)))
    model = seqarena.load(trained(table, horizon=2))
    assert model.ended == []
    assert list(starts(model.predict()).values()) == list((lasts + pd.offsets.MonthBegin()).strftime("%Y-%m-%d"))


def test_an_error_names_the_series(command):
    table = shops(shop("a", "2024-06-30", 7), shop("b", "2024-06-30", 7), shop("shut", "2024-03-15"))
    fitted = seqarena.fit(table, family="naive", horizon=7, known_covariates="price", output="model", **ROLES)
    assert not [note for note in fitted.notes if "will need DATA" in note]
    table.to_csv("shops.csv", index=False)
    refusal = command("predict", "model", "shops.csv", status=2)
    assert ("The series 'shut'" in refusal, "has ended" in refusal, "instances[" in refusal) == (True, True, False)
    with pytest.raises(seqarena.InputError, match=r"^The series 'shut'"):
        fitted.model.predict(table)


@pytest.mark.parametrize(
    ("other", "steps"),
    [(shop("shut", "2024-03-15"), (75, 0, 0)), (shop("young", "2024-07-18", first="2024-04-10"), (40, 30, 30))],
)
def test_series_that_end_together_are_held_out_at_the_same_times(other, steps):
    table = shops(*(shop(name, "2024-07-18") for name in "abc"), other)
    split = seqarena.inspect(table, horizon=10, **ROLES)["split"]
    assert split == {"train": 3 * 140 + steps[0], "validation": 3 * 30 + steps[1], "test": 3 * 30 + steps[2]}


def test_a_series_has_ended_beside_others_that_report_some_days_late(trained):
    lasts = {"a": "06-30", "b": "06-29", "c": "06-25", "d": "06-21", "closed": "03-01"}
    folder = trained(shops(*(shop(name, f"2024-{last}") for name, last in lasts.items())))
    assert list(seqarena.load(folder).ended) == ["closed"]

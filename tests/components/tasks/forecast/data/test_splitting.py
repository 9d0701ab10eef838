import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, Roles, SplitOptions
from seqarena.components.reading.reader import read_frame
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import dataset, prepare, seasonal, walk


def sizes(prepared):
    return len(prepared.train), len(prepared.validation), len(prepared.test)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (96, 24, 24)),
        ({"horizon": 1, "test_size": 48}, (74, 22, 48)),
        ({"test_size": 0}, (120, 24, 0)),
        ({"test_size": 0.25}, (84, 24, 36)),
        ({"test_size": 1}, (119, 24, 1)),
        ({"horizon": 48}, (48, 48, 48)),
    ],
)
def test_parts_follow_each_other_in_time(options, expected):
    prepared = prepare(seasonal(144), "MS", **options)
    assert sizes(prepared) == expected
    assert pd.concat([prepared.train, prepared.validation, prepared.test])["time"].is_monotonic_increasing


def test_impossible_horizon_is_refused_with_the_arithmetic():
    with pytest.raises(InputError, match=r"at least 180 steps \(60 to train on, 60 to validate and 60 to test\).*144"):
        prepare(seasonal(144), "MS", horizon=60)


def test_test_size_beyond_the_data_is_refused():
    with pytest.raises(InputError, match="--test-size"):
        prepare(seasonal(144), "MS", test_size=200)


def test_season_beyond_the_data_is_refused():
    with pytest.raises(InputError, match="longer than the longest series, 144"):
        prepare(seasonal(144), "MS", season=365)


def test_default_horizon_shrinks_to_fit_short_data_and_says_so():
    prepared = prepare(seasonal(30), "MS")
    assert prepared.task.spec.horizon == 6
    assert "too short for the usual 12" in " ".join(prepared.notes)


def test_short_series_stays_in_training_with_a_warning():
    prepared = prepare({"long": walk(100), "stub": walk(7)}, horizon=5)
    assert (prepared.train["id"] == "stub").sum() == 7
    assert "stub" in prepared.warnings[0]


@pytest.mark.parametrize("options", [{}, {"horizon": 6}, {"test_size": 70}, {"test_size": 0.5}])
def test_changed_test_values_change_neither_the_spec_nor_the_other_parts(options):
    values = 100 + walk(200)
    original = prepare(values, **options)
    held = len(original.test)
    changed = prepare(np.concatenate([values[:-held], -1000 * seasonal(held, 4)]), **options)
    assert changed.task.spec == original.task.spec
    assert changed.train.equals(original.train)
    assert changed.validation.equals(original.validation)


@pytest.mark.parametrize("start", [101, 91, 1])
def test_test_file_may_continue_or_repeat_the_history(start):
    values = walk(110)
    later = dataset(values[start - 1 :], start=start)
    prepared = Forecast.prepare(dataset(values[:100]), SplitOptions(horizon=5), test=later)
    assert sizes(prepared) == (85, 15, 10)
    assert prepared.test["value"].tolist() == values[100:].tolist()
    assert prepared.findings["series"][0]["last"]["time"] == 100


def test_test_file_without_times_continues_the_data():
    values, bare = walk(110), Roles(target="value")
    data, later = dataset(values[:100], roles=bare), dataset({"other": values[100:]}, roles=bare)
    prepared = Forecast.prepare(data, SplitOptions(horizon=5), test=later)
    assert prepared.test["time"].tolist() == list(range(101, 111))


def test_gap_before_a_test_file_is_missing_steps_so_that_the_season_keeps_its_place():
    later = dataset(seasonal(10), "MS", start="2005-03-01")
    prepared = Forecast.prepare(dataset(seasonal(60), "MS"), SplitOptions(), test=later)
    assert prepared.test["value"].isna().tolist() == [True] * 2 + [False] * 10


def test_validation_and_test_files_are_the_parts():
    values = walk(130)
    files = dataset(values[100:120], start=101), dataset(values[120:], start=121)
    assert sizes(Forecast.prepare(dataset(values[:100]), SplitOptions(horizon=5), *files)) == (100, 20, 10)
    alone = Forecast.prepare(dataset(values[:100]), SplitOptions(horizon=5), files[0])
    assert sizes(alone) == (100, 20, 0)
    assert "no test part" in alone.warnings[0]


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (dataset(walk(20)), "must continue"),
        (dataset({"z": walk(20)}, start=101), "none of the data's series"),
        (dataset(walk(20), "D"), "dates"),
        (dataset(walk(20), start=10**6), "too long before"),
        (dataset([np.nan] * 20, start=101), "missing"),
    ],
)
def test_test_file_that_does_not_continue_the_data_is_refused(later, message):
    with pytest.raises(InputError, match=message):
        Forecast.prepare(dataset(walk(100)), SplitOptions(horizon=5), test=later)


def test_validation_part_with_no_value_is_refused():
    with pytest.raises(InputError, match="validation part is missing"):
        prepare(np.concatenate([walk(85), [np.nan] * 15]), horizon=5, test_size=0)


def test_findings_count_inserted_rows_as_missing_and_not_as_rows():
    data = dataset(seasonal(60), "MS")
    data.frame.loc[[10, 11], "value"] = np.nan
    data.frame.loc[10, "line"] = 0
    (found,) = Forecast.prepare(data, SplitOptions()).findings["series"]
    assert (found["rows"], found["missing"], found["season"]) == (59, 2, 12)
    assert found["last"] == {"time": "2004-12-01", "value": data.frame["value"].iloc[-1]}


def wide(start, end):
    days = pd.date_range("2020-01-01", periods=80).astype(str)
    return pd.DataFrame({"date": days, "a": walk(80), "b": 100 + walk(80, 1)})[start:end]


def across(start, end):
    return wide(start, end).set_index("date").T.rename_axis(index="shop", columns=None).reset_index()


@pytest.mark.parametrize("table", [wide, across])
def test_a_test_file_with_no_column_of_ids_continues_each_series(table):
    data, test = (read_frame(table(*rows), ReadOptions(), "forecast") for rows in [(0, 70), (70, 80)])
    held_out = Forecast.prepare(data, SplitOptions(), test=test).test
    assert list(held_out["id"]) == ["a"] * 10 + ["b"] * 10
    assert list(held_out["time"].astype(str)) == list(wide(70, 80)["date"]) * 2
    np.testing.assert_allclose(held_out["value"], [*wide(70, 80)["a"], *wide(70, 80)["b"]])

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from tests.components.tasks.forecast.toys import fitted, prepare, prices, walk


@pytest.fixture(scope="module")
def daily_prices():
    return fitted(prepare(prices(200), "B", horizon=3), "naive").bundle


@pytest.mark.parametrize(
    ("instance", "message"),
    [
        ([1, 2], "must be an object with 'values'"),
        ({}, "needs the key 'values'"),
        ({"value": [1]}, "Did you mean 'values'"),
        ({"values": []}, "empty"),
        ({"values": "1 2"}, "must be a list"),
        ({"values": [None, float("nan")]}, "missing"),
        ({"values": [1, "2"]}, r"values\[1\] is '2', not a number"),
        ({"values": [True]}, "not a number"),
        ({"values": [[1, 2]]}, "not a number"),
        ({"values": [1, float("inf")]}, r"values\[1\] is inf"),
        ({"values": [10**400]}, "beyond"),
        ({"values": [1], "id": ["a"]}, "'id' must be"),
        ({"values": [1, 2], "time": [1]}, "1 entries and 'values' has 2"),
        ({"values": [1, 2], "time": [2, 2]}, "must increase"),
        ({"values": [1, 2], "time": ["2024-01-02", "2024-01-01"]}, "must increase"),
        ({"values": [1], "time": ["soon"]}, "Cannot read the time"),
    ],
)
def test_bad_instance_is_refused_with_its_fault(daily_prices, instance, message):
    with pytest.raises(InputError, match=message):
        daily_prices.predict([instance])


def test_prediction_is_plain_json_and_skips_the_weekend(daily_prices):
    (prediction,) = daily_prices.predict([{"id": 7, "values": [10, 11], "time": ["2024-01-03", "2024-01-04"]}])
    assert json.loads(json.dumps(prediction, allow_nan=False)) == prediction
    assert prediction["id"] == "7"
    assert prediction["time"] == ["2024-01-05", "2024-01-08", "2024-01-09"]
    assert prediction["forecast"] == prediction["quantiles"]["0.5"] == [11, 11, 11]
    assert list(prediction["quantiles"]) == [f"0.{n}" for n in range(1, 10)]


def test_without_times_the_steps_continue_the_history(daily_prices):
    (prediction,) = daily_prices.predict([{"values": np.array([1, 2, np.nan])}])
    assert (prediction["id"], prediction["time"], prediction["forecast"]) == (None, [4, 5, 6], [2, 2, 2])


def test_hourly_forecast_for_midnight_keeps_its_time_of_day():
    bundle = fitted(prepare(walk(100), "h", horizon=1), "naive").bundle
    assert bundle.predict([{"values": [1], "time": ["2024-01-01T23:00"]}])[0]["time"] == ["2024-01-02T00:00:00"]


def test_steps_that_a_request_skips_are_missing_so_that_the_season_keeps_its_place():
    bundle = fitted(prepare(walk(100), "QS", horizon=4), "seasonal_naive").bundle
    time = ["2020-01", "2020-04", "2020-07", "2020-10", "2021-01", "2021-07", "2021-10"]
    assert bundle.predict([{"values": [1, 2, 3, 4, 5, 7, 8], "time": time}])[0]["forecast"] == [5, 2, 7, 8]


def test_importing_the_task_loads_no_heavy_library():
    code = (
        "import sys, seqarena.components.tasks.forecast.task;"
        "print(*{'torch', 'statsforecast', 'statsmodels', 'arch', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def with_spec(bundle, **changes):
    return replace(bundle, task=type(bundle.task)(bundle.task.spec.model_copy(update=changes)))


@pytest.mark.parametrize(
    ("frequency", "time", "message"),
    [
        (None, [0, 2**62], "do not fit in 64 bits"),
        (None, [2**63 - 3], "do not fit in 64 bits"),
        (None, [0, 2**63], "does not fit in 64 bits"),
        (None, [-(2**62), 2**62], r"more than 2\^63 - 1 steps apart"),
        ("D", ["1700-01-01", "2000-01-01"], "more than 292 years apart"),
        (None, ["1900-01-01", "2100-01-01"], "past the year 2261"),
        ("YS", ["2260-01-01"], "past the year 2261"),
    ],
)
def test_times_that_would_overflow_are_refused_before_the_model_runs(daily_prices, frequency, time, message):
    with pytest.raises(InputError, match=rf"^instances\[0\]: .*{message}"):
        with_spec(daily_prices, frequency=frequency).parse([{"values": [1] * len(time), "time": time}])


@pytest.mark.parametrize(("time", "last"), [([2**63 - 4], 2**63 - 1), ([-(2**63), -(2**62) - 1], 2**63 - 4)])
def test_step_numbers_go_up_to_the_largest_integer(daily_prices, time, last):
    assert daily_prices.predict([{"values": [1] * len(time), "time": time}])[0]["time"][-1] == last


def test_a_gap_is_filled_in_a_history_of_over_292_years(daily_prices):
    time = ["1700-01-01", "1700-01-02", "1900-01-01", "2000-01-01"]
    (series,) = with_spec(daily_prices, frequency="D", fill="zero").parse([{"values": [1] * 4, "time": time}])
    assert np.array_equal(series.time, np.arange("1700-01-01", "2000-01-02", dtype="datetime64[D]"))


def test_a_small_request_cannot_have_endless_gaps_filled(daily_prices):
    bundle = with_spec(daily_prices, fill="zero")
    with pytest.raises(InputError, match="at most 1,000,000 are filled"):
        bundle.parse([{"values": [1, 2, 3], "time": [0, 1, 2**62]}])
    with pytest.raises(InputError, match="gaps of over 10,000,000 values in all"):
        bundle.parse([{"values": [1, 2, 3], "time": [0, 1, 1_000_000]}] * 1024)

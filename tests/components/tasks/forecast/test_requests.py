import json
import subprocess
import sys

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

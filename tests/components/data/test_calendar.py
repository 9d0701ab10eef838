import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.calendars.calendar import (
    default_horizon,
    format_times,
    future_times,
    parse_times,
    seasons_of,
)
from seqarena.components.data.tables.dataset import ReadOptions
from seqarena.components.reading.reader import read_frame

FREQUENCIES = "s 15min h 6h D 2D B W-SUN 2W-FRI 4W-MON SMS SME MS ME 2MS BMS BME QS-JAN QS-FEB QE-DEC YS-JAN YE-JUN"


@pytest.mark.parametrize("frequency", FREQUENCIES.split())
def test_a_frequency_is_found_and_continued_as_pandas_does(frequency):
    times = pd.date_range("2019-01-01", periods=70, freq=frequency).to_numpy()
    dataset = read_frame(pd.DataFrame({"ds": times[:40], "y": np.arange(40) / 2}), ReadOptions())
    assert (dataset.frequency, dataset.warnings) == (frequency, [])
    np.testing.assert_array_equal(future_times(times[:40], frequency, 30), times[40:])


@pytest.mark.parametrize(
    ("past", "frequency", "future"),
    [
        (["2023-11-15", "2023-12-15"], "MS", ["2024-01-15", "2024-02-15"]),
        (["2023-01-30", "2023-02-28"], "MS", ["2023-03-30", "2023-04-30"]),
        (["2023-01-28", "2023-02-28"], "MS", ["2023-03-28", "2023-04-28"]),
        (["2023-01-31", "2023-02-28"], "MS", ["2023-03-31", "2023-04-30"]),
        (["2023-01-01", "2023-02-01"], "ME", ["2023-03-01", "2023-04-01"]),
        (["2023-06-24"], "B", ["2023-06-26", "2023-06-27"]),
        (["2023-06-01", "2023-06-04", "2023-06-07"], None, ["2023-06-10", "2023-06-13"]),
        ([10, 20, 30], None, [40, 50]),
        ([7], "MS", [8, 9]),
    ],
)
def test_the_anchor_and_the_stride_come_from_the_data(past, frequency, future):
    assert format_times(future_times(parse_times(past), frequency, 2)) == future


def test_a_forecast_past_the_last_year_is_refused_rather_than_wrapped():
    with pytest.raises(InputError, match="2261"):
        future_times(parse_times(["2260-01-01"]), "YS-JAN", 5)


@pytest.mark.parametrize(
    ("given", "printed"),
    [
        (["2024", "2024-02", "2024-03-05"], ["2024-01-01", "2024-02-01", "2024-03-05"]),
        (["2024-01-01", "2024-01-01 06:30"], ["2024-01-01T00:00:00", "2024-01-01T06:30:00"]),
        (["2022-10-30T02:00+02:00", "2022-10-30T02:00+01:00"], ["2022-10-30T00:00:00", "2022-10-30T01:00:00"]),
        (["2024-01-01T00:00+05:30", "2024-01-02T00:00+05:30"], ["2024-01-01", "2024-01-02"]),
        (["2024-01-01T00:00:00.25"], ["2024-01-01T00:00:00.250"]),
    ],
)
def test_request_times_print_no_finer_than_they_need(given, printed):
    assert format_times(parse_times(given)) == printed


@pytest.mark.parametrize(
    "times", [["soon"], ["2024-01-01", 2], [True], [1.5], [2**70], ["9999-01-01"], ["2024-01-01T01:00Z", "2024-01-02"]]
)
def test_bad_request_times_are_refused(times):
    with pytest.raises(InputError):
        parse_times(times)


@pytest.mark.parametrize(
    ("frequency", "seasons", "horizon"),
    [
        ("MS", (12,), 12),
        ("QE-DEC", (4,), 4),
        ("h", (24, 168), 24),
        ("5min", (288, 2016), 96),
        ("D", (7,), 7),
        ("B", (5,), 5),
        ("W-SAT", (52,), 52),
        ("YS-JAN", (), 5),
        (None, (), 10),
    ],
)
def test_a_frequency_implies_seasons_and_a_horizon(frequency, seasons, horizon):
    assert (seasons_of(frequency), default_horizon(frequency)) == (seasons, horizon)

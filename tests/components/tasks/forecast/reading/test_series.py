"""Roles, shapes and calendars of forecast tables."""

import numpy as np
import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, Roles
from seqarena.components.reading.reader import read_frame
from tests.components.data.tables import dated, ids_of, lines, times_of, values_of, warned


def long_table(**times):
    parts = [pd.DataFrame({"shop": name, "date": t, "units": np.arange(len(t)) / 2}) for name, t in times.items()]
    return pd.concat(parts, ignore_index=True)


def test_a_missing_month_becomes_a_missing_value(read):
    dataset = read(dated(["2020-01-31", "2020-02-29", "2020-04-30", "2020-05-31"]))
    assert (times_of(dataset)[2], values_of(dataset), dataset.rows) == ("2020-03-31", [10, 11, None, 12, 13], 4)
    assert dataset.frame["line"].tolist() == [2, 3, 0, 4, 5]
    assert "2020-03-31" in warned(dataset)


def test_a_missing_step_number_becomes_a_missing_value(read):
    assert times_of(read(dated([10, 20, 30, 50], "step,y"))) == [10, 20, 30, 40, 50]


def test_trading_days_gain_no_rows_for_holidays(read):
    days = pd.bdate_range("2023-01-02", periods=30).delete([10, 11])
    dataset = read(dated(days))
    assert (dataset.frequency, len(dataset.frame), dataset.warnings) == ("B", 28, [])


@pytest.mark.parametrize(("usual", "other"), [("MS", "D"), ("MS", "QS"), ("D", "W"), ("D", "B"), ("h", "15min")])
def test_a_series_of_another_frequency_is_named_and_left_as_it_is(usual, other):
    a, b = (pd.date_range("2020-01-01", periods=24, freq=frequency) for frequency in (usual, other))
    dataset = read_frame(long_table(odd=b, a=a, b=a), ReadOptions())
    assert (dataset.frequency, len(dataset.frame), ids_of(dataset)) == (usual, 72, ["odd", "a", "b"])
    assert "The series 'odd' keeps another frequency" in warned(dataset)


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_continuation_of_a_few_points_is_read(read, rows):
    months = ["2023-02-01", "2023-03-01", "2023-04-01"][:rows]
    dataset = read(dated(months), task="forecast", time="date", target="sales")
    assert (times_of(dataset), dataset.frequency) == (months, "MS" if rows > 1 else None)


def test_a_repeated_time_is_refused_with_its_series_and_lines():
    months = list(pd.date_range("2020-01", periods=12, freq="MS"))
    with pytest.raises(InputError, match=r"2020-03-01 is repeated in the series 'b', on lines 15, 25.*--id"):
        read_frame(long_table(a=months, b=[*months, months[2]]), ReadOptions())


def test_a_remark_does_not_turn_a_repeated_time_into_a_second_series(read):
    rows = [f"2020-01-{day:02},{day}.5,ok" for day in range(1, 21)]
    with pytest.raises(InputError, match="2020-01-05 is repeated"):
        read(lines("date,kg,remark", *rows, "2020-01-05,9,late"))


def test_two_columns_can_name_a_series(read):
    rows = [f"2020-01-0{day},{shop},{item},{day * 7 + item}" for day in (1, 2, 3) for shop in (1, 2) for item in (1, 2)]
    dataset = read(lines("date,store,item,sales", *rows))
    assert ids_of(dataset) == ["1/1", "1/2", "2/1", "2/2"]
    assert dataset.roles == Roles(target="sales", time="date", id="store,item")


def test_names_keep_their_zeros_and_may_look_missing(read):
    rows = [f"{name},2020-01-0{day},{day}" for name in ("007", "NA") for day in (1, 2)]
    assert ids_of(read(lines("code,date,units", *rows))) == ["007", "NA"]


def test_names_that_look_alike_are_pointed_out(read):
    rows = [f"{name},2020-01-0{day},{day}" for name in ("North", "north") for day in (1, 2)]
    assert "'North', 'north' look alike" in warned(read(lines("region,date,units", *rows)))


def test_long_names_of_series_do_not_make_a_table_text(read):
    rows = [f"{name},2020-01-0{day},{day}" for name in ("New South Wales", "Isle of Man") for day in range(1, 7)]
    assert read(lines("where,date,units", *rows)).task == "forecast"


def test_several_possible_values_in_a_long_table_need_the_flag(read):
    table = lines(
        "shop,date,rain,visits", *(f"{shop},2020-01-0{day},0.{day},{day}9" for shop in "ab" for day in (1, 2))
    )
    with pytest.raises(InputError, match=r"'rain', 'visits'.*--target"):
        read(table)
    assert values_of(read(table, target="Visits")) == [19, 29, 19, 29]


def test_a_column_that_is_not_there_is_refused_with_the_nearest(read):
    with pytest.raises(InputError, match=r"no column 'sale' for --target\. Did you mean 'sales'"):
        read(dated([1, 2, 3]), target="sale")


def test_a_saved_index_is_not_a_series(read):
    assert ids_of(read(lines(",date,kg", "0,2020-01-01,5", "1,2020-01-02,7", "2,2020-01-03,6"))) == ["kg"]


def test_the_closes_of_several_tickers_are_the_series(read):
    header = ["Price,Close,Close,Volume,Volume", "Ticker,AA,BB,AA,BB", "Date,,,,"]
    dataset = read(lines(*header, "2020-01-01,1.5,2.5,70,80", "2020-01-02,1.6,2.6,71,81"))
    assert (ids_of(dataset), values_of(dataset)) == (["Close AA", "Close BB"], [1.5, 1.6, 2.5, 2.6])


@pytest.mark.parametrize(
    ("steps", "last"), [("2018,2019,2020", "2020-01-01"), ("2020-01,2020-02,2020-03", "2020-03-01")]
)
def test_each_row_is_a_series_when_the_headers_are_times(read, steps, last):
    dataset = read(lines(f"country,{steps}", "Chad,1,2,3", "Peru,4,,6"))
    assert (ids_of(dataset), values_of(dataset), times_of(dataset)[-1]) == (
        ["Chad", "Peru"],
        [1, 2, 3, 4, None, 6],
        last,
    )


def test_a_lone_column_is_a_series_of_steps_whose_blank_lines_are_missing(read):
    dataset = read(lines("sales", "1,5", "", "2,25", "3"))
    assert (times_of(dataset), values_of(dataset)) == ([1, 2, 3, 4], [1.5, None, 2.25, 3])


def test_a_series_can_be_a_record_of_lists(read):
    dataset = read('{"id": "a", "time": ["2020-01", "2020-02"], "values": [null, 1.5]}\n', "data.jsonl")
    assert (ids_of(dataset), values_of(dataset), dataset.frequency) == (["a"], [None, 1.5], "MS")


@pytest.mark.parametrize(
    "index",
    [pd.period_range("2020-01", periods=3, freq="M"), pd.date_range("2020-01", periods=3, freq="MS", tz="Asia/Tokyo")],
)
def test_a_frame_may_hold_its_times_in_the_index(index):
    frame = pd.DataFrame({"kg": pd.array([1, None, 3], dtype="Int64")}, index=index)
    dataset = read_frame(frame, ReadOptions())
    assert (times_of(dataset), values_of(dataset)) == (["2020-01-01", "2020-02-01", "2020-03-01"], [1, None, 3])
    assert frame.index is index


def test_years_down_and_months_across_are_one_series(read):
    rows = [f"{year}," + ",".join(str(year + month / 100) for month in range(1, 13)) for year in (2019, 2020)]
    dataset = read(lines("Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec", *rows))
    assert (dataset.frequency, times_of(dataset)[12], values_of(dataset)[11:13]) == (
        "MS",
        "2020-01-01",
        [2019.12, 2020.01],
    )


def test_epoch_times_are_found_under_any_header(read):
    assert read(dated(range(1672531200, 1672560000, 3600), "created,kw")).frequency == "h"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("date,y\n1700-01-01,1\n2000-01-01,2\n", {}, "more than 292 years apart"),
        (f"step,y\n{-(2**62)},1\n{2**62},2\n", {"date_format": "steps"}, "steps apart"),
        (
            "id,step,y\n" + "".join(f"{key},{step},1\n" for key in "abc" for step in (0, 1, 2, 2**62)),
            {"date_format": "steps", "fill": "zero"},
            "Filling the gaps would add 13,835,",
        ),
        ("date,y\n2200-01-01,1\n2261-01-01,2\n", {"frequency": "100YS", "aggregate": "sum"}, "outside the years"),
        (f'{{"id": "a", "time": [{10**400}, 2], "values": [1, 2]}}', {}, "too many digits"),
        (f'{{"start": "2024-01-01", "freq": "{10**20}D", "target": [1, 2]}}\n' * 2, {}, "nothing gives the step"),
    ],
    ids=["dates", "steps", "gaps", "periods", "a list", "a frequency"],
)
def test_times_that_would_overflow_are_refused(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, task="forecast", **options)

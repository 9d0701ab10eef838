"""Numbers and times, however they are written."""

import pandas as pd
import pytest

from seqarena.components.errors import InputError
from tests.components.data.tables import dated, lines, times_of, values_of, warned


def column(cells, delimiter=","):
    return lines(f"step{delimiter}sales", *(f'{step}{delimiter}"{cell}"' for step, cell in enumerate(cells, 1)))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,000", "7"], [1234.5, 1000, 7]),
        (["1.234,5", "1.000", "7"], [1234.5, 1000, 7]),
        (["1\xa0234,5", "1'000", "0,125"], [1234.5, 1000, 0.125]),
        (["12,34,567", "999"], [1234567, 999]),
        (["1,234", "12,345"], [1234, 12345]),
        (["1.234", "12.345"], [1.234, 12.345]),
        (["$1.50", "-$2", "($3.25)", "4 €", "USD 5"], [1.5, -2, -3.25, 4, 5]),
        (["1.5%", "−2", "3-", "+4", "１２"], [1.5, -2, -3, 4, 12]),
        (["1.1K", "2M", "3万", "1.5E+03", ".5"], [1100, 2e6, 3e4, 1500, 0.5]),
        (["1", "", "NA", "null", "-", ".", "#N/A", "#DIV/0!", "2"], [1, *[None] * 7, 2]),
        (["1", "inf", "-Infinity"], [1, float("inf"), -float("inf")]),
    ],
)
def test_numbers_are_read_as_written(read, cells, values):
    dataset = read(column(cells))
    assert (values_of(dataset), dataset.warnings) == (values, [])


@pytest.mark.parametrize("cells", [["1.234", "12.345"], ["1,234", "12,345"]])
def test_a_mark_that_could_be_either_needs_the_flag(read, cells):
    with pytest.raises(InputError, match="--decimal"):
        read(column(cells, ";"))
    assert values_of(read(column(cells, ";"), decimal=cells[0][1])) == [1.234, 12.345]


def test_another_column_can_settle_the_mark(read):
    assert values_of(read(lines("step;sales;share", "1;1.234;0,5", "2;2.345;0,25"))) == [1234, 2345]


def test_an_unreadable_value_is_missing_and_shown_with_its_line(read):
    dataset = read(column(["1", "about 2", "3", "4"]))
    assert values_of(dataset) == [1, None, 3, 4]
    assert "line 3 ('about 2')" in warned(dataset)


@pytest.mark.parametrize(
    "pattern",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%d%b%Y"),
        *("%B %d, %Y", "%a, %d %b %Y", "%Y年%m月%d日", "%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00:00 AM", "%G-W%V-%u"),
    ],
)
def test_days_are_read_in_the_usual_spellings(read, pattern):
    days = pd.date_range("2023-01-25", periods=20)
    assert times_of(read(dated(days.strftime(pattern)))) == list(days.strftime("%Y-%m-%d"))


@pytest.mark.parametrize("pattern", ["%Y-%m", "%m/%Y", "%m.%Y", "%Y%m", "%b-%y", "%y-%b", "%B %Y", "%YM%m", "%Y年%m月"])
def test_months_are_read_in_the_usual_spellings(read, pattern):
    months = pd.date_range("1998-01", periods=40, freq="MS")
    assert times_of(read(dated(months.strftime(pattern)))) == list(months.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    ("cells", "first", "last"),
    [
        (["2010Q4", "2011-Q1", "2Q11"], "2010-10-01", "2011-04-01"),
        (["Jan-68", "Jan-69", "Jan-70"], "1968-01-01", "1970-01-01"),
        (["1. März 2020", "1. April 2020", "1. Mai 2020"], "2020-03-01", "2020-05-01"),
        ([44927, 44928, 44929], "2023-01-01", "2023-01-03"),
        ([44927, 44927.041667, 44927.083333], "2023-01-01T00:00:00", "2023-01-01T02:00:00"),
        ([1672531200, 1672617600], "2023-01-01", "2023-01-02"),
        ([1672531200000, 1672531260000], "2023-01-01T00:00:00", "2023-01-01T00:01:00"),
        ([1949, 1949.083, 1949.167], "1949-01-01", "1949-03-01"),
        ([1990, 1991], "1990-01-01", "1991-01-01"),
        (["1/13/2023 11:00 PM", "1/14/2023 12:00 AM"], "2023-01-13T23:00:00", "2023-01-14T00:00:00"),
        (["2023-01-01 23:00", "2023-01-01 24:00"], "2023-01-01T23:00:00", "2023-01-02T00:00:00"),
        (["2023-01-01 06:00+05:30", "2023-01-01 07:00+05:30"], "2023-01-01T00:30:00", "2023-01-01T01:30:00"),
        (["2023-03-10 00:00:00-05:00", "2023-03-13 00:00:00-04:00"], "2023-03-10", "2023-03-13"),
        (["999", "1,000", "1,001"], 999, 1001),
    ],
)
def test_other_kinds_of_time_are_recognised(read, cells, first, last):
    times = times_of(read(dated(cells)))
    assert (times[0], times[-1], len(times)) == (first, last, len(cells))


@pytest.mark.parametrize("start", [1990, 44927])
def test_step_numbers_stay_steps_where_they_look_like_dates(read, start):
    assert times_of(read(dated([start, start + 1], "ds,y"))) == [start, start + 1]


def test_day_or_month_first_is_refused_when_nothing_settles_it(read):
    table = dated(f"01/{month:02}/2020" for month in range(1, 13))
    with pytest.raises(InputError, match=r"'01/02/2020' may be 2020-02-01 or 2020-01-02.*--date-format dmy"):
        read(table)
    assert read(table, date_format="dmy").frequency == "MS"
    assert read(table, date_format="%m/%d/%Y").frequency == "D"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["13/01/2020", "01/14/2020", "15/01/2020"], "mixes day-first"),
        (["29-Jan", "30-Jan", "31-Jan", "01-Feb"], "no year"),
        (["2020-01-01 01:00Z", "2020-01-01 02:00"], "offset"),
        (["1500-01-01", "1501-01-01"], "outside the years"),
        (["spring", "summer", "autumn"], "--date-format"),
        ([0.1, 0.2, 0.3], "--date-format steps"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(dated(cells))


@pytest.mark.parametrize("cells", [["spring", "summer", "autumn"], [0.1, 0.2, 0.3]])
def test_any_times_can_be_numbered_as_steps(read, cells):
    assert times_of(read(dated(cells), date_format="steps")) == [1, 2, 3]


@pytest.mark.parametrize(
    ("rows", "times"),
    [
        (["Year,Month,Sales", "2019,Dec,5", "2020,Jan,6"], ["2019-12-01", "2020-01-01"]),
        (["year,quarter,gdp", "2019,4,5", "2020,1,6"], ["2019-10-01", "2020-01-01"]),
        (["year,month,day,hour,pm", "2019,1,2,3,5", "2019,1,2,4,6"], ["2019-01-02T03:00:00", "2019-01-02T04:00:00"]),
        (["Date,Time,kW", "2019-01-02,03:00,5", "2019-01-02,04:00,6"], ["2019-01-02T03:00:00", "2019-01-02T04:00:00"]),
    ],
)
def test_a_time_may_be_spread_over_columns(read, rows, times):
    dataset = read(lines(*rows))
    assert (times_of(dataset), values_of(dataset)) == (times, [5, 6])

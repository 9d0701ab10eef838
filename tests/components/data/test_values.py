"""Numbers and times, however they are written."""

import pandas as pd
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions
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
        (["$1.50", "-$2", "($3.25)", "$ -", "5"], [1.5, -2, -3.25, 0, 5]),
        (["1.234,- €", "4,50 €", "-3,– €"], [1234, 4.5, -3]),
        (["HKD 5", "HKD 1,200.5"], [5, 1200.5]),
        (["1.5%", "0", "-2 %"], [1.5, 0, -2]),
        (["−2", "3-", "+4", "１２", "\u202a5\u202c"], [-2, -3, 4, 12, 5]),
        (["1,5 kg", "", "-2 kg"], [1.5, None, -2]),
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


@pytest.mark.parametrize(("delimiter", "cell"), [("\t", "1.234"), (",", '"1,234"')])
def test_dates_with_points_cast_doubt_on_the_mark(read, delimiter, cell):
    with pytest.raises(InputError, match="--decimal"):
        read(lines(f"Datum{delimiter}Menge", *(f"{day}.01.2023{delimiter}{cell}" for day in (13, 14, 15))))


def test_a_point_that_could_be_either_is_a_printed_guess(read):
    assert "--decimal , makes it thousands" in " ".join(read(column(["1.234", "12.345"])).notes)


def test_flags_after_numbers_are_dropped_and_pointed_out(read):
    dataset = read(column(["1.5", "2.5 p", ": c", "3"]))
    assert values_of(dataset) == [1.5, 2.5, None, 3]
    assert "'2.5 p'" in warned(dataset)


@pytest.mark.parametrize(("cells", "where"), [(["$1", "€2", "$3"], "line 3"), (["5%", "6%", "0.07"], "line 4")])
def test_a_series_that_changes_its_unit_is_refused(read, cells, where):
    with pytest.raises(InputError, match=f"currency or percent sign within a series: see {where}"):
        read(column(cells))


def test_a_covariate_that_changes_its_currency_is_refused(read):
    with pytest.raises(InputError, match="'price' change their currency"):
        read(lines("step,sales,price", "1,4,$1", "2,5,€2", "3,6,$3"), past_covariates="price")


def test_a_quarter_may_have_a_clock_at_midnight(read):
    dataset = read(lines("date,sales", *(f"2019Q{quarter} 00:00,5" for quarter in range(1, 5))))
    assert dataset.frame["time"].dt.month.tolist() == [1, 4, 7, 10]


def test_each_series_may_have_its_own_currency(read):
    table = lines("store,step,sales", "a,1,$1", "a,2,USD 2", "b,1,€3", "b,2,4")
    assert values_of(read(table)) == [1, 2, 3, 4]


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
        *("Mo, %d.%m.%Y", "lundi %d/%m/%Y", "%Y年%m月%d日 星期一", "\u200e%F", "%d%m%Y", "%y%m%d", "%F - 2023-12-31"),
    ],
)
def test_days_are_read_in_the_usual_spellings(read, pattern):
    days = pd.date_range("2023-01-25", periods=20)
    assert times_of(read(dated(days.strftime(pattern)))) == list(days.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    "pattern", ["%Y-%m", "%m/%Y", "%m.%Y", "%Y%m", "%m%Y", "%b-%y", "%y-%b", "%B %Y", "%YM%m", "%Y年%m月"]
)
def test_months_are_read_in_the_usual_spellings(read, pattern):
    months = pd.date_range("1998-01", periods=40, freq="MS")
    assert times_of(read(dated(months.strftime(pattern)))) == list(months.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    ("cells", "first", "last"),
    [
        (["2010Q4", "2011-Q1", "2Q11"], "2010-10-01", "2011-04-01"),
        (["2010:Q4", "Q1'11", "Q2, 2011"], "2010-10-01", "2011-04-01"),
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
        (["4. Quartal 2010", "2011-T1", "2011年第二季度"], "2010-10-01", "2011-04-01"),
        (["2010.3", "2010.4", "2011.1", "2011.2"], "2010-07-01", "2011-04-01"),
        (["2010-H2", "2011-H1", "2011-H2"], "2010-07-01", "2011-07-01"),
        (["2003-04", "2004-05", "2005-06"], "2003-01-01", "2005-01-01"),
        (["2003-04", "2003-05", "2003-06"], "2003-04-01", "2003-06-01"),
        ([1871.09, 1871.1, 1871.11, 1871.12, 1872.01], "1871-09-01", "1872-01-01"),
        (["KW 52/2022", "KW 01/2023", "2023 W2"], "2022-12-26", "2023-01-09"),
        ([202251, 202252, 202301], "2022-12-19", "2023-01-02"),
        ([200101, 200102, 200103], "2001-01-01", "2001-03-01"),
        (["2023/1/1 上午11:00", "2023/1/1 下午12:00"], "2023-01-01T11:00:00", "2023-01-01T12:00:00"),
        (["13.01.2023 09:00 Uhr", "13.01.2023 10h00"], "2023-01-13T09:00:00", "2023-01-13T10:00:00"),
        ([f"2023-01-01 0{h}:00-0{h + 1}:00" for h in (1, 2, 3)], "2023-01-01T01:00:00", "2023-01-01T03:00:00"),
        ([f"2023-01-01 0{h}:00-05:00" for h in (1, 2, 3)], "2023-01-01T06:00:00", "2023-01-01T08:00:00"),
        (
            ["2023-11-05 01:00 CDT", "2023-11-05 01:00 CST", "2023-11-05 02:00 CST"],
            "2023-11-05T06:00:00",
            "2023-11-05T08:00:00",
        ),
        (
            ["Sun Jan 01 2023 09:00:00 GMT+0100 (Central European Time)", "Sun Jan 01 09:00:00 UTC 2023"],
            "2023-01-01T08:00:00",
            "2023-01-01T09:00:00",
        ),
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
        ([*(f"2020-{day}-01" for day in (10, 11, 12)), *(f"{day}/01/2020" for day in (13, 14, 15))], "swapped day"),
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
        (["year,week,cases", "2020,53,5", "2021,1,6"], ["2020-12-28", "2021-01-04"]),
        (["date,time,close", "2019-01-02,930,5", "2019-01-02,1000,6"], ["2019-01-02T09:30:00", "2019-01-02T10:00:00"]),
        (["year,quarter,gdp", "2019,4,5", "2020,1,6"], ["2019-10-01", "2020-01-01"]),
        (["year,half,gdp", "2019,H2,5", "2020,H1,6"], ["2019-07-01", "2020-01-01"]),
        (["fiscal year,month,y", "2020,201912,5", "2020,202001,6"], ["2019-12-01", "2020-01-01"]),
        (["year,month,day,hour,pm", "2019,1,2,3,5", "2019,1,2,4,6"], ["2019-01-02T03:00:00", "2019-01-02T04:00:00"]),
        (["Date,Time,kW", "2019-01-02,03:00,5", "2019-01-02,04:00,6"], ["2019-01-02T03:00:00", "2019-01-02T04:00:00"]),
    ],
)
def test_a_time_may_be_spread_over_columns(read, rows, times):
    dataset = read(lines(*rows))
    assert (times_of(dataset), values_of(dataset)) == (times, [5, 6])


@pytest.mark.parametrize("order", [["shop", "instant"], ["instant", "shop"]])
@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("start", ["2023-03-25 22:00", "2023-10-28 22:00"])
def test_wall_clock_times_are_instants_in_their_zone(read, order, ascending, start):
    instants = pd.date_range(start, periods=30, freq="30min", tz="UTC")
    clocks = instants.tz_convert("Europe/Berlin").strftime("%F %H:%M")
    shops = [pd.DataFrame({"shop": shop, "instant": instants, "time": clocks, "y": range(30)}) for shop in "ab"]
    table = pd.concat(shops).sort_values(order, ascending=ascending).drop(columns="instant").to_csv(index=False)
    dataset = read(table, timezone="Europe/Berlin")
    assert (times_of(dataset), values_of(dataset)) == (2 * list(instants.strftime("%FT%T")), 2 * list(range(30)))
    assert dataset.warnings == []


def test_a_time_that_comes_twice_is_refused_with_the_flag_that_settles_it(read):
    with pytest.raises(InputError, match="--timezone"):
        read(dated(f"2023-10-29 0{hour}:00" for hour in (1, 2, 2, 3)))
    with pytest.raises(InputError, match="is repeated"):
        read(dated(f"2023-10-28 0{hour}:00" for hour in (1, 2, 2, 3)), timezone="Europe/Berlin")
    with pytest.raises(InputError, match="Did you mean 'Europe/Berlin'"):
        ReadOptions.parse({"timezone": "europe/berlin"})


@pytest.mark.parametrize("cells", [["2023-01-01", "2023-01-02"], ["2023-01-01 09:00Z", "2023-01-01 10:00Z"]])
def test_a_zone_leaves_dates_and_instants_alone(read, cells):
    assert times_of(read(dated(cells), timezone="Asia/Tokyo")) == times_of(read(dated(cells)))

"""Fiscal years, numbered periods and weeks, and columns that mix periods of several lengths."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.base.errors import InputError
from tests.components.data.tables import dated, ids_of, lines, times_of, values_of, warned

INPUTS = Path(__file__).parents[2] / "inputs"
MONTHS = pd.date_range("2019-04", periods=36, freq="MS")
QUARTERS = MONTHS[::3]


def days(times):
    return list(times.strftime("%F"))


def fiscal_rows(pattern, times=MONTHS):
    """A row for each time, in years from April. The values count up from 0."""
    for value, time in enumerate(times):
        start, month = divmod(time.year * 12 + time.month - 4, 12)
        fields = {"start": start, "end": start + 1, "short": (start + 1) % 100, "t": time}
        yield f"{pattern.format(**fields, period=month + 1, quarter=month // 3 + 1)},{value}"


def ends_of(document):
    (series,) = document["series"]
    return series["rows"], series["first"], series["last"]


@pytest.mark.parametrize(
    ("name", "start", "rows", "first", "last"),
    [
        ("fiscal_year_month_names.csv", 4, 60, ("2020-04-01", 500.7), ("2025-03-01", 712.9)),
        ("fiscal_months_across.csv", 7, 72, ("2017-07-01", 798.5), ("2023-06-01", 1107.8)),
        ("sap_period_trailing_minus.csv", "October", 48, ("2019-10-01", 2879.66), ("2023-09-01", 962.08)),
    ],
)
def test_the_flag_that_a_refusal_names_dates_the_fiscal_years(name, start, rows, first, last):
    with pytest.raises(InputError, match=f"--fiscal-start {start if isinstance(start, int) else ''}"):
        seqarena.inspect(INPUTS / name)
    ends = [{"time": time, "value": value} for time, value in (first, last)]
    assert ends_of(seqarena.inspect(INPUTS / name, fiscal_start=start)) == (rows, *ends)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("header", "pattern", "label"),
    [
        ("Year,Month", "{start},{t:%b}", None),
        ("Year,Month", "{start},{t.month}", None),
        ("Year,Period", "{start},{t.month}", None),
        ("Fiscal Year,Month", "{end},{t:%B}", "end"),
        ("Fiscal Year,Month", "{start},{period}", None),
        ("Fiscal Year,Fiscal Month", "{start},{period}", None),
        ("FY,Period", "FY{short},P{period:02}", "end"),
        ("Year,Period", "{start}/{short},{period}", None),
        ("when", "{t:%b} FY{short}", "end"),
        ("month", "{start} {t:%b}", None),
        ("period", "FY{start}-{period:02}", None),
        ("Fiscal year/period", "{start}{period:03}", None),
        ("Fiscal Year,Quarter", "{start},Q{quarter}", None),
        ("Year,Qtr", "{start}-{short},{quarter}", None),
        ("quarter", "Q{quarter} FY{short}", "end"),
        ("quarter", "{start}/{short} Q{quarter}", None),
        ("Fiscal Quarter", "{start}Q{quarter}", None),
    ],
)
def test_fiscal_parts_need_their_start_and_then_keep_their_order(read, header, pattern, label, newest_first):
    times = QUARTERS if "quarter" in pattern else MONTHS
    table = lines(f"{header},sales", *list(fiscal_rows(pattern, times))[:: -1 if newest_first else 1])
    with pytest.raises(InputError, match="--fiscal-start"):
        read(table)
    dataset = read(table, fiscal_start="April", fiscal_label=label)
    assert (times_of(dataset), values_of(dataset)) == (days(times), list(range(len(times))))


@pytest.mark.parametrize("order", [["shop", "sales"], ["sales", "shop"], ["year", "shop", "sales"], ["place", "sales"]])
def test_years_that_name_both_ends_need_no_flag_however_the_series_are_laid_out(read, order):
    rows = [[shop, *row.split(",")] for shop in "ab" for row in fiscal_rows("{start}/{short},{t:%b}")]
    frame = pd.DataFrame(rows, columns=["shop", "year", "month", "sales"]).astype({"sales": int})
    frame = frame.assign(place=frame["sales"] % 12).sort_values(order).drop(columns="place")
    dataset = read(frame.to_csv(index=False))
    assert (times_of(dataset), values_of(dataset)) == (2 * days(MONTHS), 2 * list(range(36)))


def test_months_in_no_order_are_sorted_by_the_given_start(read):
    table = lines("Fiscal Year,Month,sales", *sorted(fiscal_rows("{start},{t:%b}")))
    assert values_of(read(table, fiscal_start=4)) == list(range(36))


def test_months_numbered_from_the_fiscal_start_keep_their_order_in_part_of_a_year(read):
    table = lines("Fiscal Year,Month,sales", *fiscal_rows("{start},{period}", MONTHS[:7]))
    assert times_of(read(table, fiscal_start=4)) == days(MONTHS[:7])


def test_fiscal_years_may_head_the_columns(read):
    rows = (f"{time:%b},{place},{place + 12},{place + 24}" for place, time in enumerate(MONTHS[:12]))
    dataset = read(lines("Month,2019/20,2020/21,2021/22", *rows))
    assert (times_of(dataset), values_of(dataset)) == (days(MONTHS), list(range(36)))


def test_days_of_a_water_year_are_dated_in_their_calendar_year(read):
    times = pd.date_range("2019-10-01", periods=500)
    table = lines("Water Year,Month,Day,flow", *(f"{t.year + (t.month > 9)},{t.month},{t.day},5" for t in times))
    assert times_of(read(table, fiscal_start=10)) == days(times)


def test_whole_fiscal_years_start_in_the_given_month(read):
    assert times_of(read(dated(["FY2020", "FY2021"]), fiscal_start=7)) == ["2019-07-01", "2020-07-01"]
    assert times_of(read(dated(["2019-20", "2020-21"]), fiscal_start=4)) == ["2019-04-01", "2020-04-01"]


@pytest.mark.parametrize("order", [["year", "shop", "month"], ["month", "year"], ["name", "year"], ["text", "year"]])
@pytest.mark.parametrize("newest_year_first", [False, True])
def test_calendar_years_are_not_taken_for_fiscal_ones(read, order, newest_year_first):
    frame = pd.concat(
        pd.DataFrame({"shop": shop, "year": times.year, "month": times.month, "name": times.strftime("%b"), "y": 1.5})
        for shop, times in (("a", MONTHS[3:]), ("b", MONTHS))
    ).assign(text=lambda rows: rows["month"].astype(str))
    frame = frame.sort_values(order, ascending=[key != "year" or not newest_year_first for key in order])
    assert set(times_of(read(frame[["shop", "year", "month", "y"]].to_csv(index=False)))) == set(days(MONTHS))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (dated(days(MONTHS)), {"fiscal_start": 4}, "--fiscal-start does nothing"),
        (dated(MONTHS.strftime("%Y-%m")), {"fiscal_start": 4}, "--fiscal-start does nothing"),
        (lines("sales", 1, 2, 3), {"fiscal_start": 4}, "--fiscal-start does nothing"),
        (dated(["2020Q1", "2020Q2"]), {"fiscal_label": "end"}, "--fiscal-label does nothing"),
        (lines("Year,Month,y", *fiscal_rows("{start},{t:%b}")), {"fiscal_start": 7}, "Give --fiscal-start 4"),
    ],
    ids=["days", "calendar months", "steps", "label alone", "another month"],
)
def test_a_fiscal_flag_that_does_not_fit_the_file_is_refused(save, table, options, message):
    with pytest.raises(InputError, match=message):
        seqarena.inspect(save(table), **options)


def test_a_model_reads_later_files_in_its_fiscal_years(save):
    model = seqarena.fit(INPUTS / "fiscal_year_month_names.csv", family="naive", fiscal_start=4).model
    (fiscal,) = model.predict(save(lines("Fiscal Year,Month,Revenue", "2025,Jan,5", "2025,Feb,6")))
    (plain,) = model.predict(save(lines("date,Revenue", "2026-01-01,5", "2026-02-01,6")))
    assert fiscal["time"][0] == plain["time"][0] == "2026-03-01"


def numbered(thirteenth, pattern="{},{}", header="Year,Period"):
    years = {year: [100.0 + year % 10 + 3 * period for period in range(12)] for year in (2020, 2021, 2022)}
    rows = ((year, *pair) for year, values in years.items() for pair in enumerate([*values, *thirteenth(values)], 1))
    return lines(f"{header},sales", *(f"{pattern.format(year, period)},{value}" for year, period, value in rows))


@pytest.mark.parametrize(
    ("header", "pattern"), [("Year,Period", "{},{}"), ("period", "{}-P{:02}"), ("period", "{1:03}.{0}")]
)
def test_thirteen_periods_are_consecutive_steps(read, header, pattern):
    dataset = read(numbered(lambda values: [values[-1] + 3], pattern, header))
    assert (ids_of(dataset), times_of(dataset)) == (["sales"], list(range(2020 * 13, 2023 * 13)))


def test_a_model_numbers_a_later_file_of_few_periods_alike(save):
    model = seqarena.fit(INPUTS / "thirteen_periods.csv", family="naive").model
    (prediction,) = model.predict(save(lines("Year,Period,Sales", "2024,1,500", "2024,2,510")))
    assert prediction["time"][0] == 2024 * 13 + 2


@pytest.mark.parametrize(
    "extra",
    [lambda values: [sum(values)], lambda values: [np.mean(values)], lambda _: [2.5], lambda _: [120, 130]],
    ids=["total", "mean", "closing entry", "two more"],
)
def test_periods_after_the_twelfth_that_are_unlike_the_rest_need_the_flag(read, extra):
    with pytest.raises(InputError, match="--date-format 12-periods"):
        read(numbered(extra))
    assert times_of(read(numbered(extra), date_format="12-periods")) == days(MONTHS.shift(9))


@pytest.mark.parametrize(
    ("header", "pattern"), [("year,period", "{},M{:02}"), ("year,month", "{},{}"), ("YYYYMM", "{}{:02}")]
)
def test_month_thirteen_is_the_annual_figure(read, header, pattern):
    dataset = read(numbered(lambda values: [sum(values)], pattern, header))
    assert times_of(dataset) == days(MONTHS.shift(9))
    assert "Set aside 3 rows" in warned(dataset)


def test_each_series_keeps_its_own_finest_periods(read):
    monthly = [f"a,{time.year},M{time.month:02},1" for time in MONTHS] + ["a,2020,M13,1"]
    halves = [f"b,{year},S0{half},2" for year in (2020, 2021) for half in (1, 2, 3)]
    dataset = read(lines("series_id,year,period,value", *monthly, *halves))
    assert times_of(dataset) == [*days(MONTHS), "2020-01-01", "2020-07-01", "2021-01-01", "2021-07-01"]


def test_years_and_quarters_among_the_headers_are_set_aside(read):
    dataset = read(lines("region,2020,2020 Q1,2020 JAN,2020 FEB,2020 MAR", "North,9,8,1,2,3", "South,9,8,4,5,6"))
    assert values_of(dataset) == [1, 2, 3, 4, 5, 6]


def test_months_that_give_way_to_quarters_are_refused(read):
    with pytest.raises(InputError, match="several lengths"):
        read(dated([*MONTHS[:9].strftime("%Y %b"), "2020 Q1", "2020 Q2"]))


def us_weeks(first, count, pattern="{},{}"):
    """A US week has the year and the number of its Wednesday."""
    sundays = pd.date_range(first, periods=count, freq="7D")
    middles = sundays + pd.Timedelta(days=3)
    return sundays, [f"{pattern.format(day.year, (day.dayofyear + 6) // 7)},{n}" for n, day in enumerate(middles)]


@pytest.mark.parametrize(
    ("header", "pattern", "first"),
    [
        ("year,week", "{},{}", "2013-12-29"),
        ("year,week", "{},{}", "2015-01-04"),
        ("week", "{}{:02}", "2013-12-29"),
        ("week", "{}-W{:02}", "2013-12-29"),
        ("MMWR Year,MMWR Week", "{},{}", "2017-01-01"),
    ],
)
def test_us_weeks_start_on_their_sundays(read, header, pattern, first):
    sundays, rows = us_weeks(first, 110, pattern)
    dataset = read(lines(f"{header},cases", *rows))
    assert (times_of(dataset), values_of(dataset)) == (days(sundays), list(range(110)))


def test_iso_weeks_start_on_their_mondays(read):
    mondays = pd.date_range("2014-01-06", periods=120, freq="7D")
    assert times_of(read(lines("year,week,cases", *mondays.strftime("%G,%V,5")))) == days(mondays)


def test_a_model_reads_later_weeks_as_us_weeks(save):
    model = seqarena.fit(INPUTS / "epi_weeks_53_in_2014.csv", family="naive").model
    (prediction,) = model.predict(save(lines("YEAR,WEEK,cases", "2017,1,900", "2017,2,950")))
    assert prediction["time"][0] == "2017-01-15"


def test_the_weeks_of_a_season_run_over_new_year(read):
    mondays = pd.date_range("2016-10-03", periods=104, freq="7D")
    rows = (f"{2016 + n // 52}/{17 + n // 52},{day.week},{n}" for n, day in enumerate(mondays))
    assert times_of(read(lines("season,week,cases", *rows))) == days(mondays)


def test_weeks_of_no_known_system_can_be_numbered_as_steps(read):
    weeks = [(year, week) for year in (2017, 2018) for week in range(1, 54)]
    table = lines("year,week,sales", *[f"{year},{week},{n}" for n, (year, week) in enumerate(weeks)][::-1])
    with pytest.raises(InputError, match=r"neither ISO nor US.*--date-format steps"):
        read(table)
    assert values_of(read(table, date_format="steps")) == list(range(106))


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("times", [MONTHS, QUARTERS], ids=["months", "quarters"])
@pytest.mark.parametrize("pattern", ["{t:%b}-{short}", "{short}-{t:%b}", "{t:%m}/{short}", "{end}-{t:%m}-01"])
def test_months_that_carry_their_fiscal_year_are_never_reordered(read, pattern, times, newest_first):
    table = lines("month,sales", *list(fiscal_rows(pattern, times))[:: -1 if newest_first else 1])
    with pytest.raises(InputError, match="--fiscal-start 4"):
        read(table)
    dataset = read(table, fiscal_start=4, fiscal_label="end")
    assert (times_of(dataset), values_of(dataset)) == (days(times), list(range(len(times))))


def test_a_few_months_with_a_short_fiscal_year_follow_the_given_start(read):
    assert times_of(read(dated(["Jan-18", "Feb-18"]), fiscal_start=4)) == ["2019-01-01", "2019-02-01"]


@pytest.mark.parametrize("times", [MONTHS, QUARTERS[3:11]], ids=["months", "quarters"])
@pytest.mark.parametrize("pattern", ["%b-%y", "%F", "%Y-%m"])
def test_calendar_months_may_be_shuffled_or_sorted_as_text(read, pattern, times):
    labels, random = list(times.strftime(pattern)), np.random.default_rng(0)
    orders = [random.permutation(labels) for _ in range(5)]
    for order in orders if pattern == "%b-%y" else [*orders, sorted(labels)]:
        assert times_of(read(dated(order))) == days(times)

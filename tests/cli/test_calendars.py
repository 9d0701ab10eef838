"""A forecast is dated at the times when its series can have a value."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena import InputError

INPUTS = Path(__file__).parents[1] / "inputs"


def days(weekdays, count=90):
    return pd.bdate_range("2024-01-01", periods=count, freq="C", weekmask=weekdays)


def hours(is_open, step="h", start="2024-01-01", weeks=7, zone=None):
    """`is_open` takes the weekday and the hour, as a fraction."""
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(weeks=weeks), freq=step, tz=zone, inclusive="left")
    return times[is_open(times.weekday, times.hour + times.minute / 60)]


def level(times):
    """A value that tells the weekday and the time of day."""
    return np.asarray(10.5 + 30 * times.weekday + times.hour + times.minute / 60)


def table(times, **columns):
    return pd.DataFrame({"time": times, "value": level(times), **columns})


def model_of(data, **options):
    return seqarena.fit(data, family="seasonal_naive", **options).model


def assert_continues(prediction, times):
    assert list(pd.to_datetime(prediction["time"], utc=True)) == list(pd.to_datetime(times, utc=True))
    np.testing.assert_allclose(prediction["forecast"], level(times), atol=1e-6)


def shop_hours(day, hour):
    return (day < 6) & (hour >= 9) & (hour < np.where(day == 5, 13, 18))


CALENDARS = {
    "Monday to Thursday": (days("Mon Tue Wed Thu"), 4),
    "three days a week": (days("Mon Wed Fri"), 3),
    "short Saturdays": (hours(shop_hours), 49),
    "a lunch break": (
        hours(lambda day, hour: (day < 5) & (hour >= 9.5) & (hour < 15) & (hour // 1 != 12), "30min"),
        45,
    ),
    "overnight": (hours(lambda day, hour: (hour >= 20) | (hour < 3)), 49),
    "three readings a day": (hours(lambda day, hour: hour.isin([8, 12, 19])), 21),
    "across a clock change": (hours(shop_hours, start="2024-02-26", zone="America/Chicago"), 49),
}
SLOW = ("three days a week", "overnight", "three readings a day")


@pytest.mark.parametrize(
    ("times", "week"),
    [pytest.param(*case, id=name, marks=[pytest.mark.slow] * (name in SLOW)) for name, case in CALENDARS.items()],
)
def test_a_forecast_keeps_to_the_weekdays_and_hours_of_its_series(times, week):
    past, future = times[:-week], times[-week:]
    assert_continues(model_of(table(past), horizon=week, season=week).predict(table(past))[0], future)


@pytest.mark.parametrize(
    ("name", "season", "first_time", "value"),
    [
        ("closed_on_sundays", 6, "2023-07-03", 80),
        ("opening_hours", 10, "2024-04-29T07:00:00", 10),
        ("hours_with_ms_jitter", 24, "2022-01-16T00:00:00", 22_610),
    ],
)
def test_the_calendar_gives_the_season_and_the_next_time(name, season, first_time, value):
    file = INPUTS / f"{name}.csv"
    (prediction,) = model_of(file).predict(file)
    assert (len(prediction["time"]), prediction["time"][0]) == (season, first_time)
    assert prediction["forecast"][0] == pytest.approx(value, rel=0.3)


def test_a_holiday_is_a_gap_and_a_rare_open_sunday_is_set_aside():
    times = days("Mon Tue Wed Thu Fri Sat").delete(40).union(pd.DatetimeIndex(["2024-02-04"]))
    report = seqarena.inspect(table(times))
    assert [report["series"][0][key] for key in ("season", "rows", "missing")] == [6, 89, 1]
    assert "Set aside 1 row outside the usual opening times" in " ".join(report["warnings"])


def test_a_holiday_is_a_gap_in_working_days_but_not_in_prices():
    times = days("Mon Tue Wed Thu Fri").delete([20, 82])
    past, future = table(times[:-5]), times[-5:]
    assert_continues(model_of(past).predict(past)[0], future)
    prices = past.assign(value=100 + np.random.default_rng(0).normal(size=len(past)).cumsum())
    assert seqarena.inspect(prices)["series"][0]["missing"] == 0


def test_rows_that_are_missing_by_chance_close_no_hour():
    times = pd.date_range("2024-01-01", periods=24 * 15, freq="h")
    kept = np.random.default_rng(0).random(len(times)) > 0.08
    (series,) = seqarena.inspect(table(times[kept]))["series"]
    assert (series["season"], series["missing"]) == (24, (~kept).sum())


def test_stamps_that_are_seconds_late_at_random_are_rounded_in_each_series():
    times, random = pd.date_range("2024-01-01", periods=24 * 8, freq="h"), np.random.default_rng(0)
    late = [table(times[:-24], place=place) for place in ("roof", "cellar")]
    rows = pd.concat(late, ignore_index=True)
    rows["time"] += pd.to_timedelta(random.integers(0, 20_000, len(rows)), "ms")
    rows["value"] = level(pd.DatetimeIndex(rows["time"]).floor("h"))
    predictions = model_of(rows, season=24).predict(rows)
    assert [(one["id"], one["time"][0]) for one in predictions] == [
        ("roof", "2024-01-08T00:00:00"),
        ("cellar", "2024-01-08T00:00:00"),
    ]


@pytest.fixture(scope="module")
def shop():
    times = hours(shop_hours)
    return model_of(table(times[: 5 * 49])), times[5 * 49 :]


def test_a_short_request_or_file_is_dated_by_the_calendar_of_training(shop):
    model, later = shop
    saturday = later[47:49]
    request = {"time": [time.isoformat() for time in saturday + pd.Timedelta("2ms")], "values": [1, 2]}
    for data in (request, table(later[36:49])):
        assert model.predict(data)[0]["time"][:2] == ["2024-02-12T09:00:00", "2024-02-12T10:00:00"]


def test_a_request_may_skip_open_times_and_list_closed_ones(shop):
    model, later = shop
    every_hour = pd.date_range("2024-02-05", "2024-02-18 23:00", freq="h").drop(later[60])
    values = np.where(every_hour.isin(later), level(every_hour), None).tolist()
    (prediction,) = model.predict({"time": [time.isoformat() for time in every_hour], "values": values})
    assert_continues(prediction, later[49:] + pd.Timedelta(weeks=1))


def test_a_request_with_other_opening_hours_is_refused(shop):
    with pytest.raises(InputError, match=r"include 2024-02-05T00:00:00.*Mon-Fri 09:00-17:00; Sat 09:00-12:00"):
        shop[0].predict(table(pd.date_range("2024-02-05", periods=48, freq="h")))


def test_evaluate_and_a_test_file_keep_the_calendar(shop, tmp_path):
    model, later = shop
    assert model.evaluate(table(later[9:27]))["mae"] == pytest.approx(0)
    table(later[9:27]).to_csv(tmp_path / "test.csv", index=False)
    fitted = seqarena.fit(table(hours(shop_hours, weeks=5)), family="seasonal_naive", test=tmp_path / "test.csv")
    assert fitted.test["mae"] == pytest.approx(0)


def test_each_series_of_a_file_is_dated_by_its_own_calendar():
    own = {"a": days("Mon Tue Wed Thu Fri Sat Sun"), "shut": days("Mon Tue Wed Thu Fri Sat", 78)}
    own |= {"b": own["a"], "weekly": days("Fri", 19)}
    rows = pd.concat([table(times[:-6], shop=name) for name, times in own.items()], ignore_index=True)
    for prediction in model_of(rows, horizon=6).predict(rows):
        assert_continues(prediction, own[prediction["id"]][-6:])


@pytest.mark.slow
def test_a_long_break_keeps_the_phase_of_the_season():
    times = pd.date_range("2019-01-01", periods=60).union(pd.date_range("2024-01-03", periods=11))
    assert_continues(model_of(table(times[:-7])).predict(table(times[:-7]))[0], times[-7:])


def test_a_mistyped_last_year_is_refused():
    with pytest.raises(InputError, match="2032-01-31 on line 31"):
        seqarena.inspect(table(pd.date_range("2023-01-01", periods=30).union(pd.DatetimeIndex(["2032-01-31"]))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frequency": "MS"}, "'MS' contradicts the file: its times are 1 day apart, not 1 month"),
        ({"frequency": "h", "fill": "zero"}, "'h' contradicts the file"),
        ({"frequency": "B"}, "'B' contradicts the file"),
        ({"frequency": "D; Mon-Thu"}, "outside those opening times"),
        ({"frequency": "fortnightly"}, "pandas alias"),
        ({"frequency": "none", "fill": "zero"}, "--fill has nothing to do"),
        ({"frequency": "D", "date_format": "steps"}, "--frequency needs dates"),
    ],
)
def test_a_frequency_that_does_not_suit_the_file_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        seqarena.inspect(table(pd.date_range("2024-01-01", periods=60)), **options)


@pytest.mark.slow
def test_a_frequency_with_fill_opens_every_step():
    (series,) = seqarena.inspect(INPUTS / "closed_on_sundays.csv", frequency="D", fill="missing")["series"]
    assert (series["season"], series["missing"]) == (7, 25)


def test_series_that_are_stamped_at_different_minutes_are_told_apart():
    sensors = (table(pd.date_range(f"2024-01-01 00:{at}", periods=100, freq="h"), sensor=f"s{at}") for at in (10, 25))
    found = seqarena.inspect(pd.concat(sensors))["series"]
    assert [(one["id"], one["rows"], one["season"]) for one in found] == [("s10", 100, 24), ("s25", 100, 24)]


def cut(times, is_cut, weeks):
    return times[~(is_cut & (times > times[-1] - pd.Timedelta(weeks=weeks)))]


EVERY_DAY, SHOP = pd.date_range("2023-01-02", periods=7 * 60), hours(shop_hours, weeks=16)
NO_SUNDAYS = cut(EVERY_DAY, EVERY_DAY.weekday == 6, 26)


@pytest.mark.parametrize(
    ("times", "week"),
    [
        pytest.param(NO_SUNDAYS, 6, id="Sundays"),
        pytest.param(NO_SUNDAYS.union(EVERY_DAY[[-22]]), 6, id="Sundays but one"),
        pytest.param(cut(SHOP, SHOP.hour >= 16, 6), 39, id="evenings"),
        pytest.param(cut(SHOP, (SHOP.hour >= 13) & (SHOP.weekday == 2), 6), 44, id="Wednesday afternoons"),
    ],
)
def test_a_forecast_skips_times_that_were_cut_part_way_through(times, week):
    past, future = times[:-week], times[-week:]
    assert "outside the usual opening times at the end" in " ".join(seqarena.inspect(table(past))["warnings"])
    model = model_of(table(past), horizon=week, season=week)
    for data in (table(past), {"time": [time.isoformat() for time in past], "values": level(past).tolist()}):
        assert_continues(model.predict(data)[0], future)


@pytest.mark.parametrize(
    "times",
    [
        pytest.param(EVERY_DAY.delete(slice(-45, -2)), id="an outage"),
        pytest.param(cut(EVERY_DAY, EVERY_DAY.weekday < 2, 2), id="two weeks of holidays"),
        pytest.param(SHOP.delete(slice(-200, -3)), id="an outage of hours"),
        pytest.param(cut(SHOP, SHOP.hour >= 14, 2), id="two weeks of short days"),
    ],
)
def test_an_outage_or_a_holiday_at_the_end_closes_nothing(times):
    assert seqarena.inspect(table(times), test_size=0.3)["series"][0]["rows"] == len(times)


def test_missing_rows_suggest_no_clock_change():
    times = pd.date_range("2023-01-02", periods=24 * 7 * 20, freq="h")
    times = cut(times, times.hour >= 20, 8)
    for seed in range(3):
        report = seqarena.inspect(table(times[np.random.default_rng(seed).random(len(times)) > 0.05]))
        assert "'h; Mon-Sun 00:00-19:00'" in " ".join(report["notes"])


def test_a_cut_holds_only_for_the_series_that_had_it():
    for own in ({"a": EVERY_DAY, "b": EVERY_DAY, "cut": NO_SUNDAYS}, {"ended": EVERY_DAY[:200], "cut": NO_SUNDAYS}):
        rows = pd.concat([table(times, shop=name) for name, times in own.items()], ignore_index=True)
        found = {one["id"]: (one["rows"], one["missing"]) for one in seqarena.inspect(rows)["series"]}
        assert found == {name: (360 if name == "cut" else len(times), 0) for name, times in own.items()}


def test_a_cut_of_most_rows_needs_the_frequency():
    rows = table(cut(EVERY_DAY, EVERY_DAY.weekday > 1, 8))
    with pytest.raises(InputError, match="--frequency 'D; Mon-Tue'"):
        seqarena.inspect(rows)
    assert seqarena.inspect(rows, frequency="D; Mon-Tue")["series"][0]["rows"] == 120


def test_quarterly_readings_on_scattered_days_have_a_season():
    times = pd.date_range("2015-01", periods=24, freq="QS") + pd.to_timedelta(np.arange(24) ** 2 % 27, "D")
    (series,) = seqarena.inspect(table(times))["series"]
    assert (series["season"], series["missing"]) == (4, 0)

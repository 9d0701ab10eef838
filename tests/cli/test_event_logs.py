"""Logs of events and counts with absent days: --aggregate and --fill."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena import InputError

INPUTS = Path(__file__).parents[1] / "inputs"
ORDERS, SALES = INPUTS / "order_log_dates.csv", INPUTS / "sales_days_without_rows.csv"


def events(start="2024-01-01", days=60, each_day=40):
    random, count = np.random.default_rng(0), days * each_day
    times = pd.Timestamp(start) + pd.to_timedelta(np.sort(random.integers(0, days * 86_400, count)), "s")
    return pd.DataFrame({"time": times, "amount": random.gamma(2, 10, count).round(2)})


def last_week(model, data):
    """Seasonal naive repeats the last week as the model read it."""
    return {one["id"]: pd.Series(one["forecast"], pd.to_datetime(one["time"])) for one in model.predict(data)}


def test_counts_with_many_absent_days_and_no_zero_need_fill(command):
    assert "--fill zero" in command("inspect", SALES, status=2)


def test_returns_and_amounts_need_fill_as_counts_do_but_measurements_do_not():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=100), "y": random.poisson(1, 100)}).query("y > 0")
    for values in (rows["y"].where(np.arange(len(rows)) != 9, -1), 9.99 * rows["y"]):
        with pytest.raises(InputError, match="--fill zero"):
            seqarena.inspect(rows.assign(y=values))
    for values in (random.normal(20, 2, len(rows)), random.integers(990, 1030, len(rows))):
        assert seqarena.inspect(rows.assign(y=values))["series"][0]["missing"] > 25


def test_counts_with_a_zero_or_with_few_absent_days_need_no_flag():
    rows = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=100), "units": np.arange(100) % 5})
    for data in (rows[np.arange(100) % 6 != 1], rows.assign(units=rows["units"] + 1).drop([10, 31, 52])):
        assert seqarena.inspect(data)["series"][0]["missing"] == 100 - len(data)


@pytest.mark.parametrize("fill", ["zero", "missing"])
def test_fill_runs_from_a_series_first_row_to_the_last_value_of_the_file(fill):
    rows = pd.read_csv(SALES, parse_dates=["date"])
    for series in seqarena.inspect(SALES, fill=fill)["series"]:
        own = rows[rows["sku"] == series["id"]]
        absent = (rows["date"].max() - own["date"].min()).days + 1 - len(own)
        assert (series["first"]["time"], series["last"]["time"]) == (
            f"{own['date'].min():%F}",
            f"{rows['date'].max():%F}",
        )
        assert (series["season"], series["missing"]) == (7, absent if fill == "missing" else 0)
        assert series["rows"] + series["missing"] == len(own) + absent


def test_a_model_trained_with_fill_zero_fills_later_files_and_requests():
    model = seqarena.fit(SALES, family="seasonal_naive", fill="zero").model
    times, values = ["2024-08-01", "2024-08-05", "2024-08-09"], [5, 3, 4]
    for data in (pd.DataFrame({"sku": "A", "date": times, "units": values}), {"time": times, "values": values}):
        (prediction,) = model.predict(data)
        assert prediction["time"][0] == "2024-08-10"
        assert prediction["forecast"] == pytest.approx([0, 0, 3, 0, 0, 0, 4])


def test_fill_zero_leaves_blank_values_missing_and_adds_no_zero_to_the_future():
    dates = pd.date_range("2024-01-01", periods=45).delete([5, 41])
    units = np.where((dates > "2024-02-09") | (dates == "2024-01-10"), np.nan, 2)
    (series,) = seqarena.inspect(pd.DataFrame({"date": dates, "units": units}), fill="zero")["series"]
    assert (series["missing"], series["last"]) == (1, {"time": "2024-02-09", "value": 2})


@pytest.mark.parametrize(
    "log", [ORDERS, events(), events(each_day=2), events(days=1, each_day=9_000), events()[["time"]]]
)
def test_a_log_of_events_needs_aggregate(log):
    with pytest.raises(InputError, match="--aggregate"):
        seqarena.inspect(log)


@pytest.mark.slow
def test_uneven_rows_can_be_taken_as_steps():
    (series,) = seqarena.inspect(events(each_day=2), frequency="none")["series"]
    assert (series["rows"], series["missing"]) == (120, 0)


@pytest.mark.parametrize(
    "aggregate", ["sum", "count", *(pytest.param(how, marks=pytest.mark.slow) for how in ("mean", "last"))]
)
def test_a_log_becomes_daily_series_and_the_model_reads_a_later_log_alike(aggregate):
    log, later = events(), events("2024-03-01", days=14)
    columns = ["time"] if aggregate == "count" else ["time", "amount"]
    model = seqarena.fit(log[columns], family="seasonal_naive", frequency="D", aggregate=aggregate).model
    (week,) = last_week(model, later[columns]).values()
    assert week.index[0] == pd.Timestamp("2024-03-15")
    np.testing.assert_allclose(week, later.resample("D", on="time")["amount"].agg(aggregate)[-7:])


def test_a_log_with_ids_has_zeros_on_the_days_without_an_event():
    model = seqarena.fit(ORDERS, family="seasonal_naive", id="product", frequency="D", aggregate="sum").model
    totals = pd.read_csv(ORDERS, parse_dates=["date"]).pivot_table("amount", "date", "product", "sum")
    for product, week in last_week(model, ORDERS).items():
        np.testing.assert_allclose(week, totals.asfreq("D")[product].fillna(0)[-7:], atol=1e-6)


def test_periods_that_the_log_covers_in_part_are_left_out():
    log = events("2024-01-04", days=7 * 20, each_day=10)  # from a Thursday to a Wednesday
    (series,) = seqarena.inspect(log, frequency="W", aggregate="count")["series"]
    weeks = log.resample("W", on="time").size()
    assert (series["first"], series["last"]) == (
        {"time": "2024-01-14", "value": weeks.iloc[1]},
        {"time": "2024-05-19", "value": weeks.iloc[-2]},
    )


@pytest.mark.slow
def test_a_period_that_two_files_share_is_not_taken_for_zero(tmp_path):
    log = events(days=7 * 30, each_day=10)
    is_later = log["time"] >= "2024-06-20"  # a Thursday
    log[is_later].to_csv(tmp_path / "later.csv", index=False)
    options = {"family": "naive", "frequency": "W", "aggregate": "count", "horizon": 6}
    tested = seqarena.fit(log[~is_later], test=tmp_path / "later.csv", **options).test
    evaluated = seqarena.fit(log[~is_later], **options).model.evaluate(log[is_later])
    weeks = log.resample("W", on="time").size()
    assert tested["mae"] == evaluated["mae"] == pytest.approx((weeks["2024-06-30":] - weeks["2024-06-16"]).abs().mean())


@pytest.mark.slow
def test_an_event_counts_on_its_local_day():
    log = events(days=30)
    local = log.assign(time=log["time"].dt.strftime("%FT%T+09:00"))
    (series,) = seqarena.inspect(local, frequency="D", aggregate="count")["series"]
    assert series["last"] == {"time": "2024-01-30", "value": (log["time"] >= "2024-01-30").sum()}


@pytest.mark.slow
def test_covariates_are_aggregated_with_the_target():
    log = events(days=40).assign(price=lambda rows: 3 + rows["time"].dt.day % 4, weather="fair", region="north")
    planned = pd.DataFrame({"time": pd.date_range("2024-02-10", periods=7), "price": 5})
    roles = {"known_covariates": "price", "past_covariates": "weather", "static_covariates": "region"}
    rows = pd.concat([log, planned], ignore_index=True)
    model = seqarena.fit(rows, family="seasonal_naive", frequency="D", aggregate="sum", **roles).model
    assert model.predict(rows)[0]["time"][0] == "2024-02-10"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (events(), {"aggregate": "sum"}, "needs the length of a step"),
        (events(each_day=3), {"frequency": "D"}, "contradicts the file.*--aggregate"),
        (ORDERS, {"frequency": "h", "aggregate": "sum"}, "finer than the file's times"),
        (INPUTS / "day_first_monthly.csv", {"frequency": "MS", "aggregate": "count"}, "only ones"),
        (events()[["amount"]], {"fill": "zero"}, "--fill needs the rows' times"),
    ],
)
def test_flags_that_cannot_do_their_work_are_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        seqarena.inspect(data, **options)

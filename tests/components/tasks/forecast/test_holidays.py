"""--holidays."""

import numpy as np
import pandas as pd
import pytest

import seqarena
from seqarena.components.tasks.forecast.data.series import series_of
from tests.components.tasks.forecast.promotions import fit


def table(frequency="D", periods=800, start="2021-01-01"):
    dates = pd.date_range(start, periods=periods, freq=frequency)
    return pd.DataFrame({"item": "a", "date": dates, "units": 100 + np.random.default_rng(0).normal(size=periods)})


def counts(model):
    """Each computed covariate of a model's own series, by time."""
    covariates = model._bundle.task.spec.covariates
    (series,) = series_of(model._trained.history(), covariates).values()
    return pd.DataFrame(series.covariates.known, series.time, [one.name for one in covariates])


def request(rows):
    return {"values": rows["units"].tolist(), "time": rows["date"].dt.strftime("%Y-%m-%d").tolist()}


@pytest.fixture(scope="module")
def closed():
    """A shop that sells half as much on public holidays, up to the end of June, and its model."""
    from holidays import country_holidays

    rows = table(periods=1277)
    rows.loc[rows["date"].isin(pd.to_datetime([*country_holidays("US", years=range(2021, 2025))])), "units"] -= 50
    return rows, fit(rows, "linear", holidays="us").model


def test_a_forecast_drops_on_a_holiday_that_neither_the_file_nor_the_request_gives(closed):
    rows, model = closed
    for (prediction,) in (model.predict(rows), model.predict(request(rows)), model.predict(request(rows.drop(1270)))):
        forecast = dict(zip(prediction["time"], prediction["forecast"], strict=True))
        assert forecast.pop("2024-07-04") < 75
        assert min(forecast.values()) > 90
        assert "warnings" not in prediction


def test_a_request_without_dates_is_warned_and_one_that_gives_the_holidays_is_refused(closed):
    rows, model = closed
    (prediction,) = model.predict({"values": rows["units"].tolist()})
    assert "public holidays" in prediction["warnings"][0]
    with pytest.raises(seqarena.InputError, match="'holidays' is computed from the times"):
        model.predict({"values": [1, 2], "covariates": {"holidays": [0] * 9}})


def test_train_from_a_model_keeps_its_holidays(closed):
    bundle = closed[1]._bundle
    assert bundle.task.inherited_options(bundle.manifest.roles)["holidays"] == "US"


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (table(), {}, {"2021-03-31": [0], "2021-11-25": [1]}),
        (table(), {"holidays": "us-ca"}, {"2021-03-31": [1]}),
        (table("h"), {}, {"2021-01-17 23:00": [0], "2021-01-18 00:00": [1], "2021-01-18 23:00": [1]}),
        # With a zone the times are kept in UTC, which is five hours ahead.
        (table("h"), {"timezone": "America/New_York"}, {"2021-01-18 04:00": [0], "2021-01-19 04:00": [1]}),
        (table("W-MON", 120), {}, {"2021-11-01": [0, 0], "2021-11-22": [1, 0], "2021-11-29": [0, 1]}),
        (table("MS", 60), {}, {"2021-08-01": [0], "2021-11-01": [2]}),
        (table("ME", 60), {}, {"2021-08-31": [0], "2021-11-30": [2]}),
        (table("QE", 60), {}, {"2024-03-31": [3]}),
    ],
)
def test_a_step_counts_the_holidays_that_it_covers(rows, options, expected):
    found = counts(fit(rows, **{"holidays": "US", **options}).model)
    assert {time: found.loc[pd.Timestamp(time)].tolist() for time in expected} == expected


def test_a_column_called_holidays_keeps_its_name_and_its_values():
    found = counts(fit(table().assign(Holidays=np.arange(800) % 2), known_covariates="Holidays", holidays="US").model)
    assert found.loc["2021-01-01":"2021-01-02"].to_dict("list") == {"Holidays": [0, 1], "public_holidays": [1, 0]}


@pytest.mark.parametrize(
    ("rows", "country", "message"),
    [
        (table(), "Atlantis", "does not know the country 'Atlantis'"),
        (table(), "", "does not know the country ''"),
        (table(), "US-XX", "does not know 'XX' as a part of US"),
        (table(), False, "Norway"),
        (table().assign(date=range(800)), "US", "needs dates"),
        (table("YS", 60), "US", "steps shorter than a year"),
    ],
)
def test_holidays_that_cannot_be_computed_are_refused(rows, country, message):
    with pytest.raises(seqarena.InputError, match=message):
        fit(rows, holidays=country)

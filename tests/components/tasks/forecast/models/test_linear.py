import numpy as np

from seqarena.components.tasks.forecast.data.series import Covariates, Series
from seqarena.components.tasks.forecast.data.spec import MEDIAN, Covariate, ForecastSpec
from seqarena.components.tasks.forecast.models.local.lagged import Linear
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import noise, seasonal

STEPS, HORIZON = 24 * 160, 24


def forecast(values, load=None):
    covariates = () if load is None else (Covariate(name="load", kind="known"),)
    spec = ForecastSpec(
        horizon=HORIZON,
        season=24,
        frequency=None,
        typical_length=STEPS,
        transform="none",
        series={},
        covariates=covariates,
    )
    given = None if load is None else Covariates(np.empty((len(values), 0)), load[:, None], np.empty(0))
    model = Linear(Forecast(spec), Linear.Config())
    return model.predict([Series("y", np.arange(len(values)), values, given)])[0][:, MEDIAN], model


def test_it_finds_the_effect_of_a_known_covariate_beside_the_season():
    load = noise(STEPS + HORIZON, 5)
    price = seasonal(STEPS + HORIZON, 24, sigma=0.1) + 2 * load
    informed, blind = (np.abs(forecast(price[:STEPS], given)[0] - price[STEPS:]).mean() for given in (load, None))
    assert informed < 0.4
    assert blind > 1


def test_a_blank_in_a_column_of_events_means_that_there_is_none():
    event = np.where(noise(STEPS + HORIZON, 5) > 1, 1.0, np.nan)
    sales = seasonal(STEPS + HORIZON, 24, sigma=0.1) + 6 * np.nan_to_num(event)
    assert np.abs(forecast(sales[:STEPS], event)[0] - sales[STEPS:]).mean() < 0.4


def test_a_short_history_gets_the_naive_forecast_and_a_note():
    values = seasonal(72, 24)
    median, model = forecast(values)
    np.testing.assert_array_equal(median, values[-24:])
    assert "1 of 1 forecasts are naive" in model.notes[0]

"""The models that are fitted on each history: theta, ets, mstl and arima."""

import numpy as np
import pytest
from statsforecast.models import AutoETS, Theta
from statsforecast.utils import AirPassengers
from statsmodels.tsa.arima.model import ARIMA

from seqarena.components.base.errors import SkippedError
from seqarena.components.core import catalog
from seqarena.components.tasks.forecast.data.series import Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.local.adjustment import BoxCox
from seqarena.components.tasks.forecast.models.local.linear import averaged
from seqarena.components.tasks.forecast.models.local.statistical import ArimaOrder, Smoothing
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.toys import noise, seasonal, walk

OURS = ["ets", "mstl", "arima"]


def model(name, horizon=6, season=12, long_seasons=()):
    usual = {"frequency": None, "typical_length": 99, "transform": "none", "series": {}}
    learner = catalog.learner(
        Forecast(ForecastSpec(horizon=horizon, season=season, long_seasons=long_seasons, **usual)), name
    )
    return learner.fit(None, None, learner.Config.parse(learner.defaults()), FitContext("mase"))


def forecast(fitted, values):
    return fitted.predict([Series(None, np.arange(len(values)), np.array(values, dtype=float))])[0]


def test_airline_model_agrees_with_statsmodels():
    logs = np.log(AirPassengers)
    theirs = ARIMA(logs, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit().get_forecast(30)
    ours = averaged(logs, [ArimaOrder(ar=False, diff=True, season=12)], 30)
    np.testing.assert_allclose(ours[:, 4], theirs.predicted_mean, atol=0.003)
    np.testing.assert_allclose(ours[:, [0, 8]], theirs.conf_int(alpha=0.2), atol=0.006)


def test_smoothing_polynomials_are_those_of_the_state_equations():
    free = np.array([0.3, -0.2, 0.1, 0.4])
    alpha, beta, phi, gamma = (1 + np.tanh(free)) / 2
    beta, phi, gamma = alpha * beta, 0.8 + 0.18 * phi, (1 - alpha) * gamma
    errors, level, trend, cycle, values = noise(30), 5.0, 1.0, [1.0, -2.0, 0.5, 0.5], []
    for error in errors:
        values.append(level + phi * trend + cycle[0] + error)
        level, trend = level + phi * trend + alpha * error, phi * trend + beta * error
        cycle = [*cycle[1:], cycle[0] + gamma * error]
    ar, ma = Smoothing("damped", 4).polynomials(free)
    np.testing.assert_allclose(np.convolve(values, ar, "valid"), np.convolve(errors, ma, "valid"), atol=1e-10)


def test_logs_are_taken_where_the_changes_grow_with_the_level():
    assert BoxCox.fit(np.exp(0.02 * np.arange(200) + 0.05 * noise(200)), 1).power == 0
    assert BoxCox.fit(5 + np.arange(200) + noise(200), 1).power == 1
    assert BoxCox.fit(AirPassengers - 200, 12).power == 1


@pytest.mark.parametrize(("name", "bar"), [("arima", 14.2), ("ets", 19.0), ("mstl", 19.0)])
def test_airline_one_step_ahead(name, bar):
    """The airline model on logs has an RMSE of 13.7, and AutoETS of 19.8."""
    fitted = model(name, horizon=1)
    errors = [forecast(fitted, AirPassengers[:end])[0, 4] - AirPassengers[end] for end in range(96, 144)]
    assert np.sqrt(np.mean(np.square(errors))) < bar


@pytest.mark.parametrize("name", OURS)
def test_weekend_is_foreseen_only_with_the_long_season(name):
    values = seasonal(840, 24) - 4 * (np.arange(840) // 24 % 7 >= 5)
    with_week, without = (
        np.abs(forecast(model(name, 48, 24, longer), values[:-48])[:, 4] - values[-48:]).mean()
        for longer in [(168,), ()]
    )
    assert with_week < 0.6 < 2 < without


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize("values", [np.arange(66.0) % 12, np.arange(66.0) - 9, 1.05 ** np.arange(66)])
def test_series_without_noise_is_continued(name, values):
    np.testing.assert_allclose(forecast(model(name), values[:60])[:, 4], values[60:], rtol=0.01, atol=0.01)


@pytest.mark.parametrize("name", ["ets", "arima"])
def test_bands_of_a_walk_have_about_their_coverage(name):
    fitted, walks = model(name, season=1), [walk(106, seed) for seed in range(60)]
    bands = np.array([forecast(fitted, values[:100]) for values in walks])
    actual = np.array(walks)[:, 100:]
    assert 0.7 < np.mean((bands[..., 0] < actual) & (actual < bands[..., 8])) < 0.9


@pytest.mark.parametrize("name", OURS)
@pytest.mark.parametrize(("season", "longer"), [(2, ()), (12, (24,)), (52, ())])
def test_awkward_histories_give_finite_ordered_quantiles(name, season, longer):
    fitted = model(name, 30, season, longer)
    gappy = np.where(np.arange(120) % 5 == 4, np.nan, seasonal(120))
    for values in (walk(8), walk(27), gappy, [0] * 59 + [9], [1e-99, 1e99] * 30, np.exp(3 * noise(60)), [1, 2] * 60):
        answer = forecast(fitted, values)
        assert np.isfinite(answer).all()
        assert (np.diff(answer) >= 0).all()


def test_mstl_needs_a_season():
    with pytest.raises(SkippedError, match="no season"):
        model("mstl", season=1)


@pytest.mark.parametrize(("name", "method"), [("ets", AutoETS), ("theta", Theta)])
def test_a_model_stored_without_settings_has_the_plain_method_of_statsforecast(name, method, tmp_path):
    learner, history = catalog.learner(Forecast(model(name).spec), name), AirPassengers[:48]
    plain = forecast(learner.load(tmp_path, learner.Config.parse({})), history)
    expected = method(season_length=12).forecast(history / history.mean(), 6)["mean"] * history.mean()
    np.testing.assert_allclose(plain[:, 4], expected, rtol=1e-5)
    assert not np.allclose(plain, forecast(model(name), history))

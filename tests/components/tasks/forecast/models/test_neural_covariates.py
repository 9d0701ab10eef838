"""How the networks use covariates."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from seqarena.components.core.bundle import Bundle
from seqarena.components.fitting import fit
from seqarena.components.tasks.forecast.data.series import series_of
from seqarena.components.tasks.forecast.data.spec import MEDIAN, Covariate, ForecastSpec
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.toys import noise, seasonal, walk

LENGTH, TRAINING, HORIZON = 260, 200, 4
QUICK = {"width": 16, "layers": 1, "epochs": 4, "batch_size": 64, "learning_rate": 0.01, "window": 28, "patch": 7}
PROMOTION = Covariate(name="x", kind="known", centre=0.2, scale=0.4)
EVERY_KIND = (
    PROMOTION,
    Covariate(name="event", kind="known", categories=("fair", "none")),
    Covariate(name="visits", kind="past"),
    Covariate(name="weather", kind="past", categories=("rain", "sun")),
    Covariate(name="area", kind="static"),
    Covariate(name="town", kind="static", categories=("a", "b")),
)


def table(*series):
    """Each series is (values, {covariate: column})."""
    return pd.concat(
        pd.DataFrame({"id": f"s{n}", "time": np.arange(LENGTH), "value": values}).assign(
            **{f"covariate:{name}": column for name, column in columns.items()}
        )
        for n, (values, columns) in enumerate(series)
    )


def trained(frame, covariates, transform="none", family="dense", **settings):
    spec = ForecastSpec(
        horizon=HORIZON,
        season=7,
        frequency=None,
        typical_length=TRAINING,
        transform=transform,
        series={},
        covariates=covariates,
    )
    train = frame[frame["time"] < TRAINING]
    return fit(Forecast(spec), family, QUICK | settings, train, None, FitContext("mase")).bundle


def error(frame, covariates, *args, **settings):
    model = trained(frame, covariates, *args, **settings).model
    cases = [(one, at) for one in series_of(frame, covariates).values() for at in range(TRAINING, LENGTH, HORIZON)]
    forecasts = np.array(model.predict([one[:at] for one, at in cases]))[..., MEDIAN]
    return np.abs(forecasts - [one.values[at : at + HORIZON] for one, at in cases]).mean()


def flags(seed, share=0.2):
    return 1.0 * (np.random.default_rng(100 + seed).random(LENGTH) < share)


@pytest.mark.parametrize(
    ("transform", "family", "usual"),
    [
        ("none", "dense", lambda n: 0.3 * noise(LENGTH, n)),
        ("diff", "gru", lambda n: 0.3 * walk(LENGTH, n)),
        ("log_seasonal_diff", "cnn", lambda n: seasonal(LENGTH, 7, n)),
        ("diff_seasonal_diff", "dense", lambda n: seasonal(LENGTH, 7, n, slope=0.2)),
    ],
)
def test_known_promotion_lowers_the_error_even_if_series_react_in_opposite_ways(transform, family, usual):
    frame = table(*((usual(n) + lift * flags(n), {"x": flags(n)}) for n, lift in enumerate((6, -5, 8))))
    assert error(frame, (PROMOTION,), transform, family) < 0.5 * error(frame, (), transform, family)


def test_known_word_lowers_the_error_however_many_categories_it_has():
    for count in (3, 20):
        words = tuple(f"w{n}" for n in range(count))
        codes = [np.random.default_rng(n).integers(count, size=LENGTH) for n in range(4)]
        frame = table(*((0.3 * noise(LENGTH, n) + 5 * (c % 2), {"x": np.array(words)[c]}) for n, c in enumerate(codes)))
        assert error(frame, (Covariate(name="x", kind="known", categories=words),), epochs=10) < 1


def test_unrelated_known_covariate_does_little_harm():
    frame = table(*((seasonal(LENGTH, 7, n), {"x": flags(n)}) for n in range(4)))
    assert error(frame, (PROMOTION,), "seasonal_diff") < 1.1 * error(frame, (), "seasonal_diff")


def test_past_covariate_that_leads_the_series_lowers_the_error():
    frame = table(*((np.roll(noise(LENGTH, n), HORIZON), {"x": noise(LENGTH, n)}) for n in range(6)))
    settings = {"window": 7, "epochs": 8}
    assert error(frame, (Covariate(name="x", kind="past"),), **settings) < 0.6 * error(frame, (), **settings)


@pytest.fixture(scope="module", params=[{}, {"family": "lstm", "stateful": True, "memory": 3}], ids=["plain", "state"])
def everything(request):
    def columns(n):
        return {
            "x": flags(n),
            "event": np.where(flags(n + 5), "fair", "none"),
            "visits": noise(LENGTH, n),
            "weather": np.where(flags(n + 9), "rain", "sun"),
            "area": float(n),
            "town": "ab"[n],
        }

    frame = table(*((seasonal(LENGTH, 7, n) + 4 * flags(n), columns(n)) for n in range(2)))
    return frame, trained(frame, EVERY_KIND, "seasonal_diff", epochs=1, **request.param)


def answer(bundle, frame):
    return bundle.model.predict([series_of(frame, EVERY_KIND)["s0"][:TRAINING]])[0]


@pytest.mark.parametrize(
    ("name", "value", "start", "matters"),
    [
        ("visits", 3.0, TRAINING, False),
        ("weather", "rain", TRAINING, False),
        ("x", 1.0, TRAINING + HORIZON, False),
        ("visits", 3.0, TRAINING - 3, True),
        ("weather", "rain", TRAINING - 3, True),
        ("x", 1.0, TRAINING, True),
        ("event", "fair", TRAINING, True),
        ("area", 1.0, 0, True),
        ("town", "b", 0, True),
    ],
)
def test_covariate_matters_only_where_it_could_be_known(everything, name, value, start, matters):
    frame, bundle = everything
    changed = frame.copy()
    changed.loc[(frame["time"] >= start).to_numpy(), f"covariate:{name}"] = value
    assert (answer(bundle, changed) != answer(bundle, frame)).any() == matters


@pytest.mark.parametrize("odd", [np.nan, 1e99])
def test_missing_huge_and_unseen_covariates_give_finite_forecasts(everything, odd):
    frame, bundle = everything
    changes = {f"covariate:{c.name}": "new" if c.categories else odd for c in EVERY_KIND}
    assert np.isfinite(answer(bundle, frame.assign(**changes))).all()
    series = series_of(frame, EVERY_KIND)["s0"][:12]
    no_future = replace(series, covariates=replace(series.covariates, known=series.covariates.known[:12]))
    assert np.isfinite(bundle.model.predict([no_future, series[:1]])).all()


def test_neighbours_and_reloading_change_nothing(everything, tmp_path):
    frame, bundle = everything
    first, second = series_of(frame, EVERY_KIND).values()
    together = bundle.model.predict([second[:20], first[:TRAINING]])
    np.testing.assert_allclose(together[1], answer(bundle, frame), rtol=1e-5)
    bundle.save(tmp_path / "bundle")
    np.testing.assert_array_equal(answer(Bundle.load(tmp_path / "bundle"), frame), answer(bundle, frame))

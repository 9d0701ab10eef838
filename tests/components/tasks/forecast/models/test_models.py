"""What every forecaster must do, neural or not."""

import numpy as np
import pytest
import torch

from seqarena.components.base.errors import SkippedError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.fitting import fit
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS
from seqarena.components.tasks.forecast.features.panel import latest
from seqarena.components.tasks.forecast.features.windows import WindowEncoder, encode
from seqarena.components.tasks.forecast.models.neural.sampling import TrainingWindows
from seqarena.components.tasks.forecast.models.neural.settings import WindowConfig
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext
from tests.components.tasks.forecast.toys import fitted, prepare, prices, quantiles, seasonal, walk

TINY = {"width": 16, "epochs": 10, "batch_size": 32, "learning_rate": 0.01}
HISTORY = seasonal(80, seed=9, slope=0.3)


@pytest.fixture(scope="module")
def toy():
    series = {f"s{n}": seasonal(110, seed=n, slope=0.3) for n in range(3)}
    series["s0"][30] = np.nan
    return prepare({**series, "flat": [5.0] * 110, "stub": [1, 2, 3]}, "MS", horizon=6)


@pytest.fixture(scope="module", params=[*Forecast.naive, *Forecast.baselines, *catalog.FAMILIES])
def result(request, toy):
    return fitted(toy, request.param, **(TINY if request.param in catalog.FAMILIES else {}))


def forecast(bundle, values, **extra):
    return quantiles(bundle.predict([{"values": list(values), **extra}])[0])


def test_all_but_the_naive_baselines_learn_trend_and_season(result):
    # Theta goes on at half the trend, by design. The methods for intermittent demand forecast one level.
    others = {"naive": (1, 2), "seasonal_naive": (0.9, 1.1), "theta": (0, 0.7), "tsb": (1, 2), "imapa": (1, 2)}
    others["linear"] = (0, 0.8)  # on so short a series, its penalties hold it near no change
    low, high = others.get(result.bundle.manifest.family, (0, 0.5))
    assert low < result.scorecard.metrics["mase"] < high


def test_neighbours_change_nothing(result):
    batch = [{"values": [1e9, None]}, {"values": list(HISTORY)}, {"values": list(walk(20)), "id": "flat"}]
    np.testing.assert_allclose(quantiles(result.bundle.predict(batch)[1]), forecast(result.bundle, HISTORY), rtol=1e-5)


def test_moved_bundle_agrees(result, tmp_path):
    result.bundle.save(tmp_path / "here")
    reloaded = Bundle.load((tmp_path / "here").rename(tmp_path / "there"))
    np.testing.assert_array_equal(forecast(reloaded, HISTORY), forecast(result.bundle, HISTORY))


def test_request_at_a_hundred_times_the_scale_gets_a_hundred_times_the_forecast(result):
    np.testing.assert_allclose(
        forecast(result.bundle, 100 * HISTORY), 100 * forecast(result.bundle, HISTORY), rtol=0.01
    )


@pytest.mark.parametrize("constant", [0.1, 0.0, -3.0])
def test_constant_is_forecast_exactly(result, constant):
    for name in ("s0", "flat"):
        assert (forecast(result.bundle, [constant] * 40, id=name) == constant).all()


def test_awkward_histories_give_finite_ordered_quantiles(result):
    for values in (
        [3],
        HISTORY[:5],
        HISTORY[:14],
        [*HISTORY[:30], None],
        [None] * 30 + [*HISTORY[:9]],
        [*HISTORY[:20]] + [None] * 400,
        [value if step % 3 == 0 else None for step, value in enumerate(HISTORY)],
        [0] * 25 + [9, 0, 0],
        HISTORY[:20] - 25,
        [1e-99, 1e99] * 10,
    ):
        answer = forecast(result.bundle, values)
        assert np.isfinite(answer).all()
        assert (np.diff(answer) >= 0).all()


@pytest.mark.parametrize(("family", "settings"), [("theta", {}), ("dense", TINY)])
def test_short_history_falls_back_to_naive_and_is_counted(family, settings):
    bundle = fitted(prepare(seasonal(100), "MS", horizon=6), family, **settings).bundle
    assert not bundle.model.notes
    assert bundle.predict([{"values": [1, 2, 4]}])[0]["forecast"] == [4] * 6
    assert bundle.model.notes[0].startswith("1 of 9 forecasts")


@pytest.mark.parametrize("family", [name for name in Forecast.baselines if name not in ("tsb", "imapa")])
def test_long_season_is_used(family):
    prepared = prepare(seasonal(400, 52), horizon=26, season=52)
    assert fitted(prepared, family).scorecard.metrics["mase"] < 1.2


@pytest.mark.parametrize(
    ("transform", "make"),
    [
        ("diff", lambda t: 3.0 + 0 * t),
        ("seasonal_diff", lambda t: t % 4.0),
        ("log_seasonal_diff", lambda t: 1.0 + t % 4),
        ("diff_seasonal_diff", lambda t: 2.0 * t + t % 4),
        ("log_diff_seasonal_diff", lambda t: 1.1**t * (1 + t % 4)),
    ],
)
def test_series_that_its_transform_turns_to_zeros_is_continued_exactly(transform, make):
    values = make(np.arange(31))
    windows = encode(values[None, :21], np.array([TRANSFORMS[transform]]), season=4, horizon=10)
    np.testing.assert_allclose(windows.quantiles(torch.zeros(1, 10, 9))[0][:, 4], values[21:], atol=1e-9)


def test_training_sees_the_same_windows_as_prediction_and_never_a_neighbouring_series(toy):
    encoder = WindowEncoder(toy.task.spec, window=24, span=24)
    series = [toy.task.parse({"values": list(seasonal(40, seed=n))}) for n in range(2)]
    training = TrainingWindows(encoder, series, WindowConfig(windows_per_epoch=1000))
    batch = training.collate(np.arange(len(training)))
    instances = [s[:origin] for s in series for origin in range(40 - len(training) // 2, 40)]
    asked = encoder.encode(latest(toy.task.spec, instances, encoder.reach))
    np.testing.assert_array_equal(batch["window"], asked.inputs["window"])
    assert (batch["weight"][len(training) // 2 - 1] > 0).tolist() == [True] + [False] * 5


def test_returns_are_answered_in_prices_with_bands_that_grow_like_a_walks():
    prepared = prepare({f"s{n}": prices(600, n) for n in range(4)}, "B", horizon=16)
    assert prepared.task.spec.transform == "log_return"
    history = prices(100, 9)
    answer = forecast(fitted(prepared, "dense", width=8, epochs=1).bundle, history)
    assert answer[0, 4] == pytest.approx(history[-1], rel=0.01)
    width = answer[:, -1] - answer[:, 0]
    assert 3 < width[-1] / width[0] < 5


@pytest.mark.parametrize("length", [9, 30, 200])
def test_every_window_and_patch_in_the_space_fits_the_data(length):
    prepared = prepare(seasonal(length), "MS", horizon=2)
    space = catalog.learner(prepared.task, "gru").space()
    assert max(space["patch"]) <= min(space["window"]) <= max(space["window"]) <= len(prepared.train) // 2
    for window in space["window"]:
        assert fitted(prepared, "gru", window=window, width=4, epochs=1).scorecard.metrics["mase"] > 0


def test_neural_family_is_skipped_when_no_window_can_be_made():
    with pytest.raises(SkippedError, match="long enough"):
        fitted(prepare([1, 5, 2, 6, 3], horizon=1), "dense")


def test_seed_decides_a_refit_without_validation(toy):
    settings = TINY | {"epochs": 1}
    first, same, other = (
        forecast(fit(toy.task, "lstm", settings, toy.train, None, FitContext("mase", seed)).bundle, HISTORY)
        for seed in (0, 0, 1)
    )
    assert (first == same).all()
    assert (first != other).any()

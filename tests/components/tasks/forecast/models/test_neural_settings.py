"""What the data decides about a network's transform, window and training windows."""

import numpy as np
import pytest

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.tasks.forecast.data.series import Series
from seqarena.components.tasks.forecast.data.spec import TRANSFORMS
from seqarena.components.tasks.forecast.features.windows import WindowEncoder
from seqarena.components.tasks.forecast.models.neural.sampling import TrainingWindows
from seqarena.components.tasks.forecast.models.neural.settings import WindowConfig
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import fitted, noise, prepare, prices, seasonal, walk

MIXED = {"growing": np.exp(seasonal(120, slope=0.2) / 10), "level": seasonal(120) - 20, "walk": walk(120)}


def test_mixed_seasonal_series_share_one_transform_and_keep_their_own_logs():
    prepared = prepare(MIXED, "MS")
    assert "auto" in catalog.learner(prepared.task, "dense").space()["transform"]
    encoder = fitted(prepared, "dense", width=4, epochs=1).bundle.model.encoder
    steps = encoder.transforms(np.array([prepared.task.spec.transform_of(key) for key in MIXED]))
    assert [tuple(row) for row in steps] == [TRANSFORMS["log_seasonal_diff"], *[TRANSFORMS["seasonal_diff"]] * 2]


@pytest.mark.parametrize(
    ("series", "frequency", "options"),
    [
        (MIXED, "MS", {"transform": "diff"}),
        ({"a": prices(300), "b": prices(300, 1), "spread": noise(300)}, "B", {}),
        ({"a": prices(300), "b": prices(300, 1), "spread": noise(300)}, "D", {}),
    ],
)
def test_users_transform_and_the_returns_of_prices_are_never_overridden(series, frequency, options):
    learner = catalog.learner(prepare(series, frequency, **options).task, "dense")
    assert learner.defaults()["transform"] == "auto"
    assert "transform" not in learner.space()


def test_seasonal_transform_without_a_season_is_refused():
    with pytest.raises(InputError, match="needs a season"):
        fitted(prepare(walk(100), season=1), "dense", transform="seasonal_diff")


@pytest.mark.parametrize(("length", "reaches"), [(1000, True), (400, False)])
def test_window_reaches_the_longest_season_if_the_series_are_long_enough(length, reaches):
    spec = prepare(seasonal(100, 7), "D").task.spec
    task = Forecast(spec.model_copy(update={"long_seasons": (365,), "typical_length": length}))
    defaults = catalog.learner(task, "gru").defaults()
    assert (defaults["window"] > 365) == reaches
    assert defaults["window"] % 7 == defaults["patch"] % 7 == 0


@pytest.mark.parametrize(("recency", "late_share"), [(0, 0.25), (1, 0.5)])
def test_long_series_is_drawn_no_more_than_a_typical_one_and_late_origins_as_asked(recency, late_share):
    series = [Series(None, np.arange(length), noise(length)) for length in (2, 400, 400, 4000)]
    windows = TrainingWindows(
        WindowEncoder(prepare(noise(100)).task.spec, 8, 8), series, WindowConfig(windows_per_epoch=900, recency=recency)
    )
    drawn = np.concatenate(windows.epoch(32, np.random.default_rng(0)))
    np.testing.assert_allclose(np.histogram(drawn, windows.first_number)[0], [0, 300, 300, 300], atol=2)
    assert np.sum(drawn >= len(windows) - 1000) / 300 == pytest.approx(late_share, abs=0.02)

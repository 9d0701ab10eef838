"""Networks that carry their state from window to window."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from seqarena.components.base.errors import InputError
from seqarena.components.core import catalog
from seqarena.components.core.bundle import Bundle
from seqarena.components.families.scratch.recurrent import Gru, Lstm, RecurrentConfig, Rnn
from seqarena.components.tasks.forecast.data.series import series_of
from seqarena.components.tasks.forecast.features.windows import WindowEncoder
from seqarena.components.tasks.forecast.models.neural.sampling import ConsecutiveWindows
from seqarena.components.tasks.forecast.models.neural.settings import WindowConfig
from tests.components.tasks.forecast.toys import fitted, noise, prepare, quantiles

RECURRENT = ("rnn", "gru", "lstm")
SHORT_SIGHTED = {"window": 2, "patch": 1, "scale_steps": 8, "memory": 12, "width": 16, "learning_rate": 0.02}
LAG = 4


def echo(length, seed):
    """Each value mostly repeats the one `LAG` steps before it, with the opposite sign."""
    values = noise(length, seed)
    for step in range(LAG, length):
        values[step] = 0.3 * values[step] - 0.95 * values[step - LAG]
    return values


@pytest.fixture(scope="module")
def echoes():
    return prepare({f"s{n}": echo(200, n) for n in range(8)}, horizon=1, season=1, transform="none")


@pytest.fixture(scope="module", params=RECURRENT)
def bundle(request, echoes):
    return fitted(echoes, request.param, **SHORT_SIGHTED, stateful=True, layers=2, epochs=1).bundle


def forecasts(bundle, *histories):
    return [quantiles(answer) for answer in bundle.predict([{"values": list(values)} for values in histories])]


@pytest.mark.parametrize("family", [Rnn, Gru, Lstm])
def test_reading_in_pieces_equals_reading_at_once(family):
    backbone = family().backbone(RecurrentConfig(width=6, layers=2), "causal").eval()
    x = torch.randn(3, 7, 6)
    first, carried = backbone.resume(x[:, :4], None)
    whole = backbone(x, torch.ones(3, 7, dtype=torch.bool))
    torch.testing.assert_close(torch.cat([first, backbone.resume(x[:, 4:], carried)[0]], dim=1), whole)
    torch.testing.assert_close(backbone.resume(x[:, :4], torch.zeros_like(carried))[0], first)


@pytest.mark.parametrize("family", [name for name in catalog.FAMILIES if name not in RECURRENT])
def test_family_without_a_state_refuses_before_any_training(echoes, family):
    with pytest.raises(InputError, match=r"stateful.*cannot carry a state"):
        catalog.learner(echoes.task, family).Config.parse({"stateful": True})


def test_state_is_carried_only_between_consecutive_windows_of_one_series(echoes):
    series = [one[: 30 + 20 * n] for n, one in enumerate(series_of(echoes.train).values())]
    windows = ConsecutiveWindows(
        WindowEncoder(echoes.task.spec, window=5, span=5),
        series,
        WindowConfig(windows_per_epoch=400, recency=1, memory=6),
    )
    plan = windows.epoch(8, np.random.default_rng(0))
    assert not windows.collate(plan[0])["carries_on"].any()
    assert 0.5 < np.mean([windows.collate(step)["carries_on"].numpy() for step in plan]) <= 5 / 6
    for before, after in pairwise(plan):
        rows = windows.collate(after)["carries_on"].numpy()
        earlier, later = before[rows] // 2, after[rows] // 2
        assert (later - earlier == 5).all()
        assert (np.digitize(earlier, windows.first_number) == np.digitize(later, windows.first_number)).all()


def test_nothing_leaks_from_an_earlier_request_or_a_neighbour(bundle):
    histories = echo(90, 20), echo(11, 21), 1e6 * echo(17, 22), [1.0]
    alone = [forecasts(bundle, values)[0] for values in histories]
    np.testing.assert_allclose(forecasts(bundle, *histories), alone, rtol=1e-4, atol=1e-6)
    np.testing.assert_array_equal(forecasts(bundle, histories[0])[0], alone[0])


def test_reloaded_bundle_agrees_so_nothing_leaks_from_training(bundle, tmp_path):
    bundle.save(tmp_path / "bundle")
    histories = [echo(40, n) for n in range(32)]  # as many as a training batch had
    reloaded = Bundle.load(tmp_path / "bundle")
    np.testing.assert_array_equal(forecasts(reloaded, *histories), forecasts(bundle, *histories))


def test_state_learns_from_further_back_than_one_window(echoes):
    settings = SHORT_SIGHTED | {"scale_steps": 32, "epochs": 6, "batch_size": 64, "width": 32, "learning_rate": 0.005}
    without, carried = (fitted(echoes, "rnn", **settings, stateful=on).scorecard.metrics["mae"] for on in (False, True))
    assert carried < 0.7 * without


@pytest.mark.parametrize("stateful", [False, True])
def test_window_of_one_lag_learns_an_autoregression(stateful):
    values = noise(500)
    for step in range(1, len(values)):
        values[step] -= 0.9 * values[step - 1]
    prepared = prepare(values, horizon=1, season=1, transform="none")
    result = fitted(prepared, "lstm", window=1, width=8, epochs=5, learning_rate=0.02, stateful=stateful)
    assert result.scorecard.metrics["mae"] < 1.05  # the noise alone gives 0.8, and the mean 1.8

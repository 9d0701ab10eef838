import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.stattools import adfuller, kpss

from seqarena.components.base.errors import InputError
from seqarena.components.data.tables.dataset import ReadOptions, SplitOptions
from seqarena.components.reading.reader import read_dataset
from seqarena.components.tasks.forecast.data import stationarity
from seqarena.components.tasks.forecast.data.seasonality import detect_season
from seqarena.components.tasks.forecast.data.stationarity import adf_p, decide
from seqarena.components.tasks.forecast.task import Forecast
from tests.components.tasks.forecast.toys import noise, prepare, prices, seasonal, walk
from tests.shared import shared_file


def autoregressive(length, seed, persistence=0.7):
    return lfilter([1], [1, -persistence], noise(length, seed))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_adf_agrees_with_statsmodels():
    values = lfilter([1], [1, -1.4, 0.42], noise(300))
    lags = adfuller(values, maxlag=5, autolag="BIC")[2]
    # statsmodels refits the chosen lags on every row that they allow; we keep the rows on which they were compared.
    assert adf_p(values) == pytest.approx(adfuller(values[5 - lags :], maxlag=lags, autolag=None)[1], rel=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_kpss_agrees_with_statsmodels_inside_its_table():
    pairs = [
        (stationarity.kpss(values).pvalue, kpss(values, nlags="legacy")[1])
        for values in (walk(100, n) for n in range(30))
    ]
    ours, theirs = np.array([pair for pair in pairs if 0.01 < pair[1] < 0.1]).T
    np.testing.assert_allclose(ours, theirs, atol=0.005)


@pytest.mark.parametrize(
    ("make", "season", "expected"),
    [
        (lambda seed: 100 + noise(200, seed), 1, {"none"}),
        (lambda seed: 100 + noise(60, seed), 12, {"none"}),
        (lambda seed: autoregressive(200, seed), 1, {"none"}),
        (lambda seed: autoregressive(700, seed, 0.9), 7, {"none"}),
        (lambda seed: prices(500, seed), 1, {"log_return"}),
        (lambda seed: walk(300, seed) - 100, 1, {"diff"}),
        (lambda seed: 5 + np.arange(200) + noise(200, seed), 1, {"diff"}),
        (lambda seed: seasonal(120, seed=seed) - 20, 12, {"seasonal_diff"}),
        (lambda seed: seasonal(120, seed=seed) * 1.03 ** np.arange(120), 12, {"log_diff_seasonal_diff"}),
    ],
)
def test_nine_in_ten_series_of_a_kind_get_its_transform(make, season, expected):
    chosen = [decide(make(seed), season).transform for seed in range(40)]
    assert sum(name in expected for name in chosen) >= 36, chosen


@pytest.mark.parametrize("values", [[7.0] * 50, [0.0] * 50, [0.1, np.nan] * 25, [3.0], [np.nan] * 20])
def test_constant_is_left_alone_and_untestable(values):
    decision = decide(np.array(values), 12)
    assert (decision.transform, decision.adf_p, decision.kpss_p) == ("none", None, None)


def test_a_step_at_the_very_end_is_not_stationary():
    assert decide(np.array([0.0] * 30 + [1, 1]), 1).transform == "diff"


def test_of_many_series_a_sample_shows_p_values_and_each_gets_its_own_transform(monkeypatch):
    monkeypatch.setattr(stationarity, "_MOST_SHOWN", 3)
    odd = {"1": seasonal(120) - 20, "2": walk(120) - 100, "3": np.arange(120.0) - 9 + noise(120)}
    found = prepare({str(n): 100 + noise(120, n) for n in range(9)} | odd, season=12).findings["series"]
    assert [one["id"] for one in found if one["adf_p"] is not None] == ["0", "4", "8"]
    assert [one["transform"] for one in found] == ["none", "seasonal_diff", "diff", "diff", *["none"] * 5]


@pytest.mark.parametrize("length", [8, 150])
@pytest.mark.parametrize("make", [noise, walk, seasonal])
def test_skipping_tests_changes_neither_the_transform_nor_its_reason(make, length):
    for seed in range(5):
        full, quick = (decide(make(length, seed=seed), 12, shown=shown) for shown in (True, False))
        assert (quick.transform, quick.reason) == (full.transform, full.reason)


def test_the_limits_of_kpss_are_where_its_p_value_crosses_them():
    tests = [stationarity.kpss(autoregressive(200, seed, 0.97)) for seed in range(300)]
    stats, p_values = np.array(sorted((test.stat, test.pvalue) for test in tests)).T
    for level, limit in stationarity._KPSS_LIMITS.items():
        assert np.interp(limit, stats, p_values) == pytest.approx(level, rel=0.15)


def test_exact_line_is_differenced():
    assert decide(np.arange(1.0, 100), 12).transform == "diff"


def test_a_zero_rules_out_logs_and_forcing_one_is_refused():
    values = prices(300)
    values[20] = 0
    assert "log" not in prepare(values).task.spec.transform
    with pytest.raises(InputError, match="zero or negative values in y"):
        prepare(values, transform="log_return")


def test_seasonal_transform_without_a_season_is_refused():
    with pytest.raises(InputError, match="--season"):
        prepare(walk(200), transform="seasonal_diff")


def test_unknown_series_gets_the_commonest_transform():
    spec = prepare({"a": noise(300), "b": prices(300, 1), "c": prices(300, 2)}, "B").task.spec
    assert spec.transform_of("new") == spec.transform_of("b") != spec.transform_of("a")


def test_trading_days_have_a_season_only_if_the_values_show_the_week():
    assert prepare(prices(500), "B").task.spec.season == 1
    assert prepare(seasonal(500, 5), "B").task.spec.season == 5


@pytest.mark.parametrize(
    ("season", "length", "sigma"),
    [(4, 40, 0.5), (7, 150, 1), (12, 100, 0.3), (12, 100, 1.5), (24, 500, 2), (52, 400, 1), (96, 2000, 1), (12, 96, 0)],
)
def test_season_is_found_in_step_numbers(season, length, sigma):
    found = [detect_season([seasonal(length, season, seed, sigma, slope=0.05)]) for seed in range(10)]
    assert found.count(season) >= 9, found


def test_shorter_of_two_seasons_is_found():
    assert detect_season([seasonal(1500, 24) + 0.3 * seasonal(1500, 168, seed=1)]) == 24


@pytest.mark.parametrize(
    "make",
    [
        walk,
        noise,
        autoregressive,
        lambda length, seed: autoregressive(length, seed, -0.6),
        lambda length, seed: walk(length, seed).cumsum(),
    ],
)
@pytest.mark.parametrize("length", [40, 200, 2000])
def test_no_season_is_found_where_there_is_none(make, length):
    found = [detect_season([make(length, seed)]) for seed in range(30)]
    assert found.count(1) >= (27 if length < 100 else 30), found


def test_walks_that_move_together_show_no_season():
    found = [detect_season([walk(150, seed) + 0.2 * walk(150, 100 + n) for n in range(50)]) for seed in range(10)]
    assert found == [1] * 10


@pytest.mark.parametrize(
    ("name", "target", "season", "transforms"),
    [
        ("stocks.csv", None, 1, {"log_return"}),
        ("ohlcv.csv", "Close", 1, {"log_return"}),
        ("airline.csv", None, 12, {"log_seasonal_diff", "log_diff_seasonal_diff"}),
        ("tourism_quarterly_train.csv", None, 4, None),
    ],
)
def test_public_data_gets_its_known_season_and_transform(name, target, season, transforms):
    data = read_dataset(shared_file(f"forecast/{name}"), ReadOptions(target=target), "forecast")
    spec = Forecast.prepare(data, SplitOptions()).task.spec
    assert spec.season == season
    assert transforms is None or {known.transform for known in spec.series.values()} <= transforms

"""Finding cycles beyond the first."""

import numpy as np
import pytest

from seqarena.components.tasks.forecast.data.seasonality import detect_long_seasons
from tests.components.tasks.forecast.toys import noise, seasonal, walk


def with_weekends(length, seed=0):
    return seasonal(length, 24, seed) - 3 * (np.arange(length) // 24 % 7 >= 5)


@pytest.mark.parametrize("candidates", [(), (168, 8766)])
def test_week_is_found_though_only_a_third_of_the_series_have_it(candidates):
    series = [with_weekends(700, n) if n % 3 == 0 else seasonal(700, 24, n) for n in range(12)]
    assert detect_long_seasons(series, 24, candidates) == (168,)


def test_search_gives_the_week_and_not_its_multiples():
    assert detect_long_seasons([with_weekends(3000)], 24) == (168,)


def test_year_of_daily_data_needs_three_cycles():
    values = seasonal(1500, 7) + seasonal(1500, 365, seed=1)
    values[100:103] = np.nan
    assert detect_long_seasons([values], 7, (365,)) == (365,)
    assert detect_long_seasons([values[:800]], 7, (365,)) == ()


def test_only_the_candidates_are_tested():
    assert detect_long_seasons([with_weekends(1500)], 24, (120,)) == ()


@pytest.mark.parametrize("candidates", [(), (168,)])
@pytest.mark.parametrize("make", [noise, walk, lambda n, seed: seasonal(n, 24, seed, slope=0.1) + walk(n, seed + 50)])
def test_chance_shows_no_long_season(make, candidates):
    assert not any(detect_long_seasons([make(1200, seed)], 24, candidates) for seed in range(10))


def test_degenerate_series_show_none():
    exact = np.arange(900) % 24 - 5.0
    for values in (exact, exact + 9, np.zeros(900), np.arange(900.0), np.full(900, np.nan), np.ones(3)):
        assert detect_long_seasons([values], 24) == ()
    assert detect_long_seasons([with_weekends(900)], 1) == ()

"""Daily sales whose causes are known, for the tests of holidays, weights, new series and `explain`."""

import numpy as np
import pandas as pd

import seqarena

HORIZON = 7
WEEK = np.array([0.8, 0.8, 0.8, 0.9, 1.1, 1.5, 1.1])
LEVELS = {"a": 90, "b": 100, "c": 110, "d": 4, "e": 5, "f": 6}
OPTIONS = {"id": "item", "time": "date", "target": "units", "horizon": HORIZON, "transform": "none"}


def item(name, level, days=280, start="2024-01-01", seed=0):
    """A promotion cuts the price and doubles the sales. `noise` does nothing. The last week is only planned."""
    rng = np.random.default_rng([seed, *name.encode()])
    dates = pd.date_range(start, periods=days + HORIZON)
    promo = (rng.random(len(dates)) < 0.2).astype(int)
    units = rng.poisson(level * WEEK[dates.dayofweek] * (1 + promo)).astype(float)
    units[days:] = np.nan
    known = {"promo": promo, "price": 4.0 - promo, "noise": rng.normal(size=len(dates)).round(2)}
    return pd.DataFrame(
        {"item": name, "date": dates, "units": units, **known, "kind": "fast" if level > 20 else "slow"}
    )


def shop(*others, seed=0):
    return pd.concat([*(item(name, level, seed=seed) for name, level in LEVELS.items()), *others], ignore_index=True)


def fit(table, family="naive", **options):
    return seqarena.fit(table, family=family, **{**OPTIONS, **options})

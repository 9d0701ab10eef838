"""Small series whose nature is known."""

import numpy as np
import pandas as pd

from seqarena.components.data.tables.dataset import Dataset, Roles, SplitOptions
from seqarena.components.fitting import fit
from seqarena.components.tasks.forecast.task import Forecast
from seqarena.components.training.context import FitContext

NAMED = Roles(id="id", time="time", target="value")


def dataset(series, frequency=None, start=None, roles=NAMED):
    """A canonical table of one array, or of a dict of them."""
    frames = []
    for key, values in (series if isinstance(series, dict) else {"y": series}).items():
        if frequency:
            time = pd.date_range(start or "2000-01-01", periods=len(values), freq=frequency)
        else:
            time = (start or 1) + np.arange(len(values))
        frames.append(pd.DataFrame({"id": key, "time": time, "value": np.asarray(values, dtype=float)}))
    frame = pd.concat(frames, ignore_index=True)
    frame["line"] = np.arange(len(frame)) + 2
    return Dataset("forecast", frame, roles, ["id", "time", "value"], len(frame), frequency)


def prepare(series, frequency=None, **options):
    return Forecast.prepare(dataset(series, frequency), SplitOptions(**options))


def fitted(prepared, family, **settings):
    cases = prepared.task.cases(prepared.validation, prepared.train, thin=True)
    return fit(prepared.task, family, settings, prepared.train, cases, FitContext(metric="mase"))


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=length)


def walk(length, seed=0):
    return noise(length, seed).cumsum()


def prices(length, seed=0):
    return 50 * np.exp(0.02 * walk(length, seed))


def seasonal(length, season=12, seed=0, sigma=0.3, slope=0.0):
    steps = np.arange(length)
    return 20 + slope * steps + 5 * np.sin(2 * np.pi * steps / season + seed) + sigma * noise(length, seed)


def quantiles(prediction):
    """[horizon, 9]"""
    return np.array(list(prediction["quantiles"].values())).T

"""Another package's estimators, each with one mistake or one unusual habit."""

import numpy as np

from seqarena.extending import Classifier, Forecaster


class Short(Forecaster):
    def forecast(self, series, spec):
        return [0.0] * (spec.horizon + 1)


class Blank(Forecaster):
    def forecast(self, series, spec):
        return [np.nan] * spec.horizon


class Wordy(Forecaster):
    def forecast(self, series, spec):
        return {"mean": 1}


class Unfinished(Forecaster):
    pass


class Misspelt(Short):
    space = {"alpha": [1, 2]}  # noqa: RUF012


class Own:
    pass


class InPlace(Forecaster):
    """Gives crossed quantiles, after changing its input."""

    def forecast(self, series, spec):
        last = series.values[-1]
        series.values[:] = 0
        return np.tile(last - np.linspace(-1, 1, 9), (spec.horizon, 1))


class Unsafe(InPlace):
    def fit(self, series):
        self.own = Own()


class Clashing(InPlace):
    def fit(self, series):
        self.history = series[0].values


class Narrow(Classifier):
    def fit(self, texts, labels):
        pass

    def predict_proba(self, texts):
        return np.ones((len(texts), 1))


class FailsOnTest(Forecaster):
    """A poor forecaster that breaks once it has seen more rows than the training part has."""

    def fit(self, series):
        self.steps = len(series[0].values)

    def forecast(self, series, spec):
        return np.full(spec.horizon, np.nan if self.steps > spec.typical_length else -1e6)

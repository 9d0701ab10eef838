import numpy as np

from seqarena.extending import Forecaster, Range, Settings


class PooledConfig(Settings):
    damping: float = 0.95


class PooledTrend(Forecaster):
    Config = PooledConfig
    space = {"damping": Range(low=0.5, high=1.0)}

    def fit(self, series):
        self.slope = np.concatenate([np.diff(one.values) for one in series]).mean()

    def forecast(self, series, spec):
        return series.values[-1] + self.slope * np.cumsum(self.config.damping ** np.arange(spec.horizon))

import numpy as np

from seqarena.extending import Forecaster


class Drift(Forecaster):
    def forecast(self, series, spec):
        values = series.values
        slope = (values[-1] - values[0]) / max(len(values) - 1, 1)
        return values[-1] + slope * np.arange(1, spec.horizon + 1)

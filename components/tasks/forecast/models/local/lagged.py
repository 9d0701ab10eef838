"""A regularised regression of each step on lags and covariates, fitted afresh at every origin.

It follows LEAR (Lago et al., 2021), the usual benchmark for electricity prices: values on an asinh scale, one equation
for each step, and the mean of a short and a long window. A lasso for each step would take seconds. So each step is
first regressed on the few columns of its own phase, and then what is left on all the columns, by ridge regression.
"""

from collections.abc import Sequence

import numpy as np

from seqarena.components.tasks.forecast.data.series import Floats, Ints, Series, fill_forward
from seqarena.components.tasks.forecast.data.spec import NORMAL, Covariate, ForecastSpec
from seqarena.components.tasks.forecast.features.regression import regressors
from seqarena.components.tasks.forecast.models.local.forecaster import Forecaster, usable_history

_WINDOWS = (728, 112)  # in training origins
_FEWEST_ORIGINS = 40
_MANY_SEASONS = 150  # from here on, only origins at the same phase are trained on
_MOST_LAGS, _MOST_COLUMNS = 72, 240
_LONGEST_PHASES = 12
_OWN_PENALTY = 2.0  # in rows
_PENALTIES = np.geomspace(1, 1e5, 11)


class Linear(Forecaster):
    accepts_missing = True

    def forecast(self, series: Series, spec: ForecastSpec) -> Floats | None:
        season, horizon = spec.season, spec.horizon
        wanted = (_WINDOWS[0] + 2) * season + 2 * max(spec.seasons, default=_MOST_LAGS) + horizon
        if (values := usable_history(series.values, season, wanted)) is None:
            return None
        cycle = max((one for one in spec.seasons if 3 * one <= len(values)), default=1)
        season = min(season, cycle)
        stride = season if len(values) >= _MANY_SEASONS * season else 1
        reach = max(cycle + season, min(max(3 * season, 8), max(_MOST_LAGS, season)))
        origins = np.arange(len(values), reach - 1, -stride)  # the latest is the one to forecast from
        origins = np.append(origins[origins <= len(values) - horizon][: _WINDOWS[0]], len(values))
        if len(origins) <= _FEWEST_ORIGINS:
            return None

        known, past = _covariates(series, spec, len(values))
        estimates = []
        for count in _WINDOWS if stride > 1 else _WINDOWS[:1]:
            own = np.append(origins[:-1][:count], len(values))
            estimates.append(_Regression(values, known, past, own, season, cycle, horizon).quantiles())
        # Undoing asinh makes a straight line exponential, so a series that outgrows its past could be sent anywhere.
        quantiles = np.mean(estimates, axis=0).clip(values.min() - np.ptp(values), values.max() + np.ptp(values))
        return quantiles if np.isfinite(quantiles).all() else None


def _covariates(series: Series, spec: ForecastSpec, steps: int) -> tuple[Floats, Floats]:
    """The known and the past covariates of the last `steps`, with gaps filled: [steps (+ horizon), columns]."""
    if (given := series[-steps:].covariates) is None:
        return np.empty((steps + spec.horizon, 0)), np.empty((steps, 0))
    known = given.known[: steps + spec.horizon]
    return _filled(known, spec.covariates_of("known")), _filled(given.past, spec.covariates_of("past"))


def _filled(rows: Floats, columns: Sequence[Covariate]) -> Floats:
    """A gap in a measurement holds the value before it. In a column of events, a blank means that there is none."""
    if not columns:
        return rows
    is_event = [one.categories is not None or (one.kind == "known" and not one.required) for one in columns]
    blank = [-1.0 if one.categories else 0.0 for one in columns]
    return regressors(fill_forward(np.where(np.isnan(rows) & is_event, blank, rows), axis=0), columns)


class _Regression:
    """The equations of one window. The last of `origins` is forecast, and the others, latest first, are trained on."""

    def __init__(
        self, values: Floats, known: Floats, past: Floats, origins: Ints, season: int, cycle: int, horizon: int
    ) -> None:
        self.origins, self.season, self.cycle, self.ahead = origins[:, None], season, cycle, np.arange(horizon)
        window = slice(origins.min(), len(values))
        self.centre, self.unit = _location(values[window])
        self.values = np.arcsinh((values - self.centre) / self.unit)
        self.known, self.past = (
            np.nan_to_num(np.arcsinh((rows - (found := _location(rows[window]))[0]) / found[1]))
            for rows in (known, past)
        )
        # Everything is measured from the latest level, so that the penalties pull towards no change.
        self.level = self.values[self.origins - 1 - np.arange(season)].mean(1, keepdims=True)

    def quantiles(self) -> Floats:
        target = self.values[self.origins[:-1] + self.ahead] - self.level[:-1]
        shared = self._shared_columns()
        first = _ridge_by_step(self._own_columns(shared), target)
        rest, errors = _ridge(np.column_stack([shared, self._all_columns()]), target - first[:-1])
        point = self.level[-1] + first[-1] + rest
        recent = np.exp(-4 * np.arange(len(errors)) / len(errors))
        spread = 1.25 * np.average(np.abs(errors), axis=0, weights=recent)
        return np.asarray(self.centre + self.unit * np.sinh((point[:, None] + spread[:, None] * NORMAL).clip(-30, 30)))

    def _lags(self, steps: Ints) -> Floats:
        return np.asarray(self.values[np.maximum(self.origins + steps, 0)] - self.level)

    def _shared_columns(self) -> Floats:
        """[origins, columns]: what every step reads."""
        last = self._lags(-1 - np.arange(max(self.season, 2)))
        columns = [self.level, last[:, :2], last.min(1), last.max(1), self.past[self.origins[:, 0] - 1]]
        if 1 < (phases := self.cycle // self.season) <= _LONGEST_PHASES:
            columns.append((self.origins - self.origins[-1]) // self.season % phases == np.arange(phases))
        return np.column_stack(columns)

    def _own_columns(self, shared: Floats) -> Floats:
        """[horizon, origins, columns]: the same phase of earlier seasons, and the covariates then and now."""
        backs: list[Ints] = [(self.ahead // period + 1) * period for period in (self.season, self.cycle)]
        further: list[Ints] = [backs[0] + seasons * self.season for seasons in (1, 2)]
        lags = [self._lags(self.ahead - back) for back in backs + further]
        earlier = self._lags(-self.cycle - 1 - np.arange(self.season))
        lags += [np.broadcast_to(column, lags[0].shape) for column in (earlier.mean(1, keepdims=True), earlier[:, :1])]
        causes = [self.known[np.maximum(self.origins + self.ahead - back, 0)] for back in [0 * self.ahead, *backs]]
        every = np.broadcast_to(shared[:, None], (*lags[0].shape, shared.shape[1]))
        return np.concatenate([np.stack(lags, axis=-1), *causes, every], axis=-1).swapaxes(0, 1)

    def _all_columns(self) -> Floats:
        """[origins, columns]: the recent lags, the same stretch one cycle ago, and the covariates around the origin."""
        recent = -1 - np.arange(min(max(3 * self.season, 8), _MOST_LAGS))
        lags = self._lags(np.union1d(recent, self.ahead[:_MOST_LAGS] % self.cycle - self.cycle))
        around = np.arange(-min(self.season, _MOST_LAGS), len(self.ahead))
        around = around[:: -(-len(around) * max(self.known.shape[1], 1) // _MOST_COLUMNS)]
        return np.column_stack([lags, self.known[self.origins + around].reshape(len(lags), -1)])


def _location(values: Floats) -> tuple[Floats, Floats]:
    """The median of each column, and twice its mean deviation, within which asinh is nearly a straight line."""
    values = np.where(np.isnan(values).all(0), 0, values)
    centre = np.nanmedian(values, axis=0)
    size = 2 * np.nanmean(np.abs(values - centre), axis=0)
    return centre, np.where(size > 0, size, 1.0)


def _standardised(columns: Floats) -> Floats:
    """[..., origins, columns] in standard units of the training origins. A column that never varied there is zero."""
    centred = columns - columns[..., :-1, :].mean(-2, keepdims=True)
    size = np.sqrt(np.square(centred[..., :-1, :]).mean(-2, keepdims=True))
    return np.asarray(centred / np.where(size > 1e-9, size, np.inf))


def _ridge_by_step(columns: Floats, target: Floats) -> Floats:
    """[origins, horizon]: the fitted values of a lightly penalised regression of each step on its own columns."""
    x, mean = _standardised(columns), target.mean(0)
    train = x[:, :-1].swapaxes(1, 2)
    slopes = np.linalg.solve(
        train @ x[:, :-1] + _OWN_PENALTY * np.eye(x.shape[-1]), train @ (target - mean).T[..., None]
    )
    return np.asarray((x @ slopes)[..., 0].T + mean)


def _ridge(columns: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The forecast, and the training errors inflated as generalised cross-validation, which picks the penalty, does."""
    x = _standardised(columns)
    squares, axes = np.linalg.eigh(x[:-1].T @ x[:-1])
    scores = x @ axes
    moments = scores[:-1].T @ target

    def errors(penalty: float) -> Floats:
        freedom = max(1 - (squares / (squares + penalty)).sum() / len(target), 1e-3)
        return np.asarray((target - scores[:-1] @ (moments / (squares + penalty)[:, None])) / freedom)

    penalty = min(_PENALTIES, key=lambda penalty: float(np.square(errors(penalty)).sum()))
    return scores[-1] @ (moments / (squares + penalty)[:, None]), errors(penalty)

"""Fitting and averaging linear models of one series. ARIMA and additive exponential smoothing are both of this kind.

A banded Cholesky factor gives the exact likelihood of a moving average, so a fit takes milliseconds and has no initial
states to estimate.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs
from scipy.optimize import leastsq

from seqarena.components.tasks.forecast.data.series import Floats
from seqarena.components.tasks.forecast.data.spec import NORMAL

_MIN_STEPS = 6  # the fewest steps that must remain to fit on, after a form's lags
_PRIOR = 0.3
_SOFTNESS = 15.0  # Akaike weights use 2, which trusts the one-step fit too much for a multi-step forecast


class ModelForm(Protocol):
    """A model before its coefficients are fitted: ar(B) values = constant + ma(B) innovations."""

    @property
    def constant(self) -> bool: ...

    @property
    def start(self) -> Floats:
        """Typical coefficients to start from, on an unconstrained scale."""

    def polynomials(self, free: Floats) -> tuple[Floats, Floats]:
        """The lag polynomials `ar`, differences included, and `ma` for the unconstrained coefficients `free`."""


class _Fitted(NamedTuple):
    quantiles: Floats
    deviance: Floats
    """Minus twice the log density of each step, given those before it."""
    size: int


def averaged(values: Floats, forms: Sequence[ModelForm], horizon: int) -> Floats | None:
    """The forms' quantiles, weighted by AICc; None if none of them can be fitted."""
    usable = [form for form in forms if len(values) - len(form.polynomials(form.start)[0]) + 1 >= _MIN_STEPS]
    centre, unit = values.mean(), values.std()
    if unit == 0:
        return np.full((horizon, len(NORMAL)), centre)
    fits = [_fit((values - centre) / unit, form, horizon) for form in usable]
    fits = [fit for fit in fits if np.isfinite(fit.quantiles).all() and np.isfinite(fit.deviance).all()]
    if not fits:
        return None
    # Each form is conditional on a different number of first steps, so they are compared on those that all predict.
    steps = min(len(fit.deviance) for fit in fits)
    aicc = np.array([fit.deviance[-steps:].sum() + 2 * fit.size * steps / max(steps - fit.size - 1, 1) for fit in fits])
    weights = np.exp((aicc.min() - aicc) / _SOFTNESS)
    return np.asarray(centre + unit * np.average([fit.quantiles for fit in fits], axis=0, weights=weights))


def multiplied(polynomial: Floats, lag: int, weight: float = 1.0) -> Floats:
    """A lag polynomial multiplied by 1 - weight * B^lag."""
    product = np.zeros(len(polynomial) + lag)
    product[:-lag] = polynomial
    product[lag:] -= weight * polynomial
    return product


def _fit(values: Floats, form: ModelForm, horizon: int) -> _Fitted:
    start = form.start

    def errors(point: Floats) -> Floats:
        free = start + point - 1
        innovations, factor, _ = _innovations(values, *form.polynomials(free), form.constant)
        # With the determinant folded in, least squares is maximum likelihood. The prior steadies a short history.
        scaled = innovations * np.exp(np.log(factor[0]).sum() / len(innovations))
        return np.concatenate([scaled, _PRIOR * np.sqrt(scaled @ scaled / len(scaled)) * (free - start)])

    # Searched as an offset from 1, because the optimiser scales its steps by the current point.
    found = leastsq(
        errors,
        np.ones(len(start)),
        ftol=3e-4,
        xtol=1e-3,
        epsfcn=1e-10,
        maxfev=50,
        factor=1,
        diag=np.ones(len(start)),
        full_output=True,
    )[0]
    ar, ma = form.polynomials(start + found - 1)
    innovations, factor, constant = _innovations(values, ar, ma, form.constant, horizon)
    count, size = len(innovations), len(start) + form.constant
    variance = max(float(innovations @ innovations) / count, 1e-24)

    # What the past innovations, and then the past values, add to each step ahead.
    drive = np.full(horizon + len(ma) + len(ar), constant)
    for back in range(1, min(len(ma), count + 1)):
        drive[: len(ma) - back] += factor[back:, count - back] * innovations[-back]
    drive[: len(ar) - 1] -= np.convolve(ar, values[-len(ar) :])[len(ar) :]
    impulse = np.concatenate([ma, np.zeros(horizon)])
    point, response = dtbtrs(np.tile(ar[:, None], horizon), np.c_[drive[:horizon], impulse[:horizon]], uplo="L")[0].T
    sigma = np.sqrt(variance * count / max(count - size, 1) * np.cumsum(np.square(response)))
    deviance = np.log(variance * np.square(factor[0, :count])) + np.square(innovations) / variance
    return _Fitted(point[:, None] + sigma[:, None] * NORMAL, deviance, size)


def _innovations(
    values: Floats, ar: Floats, ma: Floats, constant: bool, ahead: int = 0
) -> tuple[Floats, Floats, float]:
    """Errors of equal variance, the Cholesky factor of the moving average's covariance, and the constant."""
    moving = np.convolve(values, ar, "valid")
    covariance = np.empty((len(ma), len(moving) + ahead), order="F")
    covariance[:] = np.correlate(ma, ma, "full")[len(ma) - 1 :, None]
    factor, failed = dpbtrf(covariance, lower=1, overwrite_ab=1)
    if failed:
        factor[:] = np.nan
    innovations = dtbtrs(factor[:, : len(moving)], moving, uplo="L")[0]
    if not constant:
        return innovations, factor, 0.0
    ones = dtbtrs(factor[:, : len(moving)], np.ones(len(moving)), uplo="L")[0]
    mean = float(ones @ innovations / (ones @ ones))
    return innovations - mean * ones, factor, mean

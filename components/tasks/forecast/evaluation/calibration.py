"""Split conformal calibration of any model's bands, tails and totals, on held-out forecasts."""

from collections.abc import Sequence

import numpy as np

from seqarena.components.core.task import Calibration, EvaluationSet
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import BANDS, MEAN, MEDIAN, ForecastSpec
from seqarena.components.tasks.forecast.distribution.bands import apply_widths, calibrated, never_negative
from seqarena.components.tasks.forecast.distribution.steps import TAILS, USUAL_TAILS, Distribution
from seqarena.components.tasks.forecast.distribution.totals import USUAL_DEPENDENCE, total_quantiles

_PRIOR_CASES = 3  # the number of independent errors at which a correction gets half of its full weight
_PRIOR_CASES_OF_A_STEP, _PRIOR_TOTALS = 40, 10
_MAX_CORRECTION = 10.0
_LARGEST_ERROR = 3.0  # in half-widths of the 80% band, so that one outlier cannot decide the dependence between steps
_TOTAL_BAND = 0.9
_SHARES = np.array([(walk, common) for walk in range(51) for common in range(51 - walk)]) / 50


def fit_calibration(
    outputs: Floats, cases: EvaluationSet[Series], spec: ForecastSpec, earlier: Calibration | None = None
) -> Calibration:
    """Calibrate a model's raw `outputs` for `cases`. With few, it stays near any `earlier` calibration."""
    actual, overlap, instances = cases.truth.actual, cases.truth.overlap, cases.instances
    earlier = {"band_widths": [1.0] * len(BANDS), "step_widths": [1.0] * spec.horizon} | (earlier or {})
    quantiles = calibrated(outputs, instances, earlier | {"non_negative": False})[..., :MEAN]
    steps = _step_widths(quantiles, actual, overlap)
    bands = fit_widths(apply_widths(quantiles, steps[:, None]), actual, overlap)
    calibration: Calibration = {
        "band_widths": (bands * earlier["band_widths"]).tolist(),
        "step_widths": (steps * earlier["step_widths"]).tolist(),
        "non_negative": all(map(never_negative, cases.truth.series)),
    }
    forecasts = calibrated(outputs, instances, calibration)
    error, room = _errors_and_room(forecasts[..., :MEAN], actual, len(BANDS))
    for side, name in enumerate(("lower_tail", "upper_tail")):
        calibration[name] = _tail(error[side], room[side], overlap, earlier.get(name, USUAL_TAILS))
    distribution = Distribution.of(forecasts, instances, spec, calibration)
    calibration["dependence"] = _dependence(distribution, actual, overlap, earlier.get("dependence", USUAL_DEPENDENCE))
    calibration["total_width"] = earlier.get("total_width", 1.0)
    calibration["total_width"] *= _total_width(distribution, actual, overlap, calibration)
    return calibration


def refit_calibration(calibration: Calibration, before: Floats, after: Floats) -> Calibration:
    """The calibration for a refit, which leaves its bands as wide as the validated model's were.

    `before` and `after` are the two models' outputs for the same histories. A refit has itself seen the errors for
    which validation widened the bands, so the same factors would count them twice.
    """
    old, new = (outputs[..., MEAN - 1] - outputs[..., 0] for outputs in (before, after))
    if not calibration or not (open_bands := (old > 0) & (new > 0)).any():
        return calibration
    ratio = float(np.median(old[open_bands] / new[open_bands]))
    return {**calibration, "band_widths": [ratio * width for width in calibration["band_widths"]]}


def fit_widths(quantiles: Floats, actual: Floats, overlap: float = 1.0) -> Floats:
    """For each band, the factor on its width that would have given its nominal coverage, shrunk towards 1.

    The arguments are [cases, horizon, 9] and [cases, horizon].
    """
    widths = []
    for reach, band in enumerate(BANDS, start=1):
        needed, evidence = _conformal_width(*_errors_and_room(quantiles, actual, reach), band / 100, overlap)
        widths.append(needed ** (evidence / (evidence + _PRIOR_CASES)))
    return np.array(widths)


def independent_errors(scored: np.ndarray, overlap: float) -> float:
    """How many independent errors `scored`, [cases, steps], is worth. The n steps of one case count as sqrt(n)."""
    return float(np.sqrt(scored.sum(1)).sum() / overlap)


def _errors_and_room(quantiles: Floats, actual: Floats, reach: int) -> tuple[Floats, Floats]:
    """[2, cases, horizon] both: how far the actual value, and the edge of a band, lie below the median and above it."""
    median = quantiles[..., MEDIAN]
    room = np.stack([median - quantiles[..., MEDIAN - reach], quantiles[..., MEDIAN + reach] - median])
    return np.stack([median - actual, actual - median]), room


def _conformal_width(error: Floats, room: Floats, coverage: float, overlap: float) -> tuple[float, float]:
    """The factor on the `room` that gives this coverage, and the evidence for it.

    The two sides are pooled as one-sided scores, which stays right for demand, whose lower half may have no width.
    """
    usable = (room > 0) & ~np.isnan(error)
    if not (evidence := independent_errors(usable[0] | usable[1], overlap)):
        return 1.0, 0.0
    level = (1 + min(coverage * (1 + 1 / evidence), 1)) / 2  # with the finite-sample correction
    needed = np.quantile(error[usable] / room[usable], level)
    return float(np.clip(needed, 1 / _MAX_CORRECTION, _MAX_CORRECTION)), evidence


def _step_widths(quantiles: Floats, actual: Floats, overlap: float) -> Floats:
    """[horizon]: how much wider than the others each step needs its bands. Steps 1, 2-3, 4-7 and so on are pooled."""
    error, room = _errors_and_room(quantiles, actual, len(BANDS))
    steps, coverage = np.arange(1, actual.shape[1] + 1), BANDS[-1] / 100
    groups = np.log2(steps).astype(int)
    found = [_conformal_width(error[..., groups == n], room[..., groups == n], coverage, overlap) for n in set(groups)]
    needed, evidence = np.array(found).T
    if not evidence.any():
        return np.ones(len(steps))
    logs = np.log(needed) - np.average(np.log(needed), weights=evidence)
    centres = np.bincount(groups, np.log(steps)) / np.bincount(groups)
    return np.asarray(np.exp(np.interp(np.log(steps), centres, logs * evidence / (evidence + _PRIOR_CASES_OF_A_STEP))))


def _tail(error: Floats, room: Floats, overlap: float, usual: Sequence[float]) -> list[float]:
    """How far each level of `TAILS` lies from the median on one side, in units of the 80% band's `room` there."""
    usable = (room > 0) & ~np.isnan(error)
    if not (evidence := independent_errors(usable, overlap)):
        return list(usual)
    levels = np.array(TAILS)
    needed = np.quantile(error[usable] / room[usable], np.minimum(levels * (1 + 1 / evidence), 1))
    beyond = evidence * (1 - levels)  # only the errors beyond a level say where it lies
    trust = beyond / (beyond + _PRIOR_CASES)
    factors = needed.clip(1, _MAX_CORRECTION * np.array(usual)) ** trust * np.array(usual) ** (1 - trust)
    return list(np.maximum.accumulate(factors).tolist())


def _dependence(distribution: Distribution, actual: Floats, overlap: float, usual: Sequence[float]) -> list[float]:
    """The shares of `path_scores`, that best fit the correlations between the steps' errors."""
    low, high = np.moveaxis(distribution.knots[..., [1, -2]], -1, 0)
    usable = (high > low) & ~np.isnan(actual)
    errors = np.divide(actual - distribution.mean, (high - low) / 3, out=np.zeros_like(actual), where=usable)
    errors = errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
    squares = np.square(errors).T @ usable  # of one step, over the cases that have the other too
    first, second = np.nonzero(np.triu(squares * squares.T > 0, 1))
    if not len(first):
        return list(usual)
    correlations = (errors.T @ errors)[first, second] / np.sqrt((squares * squares.T)[first, second])
    shapes = np.stack([np.sqrt((first + 1) / (second + 1)), np.ones(len(first))])
    shares = _SHARES[
        np.argmin((_SHARES @ (shapes @ shapes.T) * _SHARES).sum(1) - 2 * _SHARES @ (shapes @ correlations))
    ]
    evidence = usable.any(1).sum() / overlap
    trust = evidence / (evidence + _PRIOR_CASES)
    return list((trust * shares + (1 - trust) * np.array(usual)).tolist())


def _total_width(distribution: Distribution, actual: Floats, overlap: float, calibration: Calibration) -> float:
    """The factor that gives the totals' 90% band its coverage, from the cases that have every step."""
    whole, steps = np.asarray(~np.isnan(actual).any(1)), actual.shape[1]
    if steps == 1 or not whole.any():
        return 1.0
    band = [(1 - _TOTAL_BAND) / 2, (1 + _TOTAL_BAND) / 2]
    low, high = total_quantiles(distribution[whole], steps, band, calibration).T
    mean, total = distribution.mean[whole].sum(1), actual[whole].sum(1)
    error, room = np.stack([mean - total, total - mean]), np.stack([mean - low, high - mean])
    needed, evidence = _conformal_width(error[..., None], room[..., None], _TOTAL_BAND, overlap)
    return float(needed ** (evidence / (evidence + _PRIOR_TOTALS)))

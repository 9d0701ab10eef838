"""Encode windows of history as network inputs, and convert the network's outputs back to the user's units.

Everything here is computed from the steps just before the origin, so scale never matters and no later value leaks in.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from seqarena.components.data.tables.dataset import TransformName
from seqarena.components.tasks.forecast.data.series import Flags, Floats, Ints, fill_by_phase, fill_forward, nanmean
from seqarena.components.tasks.forecast.data.spec import MEAN, MEDIAN, TRANSFORMS, ForecastSpec
from seqarena.components.tasks.forecast.features.panel import Panel, PanelSlices, relative, standardised
from seqarena.components.tasks.forecast.features.regression import effects, regressors
from seqarena.components.training.batches import Batch

CHANNELS = 3
"""The input channels: the transformed series, the level, and a mask of where the transformed series is known."""
SIZES = 2
"""The size inputs: the scale relative to the level, and relative to the level's spread."""
MAX_LOG_RATIO = 8.0
"""Of a mean to its window's level."""

_CLIP = 10.0
_MAX_LOG_CHANGE = 20.0
_MAX_COVARIATE = 1e6  # standard deviations; keeps squares finite in single precision
_MIN_CHANGES = 2


@dataclass(frozen=True)
class Windows:
    """Encoded histories. A forecast is `base + scale * growth * offset` from the last value, on logs if `log`."""

    inputs: Mapping[str, NDArray[np.float32]]
    """The network's inputs, which `ForecastNetwork.offsets` lists."""
    last: Floats
    """[batch, 1]"""
    log: Flags
    """[batch, 1]"""
    base: Floats
    """[batch, horizon]: the forecast if the transformed series stays at zero, or at its mean if not differenced."""
    scale: Floats
    """[batch, 1]: the transformed series' mean absolute value."""
    growth: Floats
    """[batch, horizon]: how the error of `base` would grow if the transformed series were noise."""
    level: Floats
    """[batch, 1]: the history's mean, or 0 if it is constant or ever negative, and so cannot be demand."""
    usable: Flags
    """[batch]: False where the history is too short to be transformed."""

    def tensors(self) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array) for name, array in self.inputs.items()}

    def batch(self, future: Floats, naive_error: Floats) -> Batch:
        """A training batch: the inputs, and as targets the offsets that reproduce `future`, [batch, horizon].

        Targets are weighted by their size in units of each series' `naive_error`, so that the loss reads as MASE.
        """
        target = relative(future, self.last, self.log) - self.base
        known = ~np.isnan(target) & (self.scale > 0) & self.usable[:, None]
        target = np.divide(target, self.scale * self.growth, out=np.zeros_like(target), where=known)
        size = self.scale * np.where(self.log, self.last * np.exp(np.minimum(self.base, _MAX_LOG_CHANGE)), 1)
        importance = np.divide(size, naive_error[:, None], out=np.ones_like(size), where=naive_error[:, None] > 0)
        is_demand = known & (self.level > 0) & (future >= 0)
        ratio = np.divide(future, self.level, out=np.zeros_like(future), where=is_demand).clip(0, 10 * _CLIP)
        return self.tensors() | {
            "ratio": torch.from_numpy(ratio.astype(np.float32)),
            "ratio_weight": torch.from_numpy(is_demand.astype(np.float32)),
            "target": torch.from_numpy(target.clip(-10 * _CLIP, 10 * _CLIP).astype(np.float32)),
            "weight": torch.from_numpy((known * self.growth * importance.clip(1 / _CLIP, _CLIP)).astype(np.float32)),
        }

    def quantiles(self, offsets: torch.Tensor) -> list[Floats | None]:
        """Convert offsets, [batch, horizon, 9], to sorted quantiles in the user's units; None where not `usable`.

        A tenth column becomes the mean.
        """
        spread, log_mean = np.split(offsets.double().numpy(), [MEAN], axis=-1)
        change = self.base[..., None] + (self.scale * self.growth)[..., None] * np.sort(spread)
        last = self.last[..., None]
        quantiles = np.where(self.log[..., None], last * np.exp(np.minimum(change, _MAX_LOG_CHANGE)), last + change)
        if log_mean.size:
            mean = self.level[..., None] * np.exp(log_mean.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO))
            quantiles = np.dstack([quantiles, np.where(mean > 0, mean, quantiles[..., MEDIAN, None])])
        return [answer if usable else None for answer, usable in zip(quantiles, self.usable, strict=True)]


@dataclass(frozen=True)
class WindowEncoder:
    """How one model turns excerpts into windows, the same in training and in prediction."""

    spec: ForecastSpec
    window: int
    span: int
    """The steps that give a window its scale: the window itself, or more."""
    transform: TransformName = "auto"

    @property
    def reach(self) -> int:
        """The steps of history drawn on: the first difference looks a season further back."""
        return self.span + self.spec.season + 1

    def transforms(self, own: Flags) -> Flags:
        """The `TransformFlags`, [series, 3], that it applies to series whose `own` these are."""
        if self.transform == "auto":
            return own
        flags = np.tile(TRANSFORMS[self.transform], (len(own), 1))
        flags[:, 0] &= own[:, 0]  # a series with no log may hold zeros, or swing by the same amount at any level
        return flags

    def first_origins(self, panel: Panel) -> Ints:
        """Each series' first origin, once a quarter of the span is filled: a scale from a few steps is unreliable."""
        _, seasonal, diff = self.transforms(panel.transforms).T
        lost = seasonal * self.spec.season + diff
        return np.asarray(lost + np.maximum(np.minimum(self.span, panel.lengths - lost) // 4, _MIN_CHANGES))

    def encode(self, excerpts: PanelSlices) -> Windows:
        spec, given = self.spec, {}
        for kind in ("past", "known", "static"):
            if columns := spec.covariates_of(kind):
                given[kind] = standardised(getattr(excerpts, kind), columns).clip(-_MAX_COVARIATE, _MAX_COVARIATE)
        causes = regressors(given["known"], spec.covariates_of("known")) if "known" in given else None
        windows = encode(excerpts.history, self.transforms(excerpts.transforms), spec.season, spec.horizon, causes)
        inputs = {**windows.inputs, "window": windows.inputs["window"][:, -self.window :]}
        return replace(windows, inputs=inputs | {kind: array.astype(np.float32) for kind, array in given.items()})


def encode(history: Floats, transforms: Flags, season: int, horizon: int, causes: Floats | None = None) -> Windows:
    """Encode `history`, [batch, reach], as windows. `transforms` is [batch, 3], the fields of `TransformFlags`.

    The linear effect of `causes`, [batch, reach + horizon, columns], is taken out of the history and put into the base.
    """
    log, seasonal, diff = transforms.T[..., None]
    log = log & ~(history <= 0).any(1, keepdims=True)
    latest = history.shape[1] - 1 - np.isnan(history[:, ::-1]).argmin(1)[:, None]
    last = np.take_along_axis(history, latest, 1)
    level = relative(history, last, log)

    effect = np.zeros((len(history), horizon))
    if causes is not None:
        whole = effects(level, causes, lambda values: _differences(values, seasonal, diff, season)[1])
        whole -= np.take_along_axis(whole, latest, 1)
        level, effect = level - whole[:, :-horizon], whole[:, -horizon:]

    centre = nanmean(level[:, season + 1 :], 0)[:, None]
    recent = level[:, season + 1 :] - centre
    stage, changes = _differences(level - centre if not seasonal.all() else level, seasonal, diff, season)
    known = ~np.isnan(changes)
    scale, spread = (nanmean(np.abs(values), 0)[:, None] for values in (changes, recent))

    window = np.empty((*changes.shape, CHANNELS), dtype=np.float32)
    window[..., 0] = _standardise(changes, scale)
    window[..., 1] = _standardise(recent, spread)
    window[..., 2] = known

    ahead = np.arange(horizon)
    cycles = ahead // season + 1
    last_season = level[:, -season:]
    if np.isnan(last_season).any():
        last_season = np.nan_to_num(fill_by_phase(level[:, level.shape[1] % season :], season)[:, -season:])
    # One seasonal change is too noisy to be carried far, so the further ahead, the more of them are averaged.
    drift = nanmean(fill_forward(stage)[:, -(2 * horizon - 1) :], 0)[:, None] if (seasonal & diff).any() else 0.0
    base = np.where(seasonal, last_season[:, ahead % season] + diff * cycles * drift, np.where(diff, 0.0, centre))
    growth = np.sqrt(np.where(diff, ahead + 1, np.where(seasonal, cycles, 1)))

    # On logs the scale is already a share of the level.
    height = np.where(log, 1.0, np.abs(last + centre) + spread)
    inputs = {
        "window": window,
        "steps": np.hstack([log, seasonal, diff]),
        "sizes": np.hstack([_log_ratio(scale, height) + 1, _log_ratio(scale, spread)]),
    }
    if causes is not None:
        inputs |= {"effect": _standardise(effect, scale), "growth": growth}
    single = {name: array.astype(np.float32, copy=False) for name, array in inputs.items()}
    mean = np.where((np.fmin.reduce(history, axis=1) >= 0) & (scale[:, 0] > 0), nanmean(history), 0)[:, None]
    return Windows(single, last, log, base + effect, scale, growth, mean, known.sum(1) >= _MIN_CHANGES)


def _differences(values: Floats, seasonal: Flags, diff: Flags, season: int) -> tuple[Floats, Floats]:
    """[..., batch, reach] after the seasonal difference, and after the first difference too, where each is taken."""
    stage = values[..., season:] - values[..., :-season]
    if not seasonal.all():
        stage = np.where(seasonal, stage, values[..., season:])
    return stage, np.where(diff, stage[..., 1:] - stage[..., :-1], stage[..., 1:]) if diff.any() else stage[..., 1:]


def _standardise(values: Floats, scale: Floats) -> Floats:
    scaled = values / np.where(scale > 0, scale, 1)
    scaled[np.isnan(scaled)] = 0
    return np.clip(scaled, -_CLIP, _CLIP, out=scaled)


def _log_ratio(size: Floats, reference: Floats) -> Floats:
    ratio = np.divide(size, reference, out=np.ones_like(size), where=reference > 0)
    return np.asarray(np.log(ratio.clip(1e-3, _CLIP)) / 2)

"""Windows of history as a network sees them, and the way from its outputs back to the user's units.

Everything here is computed from the window alone, so scale never matters and the future cannot leak in.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from seqarena.components.tasks.forecast.series import Floats, Ints, Series, fill_forward
from seqarena.components.tasks.forecast.spec import ForecastSpec
from seqarena.components.training.batches import Batch, Indices

CHANNELS = 3
"""The transformed series, the level, and where the transformed series is known."""

_CLIP = 10.0
_MAX_LOG_CHANGE = 20.0
_MIN_CHANGES = 2


@dataclass(frozen=True)
class Windows:
    """Histories. A forecast is `base + scale * growth * offset` from the last value, on logs if `log`."""

    inputs: NDArray[np.float32]
    """[batch, window, CHANNELS]"""
    steps: NDArray[np.float32]
    """[batch, 3]: the fields of `Steps`, which tell the network what its offsets are measured from."""
    last: Floats
    """[batch, 1]"""
    log: NDArray[np.bool_]
    """[batch, 1]"""
    base: Floats
    """[batch, horizon]: the forecast that the transformed series stays at zero, or without differences at its mean."""
    scale: Floats
    """[batch, 1]: the transformed series' mean size."""
    growth: Floats
    """[batch, horizon]: how the error of `base` would grow if the transformed series were noise."""
    importance: Floats
    """[batch, 1]: `scale` over the window's seasonal naive error, so that every transform's loss reads as MASE."""
    usable: NDArray[np.bool_]
    """[batch]: False where the history is too short to be transformed."""

    def batch(self, future: Floats) -> Batch:
        """The inputs with the offsets that `future`, [batch, horizon], calls for."""
        target = _relative(future, self.last, self.log) - self.base
        known = ~np.isnan(target) & (self.scale > 0) & self.usable[:, None]
        target = np.divide(target, self.scale * self.growth, out=np.zeros_like(target), where=known)
        return {
            "inputs": torch.from_numpy(self.inputs),
            "steps": torch.from_numpy(self.steps),
            "target": torch.from_numpy(target.clip(-10 * _CLIP, 10 * _CLIP).astype(np.float32)),
            "weight": torch.from_numpy((known * self.growth * self.importance).astype(np.float32)),
        }

    def quantiles(self, offsets: Floats) -> Floats:
        """[batch, horizon, 9] offsets in the user's units."""
        change = self.base[..., None] + (self.scale * self.growth)[..., None] * np.sort(offsets)
        last = self.last[..., None]
        return np.where(self.log[..., None], last * np.exp(np.minimum(change, _MAX_LOG_CHANGE)), last + change)


def reach(window: int, season: int) -> int:
    """The steps of history that a window draws on: its first difference looks a season further back."""
    return window + season + 1


def windows_of(spec: ForecastSpec, instances: Sequence[Series], window: int) -> Windows:
    """The end of each instance. A short one is filled on the left with missing values."""
    history = np.full((len(instances), reach(window, spec.season)), np.nan)
    for row, series in zip(history, instances, strict=True):
        recent = series.values[-len(row) :]
        row[-len(recent) :] = recent
    return encode(history, np.array([spec.steps(series.id) for series in instances]), spec.season, spec.horizon)


def encode(history: Floats, steps: NDArray[np.bool_], season: int, horizon: int) -> Windows:
    """`history` is [batch, reach]; `steps` is [batch, 3], the fields of `Steps`."""
    log, seasonal, diff = steps.T[..., None]
    log = log & ~(history <= 0).any(1, keepdims=True)
    last = fill_forward(history)[:, -1:]
    level = _relative(history, last, log)

    recent = level[:, season + 1 :]
    centre = _mean(recent)
    over_season = level[:, season:] - level[:, :-season]
    stage = np.where(seasonal, over_season, level[:, season:] - centre)
    changes = np.where(diff, stage[:, 1:] - stage[:, :-1], stage[:, 1:])
    known = ~np.isnan(changes)
    scale, spread = _mean(np.abs(changes)), _mean(np.abs(recent - centre))

    inputs = np.empty((*changes.shape, CHANNELS), dtype=np.float32)
    inputs[..., 0] = _standardise(changes, scale)
    inputs[..., 1] = _standardise(recent - centre, spread)
    inputs[..., 2] = known

    ahead = np.arange(horizon)
    cycles = ahead // season + 1
    by_phase = level[:, level.shape[1] % season :].reshape(len(level), -1, season)
    last_season = np.nan_to_num(fill_forward(by_phase, axis=1)[:, -1])[:, ahead % season]
    # One seasonal change is too noisy to be carried far, so the further ahead, the more of them are averaged.
    drift = _mean(fill_forward(stage)[:, -(2 * horizon - 1) :])
    base = np.where(seasonal, last_season + diff * cycles * drift, np.where(diff, 0.0, centre))
    growth = np.sqrt(np.where(diff, ahead + 1, np.where(seasonal, cycles, 1)))
    naive_error = _mean(np.abs(over_season))
    importance = np.divide(scale, naive_error, out=np.ones_like(scale), where=naive_error > 0).clip(0.1, _CLIP)
    applied = np.hstack([log, seasonal, diff]).astype(np.float32)
    return Windows(inputs, applied, last, log, base, scale, growth, importance, known.sum(1) >= _MIN_CHANGES)


class TrainingWindows:
    """Every origin of every training series, numbered. A window is gathered only when a step needs it."""

    def __init__(self, spec: ForecastSpec, series: Sequence[Series], window: int, per_epoch: int) -> None:
        self.spec, self.per_epoch = spec, per_epoch
        self.values = np.concatenate([s.values for s in series])
        self.steps = np.array([spec.steps(s.id) for s in series])
        lengths = np.array([len(s) for s in series])
        self.ends = np.cumsum(lengths)
        self.begins = self.ends - lengths
        self.offsets = np.arange(-reach(window, spec.season), spec.horizon)
        # A scale taken from a few steps is wild, so origins start once a quarter of the window can be filled.
        lost = self.steps[:, 1] * spec.season + self.steps[:, 2]
        self.skipped = lost + np.maximum(np.minimum(window, lengths - lost) // 4, _MIN_CHANGES)
        self.first_number: Ints = np.concatenate([[0], np.cumsum(np.maximum(lengths - self.skipped, 0))])

    def __len__(self) -> int:
        return int(self.first_number[-1])

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        chosen = rng.choice(len(self), min(len(self), self.per_epoch), replace=False)
        return np.array_split(chosen, -(-len(chosen) // batch_size))

    def collate(self, indices: Indices) -> Batch:
        owner = np.searchsorted(self.first_number, indices, side="right") - 1
        origin = self.begins[owner] + self.skipped[owner] + indices - self.first_number[owner]
        at = origin[:, None] + self.offsets
        inside = (at >= self.begins[owner, None]) & (at < self.ends[owner, None])
        values = np.where(inside, self.values.take(at, mode="clip"), np.nan)
        horizon = self.spec.horizon
        return encode(values[:, :-horizon], self.steps[owner], self.spec.season, horizon).batch(values[:, -horizon:])


def _relative(values: Floats, last: Floats, log: NDArray[np.bool_]) -> Floats:
    """Differences from the last value, or log ratios to it. Either way a constant comes back exactly."""
    relative = values - last
    rows = log[:, 0]
    ratios = values[rows] / last[rows]
    relative[rows] = np.log(np.where(ratios > 0, ratios, np.nan))
    return relative


def _mean(values: Floats) -> Floats:
    known = ~np.isnan(values)
    return np.asarray(np.where(known, values, 0).sum(1, keepdims=True) / known.sum(1, keepdims=True).clip(min=1))


def _standardise(values: Floats, scale: Floats) -> Floats:
    return np.where(np.isnan(values), 0, values / np.where(scale > 0, scale, 1)).clip(-_CLIP, _CLIP)

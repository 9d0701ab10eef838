"""The features of a sequence, from convolutions that are drawn at random and never trained.

They are MiniRocket's (Dempster, Schmidt and Webb, 2021), with MultiRocket's first differences and positions (Tan and
others, 2022), and Hydra's competing kernels (Dempster, Schmidt and Webb, 2023).
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seqarena.components.sequences.values import Singles, resampled

BLOCKS = ("shares", "wins", "level", "outline", "positions")
"""The kinds of feature, in the order of their columns."""

_TAPS = 9
_FIXED = np.array([[2 if tap in high else -1 for tap in range(_TAPS)] for high in combinations(range(_TAPS), 3)])
_MOST_DILATIONS = 32
_RIVALS = 8  # kernels that compete in one group
_FEATURES_FOR_A_GROUP = 320
_MOST_MIXED = 9  # channels under one kernel
_EXAMPLES = 16  # sequences that one bank's thresholds are drawn from
_OUTLINE_VALUES = 512
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_ROUNDING = 1e-5  # a flat stretch gives zero only to within this
_CHUNK = 2**19  # floats in one convolution's output; more would leave the cache


class Bank(NamedTuple):
    """Kernels of one dilation, over a sequence (`order` 0) or its first differences (1)."""

    order: int
    dilation: int
    weights: Singles
    """[kernels, taps]."""
    channels: NDArray[np.bool_]
    """[kernels, channels]: the channels that each kernel adds up."""
    thresholds: Singles
    """[rows, kernels]. A bank without any has competing kernels."""

    def convolve(self, x: Singles) -> Singles:
        """[sequences, channels, steps] -> [sequences, kernels, steps], padded with zeros."""
        count, channels, steps = x.shape
        taps = np.zeros((count, channels, _TAPS, steps), np.float32)
        for tap in range(_TAPS):
            shift = (tap - _TAPS // 2) * self.dilation
            if (size := steps - abs(shift)) > 0:
                taps[:, :, tap, max(-shift, 0) :][..., :size] = x[:, :, max(shift, 0) :][..., :size]
        kernels = (self.channels[:, :, None] * self.weights[:, None, :]).reshape(len(self.weights), -1)
        return np.asarray(kernels @ taps.reshape(count, -1, steps))


class Kernels:
    """Turns scaled [steps, channels] sequences into features. Nothing is padded, so no other sequence has a say."""

    def __init__(self, banks: Sequence[Bank]) -> None:
        self.banks = banks

    @classmethod
    def draw(cls, sequences: Sequence[Singles], features: int, rng: np.random.Generator) -> Self:
        """Kernels with about `features` thresholds in all, which are quantiles of their outputs on `sequences`."""
        steps, channels = int(np.median([len(one) for one in sequences])), sequences[0].shape[1]
        widest = np.log2(max((steps - 1) / (_TAPS - 1), 1))
        rows, groups = max(features // (2 * len(_FIXED)), 1), max(features // _FEATURES_FOR_A_GROUP, 1)
        dilations = (2 ** np.linspace(0, widest, min(rows, _MOST_DILATIONS))).astype(np.int64)
        dilations = np.resize(dilations, rows)
        banks, unset, drawn = [], np.zeros((0, 0), np.float32), 0
        for order in (0, 1):
            for dilation, count in zip(*np.unique(dilations, return_counts=True), strict=True):
                mixed = _mixtures(len(_FIXED), channels, rng)
                bank = Bank(order, int(dilation), _FIXED.astype(np.float32), mixed, unset)
                # Multiples of the golden ratio spread evenly over the quantiles, however many are taken.
                levels = (drawn + 1 + np.arange(count * len(_FIXED))) * _GOLDEN_RATIO % 1
                banks.append(bank._replace(thresholds=_thresholds(bank, levels.reshape(count, -1), sequences, rng)))
                drawn += len(levels)
            for power in range(int(widest) + 1):
                weights = rng.standard_normal((_RIVALS * groups, _TAPS), np.float32)
                weights -= weights.mean(axis=1, keepdims=True)
                weights /= np.abs(weights).sum(axis=1, keepdims=True)
                mixed = np.tile(_mixtures(groups, channels, rng), (_RIVALS, 1))
                banks.append(Bank(order, 2**power, weights, mixed, unset))
        return cls(banks)

    def widths(self) -> list[int]:
        """The number of columns in each of `BLOCKS`."""
        step = np.zeros((1, 1, self.banks[0].channels.shape[1]), np.float32)
        return [block.shape[1] for block in self._blocks(step)]

    def features(self, sequences: Sequence[Singles]) -> Singles:
        """[sequences, columns]."""
        found = np.zeros((0, 0), np.float32)
        for rows in self._chunks(sequences):
            chunk = np.concatenate(self._blocks(np.stack([sequences[row] for row in rows])), axis=1)
            found = found if len(found) else np.empty((len(sequences), chunk.shape[1]), np.float32)
            found[rows] = chunk
        return found

    def state(self) -> dict[str, NDArray[Any]]:
        """The arrays to store. Drawing them again from a seed would depend on NumPy's version."""
        arrays = {f"{n}.{name}": value for n, bank in enumerate(self.banks) for name, value in bank._asdict().items()}
        return {name: np.ascontiguousarray(value) for name, value in arrays.items()}

    @classmethod
    def restore(cls, state: Mapping[str, NDArray[Any]]) -> Self:
        banks = []
        for number in range(sum(name.endswith(".order") for name in state)):
            order, dilation, *arrays = (state[f"{number}.{name}"] for name in Bank._fields)
            banks.append(Bank(order.item(), dilation.item(), *arrays))
        return cls(banks)

    def _chunks(self, sequences: Sequence[Singles]) -> Iterator[list[int]]:
        """The places of sequences that have the same length, a few at a time."""
        by_length = defaultdict(list)
        for row, one in enumerate(sequences):
            by_length[len(one)].append(row)
        width = max(max(len(bank.weights), _TAPS * bank.channels.shape[1]) for bank in self.banks)
        for steps, rows in by_length.items():
            size = max(_CHUNK // (steps * width), 1)
            yield from (rows[start : start + size] for start in range(0, len(rows), size))

    def _blocks(self, sequences: Singles) -> list[Singles]:
        """[sequences, steps, channels] -> [sequences, columns] for each of `BLOCKS`."""
        count, steps, channels = sequences.shape
        orders = _orders(sequences)
        blocks: dict[str, list[Singles]] = {name: [] for name in BLOCKS}
        for number, bank in enumerate(self.banks):
            outputs = bank.convolve(orders[bank.order])
            if not bank.thresholds.size:
                blocks["wins"] += _wins(outputs)
            for row, thresholds in enumerate(bank.thresholds):
                margin = _TAPS // 2 * bank.dilation  # every other row leaves out the steps that see the padding
                inner = outputs[..., margin:-margin] if (number + row) % 2 and steps > 2 * margin else outputs
                share, position = _above(inner, thresholds)
                blocks["shares"].append(share)
                blocks["positions"].append(position)
        # Kernels add up to zero, so they are nearly blind to a sequence's level, and their shares to its length.
        blocks["level"] = [figure(x, axis=2) for x in orders for figure in (np.mean, np.std, np.min, np.max)]
        blocks["level"].append(np.full((count, 1), np.log(steps), np.float32))
        points = int(np.clip(_OUTLINE_VALUES // channels, 2, 32))
        blocks["outline"] = [np.stack([resampled(one, points).ravel() for one in sequences])]
        return [np.concatenate(parts, axis=1) for parts in blocks.values()]


def _orders(sequences: Singles) -> tuple[Singles, Singles]:
    """[sequences, steps, channels] -> the values and their first differences, as [sequences, channels, steps]."""
    x = np.ascontiguousarray(sequences.transpose(0, 2, 1))
    return x, np.diff(x, prepend=x[..., :1])


def _mixtures(kernels: int, channels: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """For each kernel, a few channels at random, and most often one."""
    counts = (2 ** rng.uniform(0, np.log2(min(channels, _MOST_MIXED) + 1), kernels)).astype(np.int64)
    return np.asarray(rng.random((kernels, channels)).argsort(axis=1) < counts[:, None])


def _thresholds(bank: Bank, levels: NDArray[Any], sequences: Sequence[Singles], rng: np.random.Generator) -> Singles:
    """Each kernel's quantiles at its [rows, kernels] `levels`, on one training sequence."""
    thresholds = np.empty(levels.shape, np.float32)
    for own in np.array_split(rng.permutation(len(bank.weights)), _EXAMPLES):
        x = _orders(sequences[int(rng.integers(len(sequences)))][None])[bank.order]
        outputs = np.sort(bank._replace(weights=bank.weights[own], channels=bank.channels[own]).convolve(x)[0])
        thresholds[:, own] = outputs[np.arange(len(own)), (levels[:, own] * x.shape[2]).astype(np.int64)]
    return thresholds + _ROUNDING


def _above(outputs: Singles, thresholds: Singles) -> tuple[Singles, Singles]:
    """The share of steps at which each kernel is above its threshold, and their mean position from 0 to 1."""
    steps = outputs.shape[2]
    ramps = np.stack([np.ones(steps), np.linspace(-0.5, 0.5, steps)], axis=1).astype(np.float32)
    sums = (outputs > thresholds[:, None]).astype(np.float32) @ ramps
    return sums[..., 0] / steps, 0.5 + sums[..., 1] / np.maximum(sums[..., 0], 1)


def _wins(outputs: Singles) -> list[Singles]:
    """How strongly each kernel is the highest of its group, and how often the lowest."""
    count, _, steps = outputs.shape
    rivals, even = outputs.reshape(count, _RIVALS, -1, steps), np.full(steps, 1 / steps, np.float32)
    highest = np.maximum(rivals.max(axis=1, keepdims=True), _ROUNDING)
    lowest = np.minimum(rivals.min(axis=1, keepdims=True), -_ROUNDING)
    wins = ((rivals == highest) * highest, (rivals == lowest).astype(np.float32))
    return [np.sqrt(one @ even).reshape(count, -1) for one in wins]

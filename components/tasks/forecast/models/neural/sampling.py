"""Which windows a forecasting network trains on, and in which order."""

from collections.abc import Sequence

import numpy as np
import torch

from seqarena.components.tasks.forecast.data.series import Ints, Series
from seqarena.components.tasks.forecast.evaluation.origins import naive_error
from seqarena.components.tasks.forecast.features.panel import Panel
from seqarena.components.tasks.forecast.features.windows import WindowEncoder
from seqarena.components.tasks.forecast.models.neural.settings import WindowConfig
from seqarena.components.training.batches import Batch, Indices


class TrainingWindows:
    """Every origin of every training series, numbered. A window is gathered only when a step needs it."""

    def __init__(self, encoder: WindowEncoder, series: Sequence[Series], config: WindowConfig) -> None:
        self.encoder, self.config = encoder, config
        self.panel = Panel(encoder.spec, series, encoder.reach)
        self.naive_errors = np.array([naive_error(one.values, encoder.spec.season) for one in series])
        self.first_origins = encoder.first_origins(self.panel)
        self.counts = np.maximum(self.panel.lengths - self.first_origins, 0)
        self.first_number: Ints = np.concatenate([[0], np.cumsum(self.counts)])

    def __len__(self) -> int:
        return int(self.first_number[-1])

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        chosen = self._draw(min(len(self), self.config.windows_per_epoch), rng)
        return np.array_split(chosen, -(-len(chosen) // batch_size))

    def collate(self, indices: Indices) -> Batch:
        owner = self._owners(indices)
        origin = self.first_origins[owner] + indices - self.first_number[owner]
        windows = self.encoder.encode(self.panel.excerpts(owner, origin))
        return windows.batch(self.panel.future(owner, origin), self.naive_errors[owner])

    def _owners(self, numbers: Indices) -> Ints:
        return np.searchsorted(self.first_number, numbers, side="right") - 1

    def _draw(self, count: int, rng: np.random.Generator) -> Indices:
        """Sample window numbers. Series have equal weight, as in MASE, but those below the median length get less."""
        shares = np.minimum(self.counts, np.median(self.counts[self.counts > 0]))
        ends = np.cumsum(shares)
        # One draw from each equal slice covers the data more evenly than independent draws would.
        at = (np.arange(count) + rng.random(count)) / count * ends[-1]
        owner = np.searchsorted(ends, np.minimum(at, np.nextafter(ends[-1], 0)), side="right")
        age = ((ends[owner] - at) / shares[owner]) ** (1 + self.config.recency)
        back = np.minimum((age * self.counts[owner]).astype(np.int64), self.counts[owner] - 1)
        return rng.permutation(self.first_number[owner + 1] - 1 - back)


class ConsecutiveWindows(TrainingWindows):
    """Each row of a batch holds the window that follows the one in the same row of the batch before.

    A row starts afresh with each epoch, and after a run of at most `memory` windows of one series. An index is twice
    the window's number, plus one if the row carries on.
    """

    carries_state = True

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        window, memory = self.encoder.window, self.config.memory
        longest = min(memory, -(-int(self.counts.max()) // window))
        steps = max(-(-min(len(self), self.config.windows_per_epoch) // batch_size), longest)
        ends = self._draw(steps * batch_size, rng)
        lengths = np.minimum((ends - self.first_number[self._owners(ends)]) // window + 1, memory)
        slots = np.arange(steps * batch_size)
        bounds = np.cumsum(lengths)
        run = np.searchsorted(bounds, slots, side="right")
        to_go = bounds[run] - 1 - slots
        carries_on = (to_go < lengths[run] - 1) & (slots % steps > 0)
        indices = 2 * (ends[run] - to_go * window) + carries_on
        return list(indices.reshape(batch_size, steps).T)

    def collate(self, indices: Indices) -> Batch:
        return {**super().collate(indices // 2), "carries_on": torch.from_numpy(indices % 2 == 1)}

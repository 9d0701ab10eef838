"""`dtw`: the nearest training sequences by dynamic time warping, within a band (Sakoe and Chiba, 1978)."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from safetensors.numpy import load_file, save_file

from seqarena.components.base.errors import SkippedError
from seqarena.components.base.settings import Settings
from seqarena.components.core.estimator import Estimator
from seqarena.components.evaluation.counts import Floats
from seqarena.components.sequences.schema import Recording, SequenceSpec
from seqarena.components.sequences.values import Singles, resampled

_FILE = "neighbours.safetensors"
_MOST_CELLS = 2 * 10**8  # for one prediction, which then takes about a second
_MOST_STORED = 2 * 10**7
_CELLS_AT_ONCE, _PAIRS_AT_ONCE = 2**16, 2**13
_HELD_OUT = 0.2  # about the size of the validation part, beside the training part


class DtwConfig(Settings):
    band: float = Field(0.1, ge=0, le=1)
    """How far a step may be moved, as a share of the length. With 0 the distance is Euclidean."""
    max_steps: int = Field(256, ge=1)
    """Every sequence is stretched or shrunk to the training part's median length, or to this if it is less."""


class Dtw(Estimator[Recording, Floats]):
    """Keeps every training sequence. A task says how their distances make an output."""

    Config: ClassVar[type[DtwConfig]] = DtwConfig
    space = {"band": [0.0, 0.03, 0.1, 0.2]}  # noqa: RUF012
    training_text = "It stores every training sequence, scaled and resampled, with its target."
    thread_safe = True
    spec: SequenceSpec

    @abstractmethod
    def vote(self, distances: Floats) -> Floats:
        """[instances, training sequences] -> [instances, outputs], on the scale of `self.targets`."""

    def train(self, rows: pd.DataFrame) -> None:
        cases = self.task.cases(rows, None)
        stored = len(cases.instances) * self.steps * self.spec.channels
        if stored > _MOST_STORED or stored * (2 * self.band + 1) > _MOST_CELLS:
            raise SkippedError(
                f"comparing each request with {len(cases.instances):,} training sequences of "
                f"{self.steps * self.spec.channels:,} values would take too long"
            )
        self._keep(self._stacked(cases.instances), self.spec.encode(cases.truth).astype(np.float32))
        if self.context.deadline is not None:
            began, pilot = time.time(), cases.instances[: self._batch()]
            self.predict(pilot)
            count = _HELD_OUT * len(cases.instances) * self.context.scoring_passes
            needed, left = (time.time() - began) / len(pilot) * count, self.context.deadline - time.time()
            if needed > max(left, 1):
                raise SkippedError(
                    f"comparing about {count:,.0f} held-out sequences with the training ones would take about "
                    f"{needed:.0f} s, and its share of the budget leaves {max(left, 0):.0f} s"
                )

    def predict(self, instances: Sequence[Recording]) -> list[Floats]:
        outputs: list[Floats] = []
        for start in range(0, len(instances), size := self._batch()):
            distances = warping_distances(self._stacked(instances[start : start + size]), self.sequences, self.band)
            outputs += list(self.spec.decode(self.vote(distances)))
        return outputs

    def save(self, folder: Path) -> None:
        save_file({"sequences": self.sequences, "targets": self.targets}, folder / _FILE)

    def load(self, folder: Path) -> None:
        self._keep(**load_file(folder / _FILE))

    @property
    def steps(self) -> int:
        return int(min(self.spec.steps.median, self.config.max_steps))

    @property
    def band(self) -> int:
        return int(np.ceil(self.config.band * self.steps))

    def _keep(self, sequences: Singles, targets: Singles) -> None:
        self.sequences, self.targets, self.parameters = sequences, targets, sequences.size

    def _batch(self) -> int:
        pairs = min(_CELLS_AT_ONCE // ((self.band + 1) * self.spec.channels), _PAIRS_AT_ONCE)
        return max(pairs // len(self.targets), 1)

    def _stacked(self, instances: Sequence[Recording]) -> Singles:
        sequences = [resampled(self.spec.scaled(one.values), self.steps) for one in instances]
        return np.ascontiguousarray(np.stack(sequences, axis=-1))


def warping_distances(queries: Singles, known: Singles, band: int) -> Floats:
    """[steps, channels, queries], [steps, channels, known] -> [queries, known].

    The cells of an anti-diagonal of the cost table depend only on the two before it, so each is one array operation
    for all the pairs. Row `i + 1` of a diagonal is the cell of the query's step `i`.
    """
    steps, backwards = len(queries), known[::-1]
    shape = (steps + 2, queries.shape[2], known.shape[2])
    older, last, current = (np.full(shape, np.inf, np.float32) for _ in range(3))
    older[0] = 0
    for diagonal in range(2 * steps - 1):
        first = max(0, diagonal - steps + 1, (diagonal - band + 1) // 2)
        end = min(steps - 1, diagonal, (diagonal + band) // 2) + 1
        offset = steps - 1 - diagonal
        costs = queries[first:end, :, :, None] - backwards[offset + first : offset + end, :, None, :]
        np.square(costs, out=costs)
        cells = np.minimum(last[first:end], last[first + 1 : end + 1], out=current[first + 1 : end + 1])
        np.minimum(cells, older[first:end], out=cells)
        cells += costs[:, 0] if costs.shape[1] == 1 else costs.sum(axis=1)
        current[first] = current[end + 1] = np.inf
        older, last, current = last, current, older
    return np.asarray(np.sqrt(last[steps]), dtype=np.float64)

"""`minirocket`: ridge regression on the features of random convolutions, sized to the memory and the deadline."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from safetensors.numpy import load_file, save_file

from seqarena.components.base.settings import Settings
from seqarena.components.core.estimator import Estimator, EstimatorLearner
from seqarena.components.core.folds import FOLD, CrossValidation, Folds
from seqarena.components.core.task import Task
from seqarena.components.evaluation.counts import Floats, Ints
from seqarena.components.sequences.models.kernels import BLOCKS, Kernels
from seqarena.components.sequences.models.ridge import Ridge, fit_ridge
from seqarena.components.sequences.schema import Recording, SequenceSpec
from seqarena.components.sequences.values import Singles
from seqarena.components.training.context import FitContext

_FILE = "minirocket.safetensors"
# Where something happens, and at what level, decides some problems and only adds noise to others.
_WEIGHTS = {
    "shares": (0.5,),
    "wins": (0.5,),
    "level": (0.0, 0.1, 1.0, 10.0),
    "outline": (0.0, 0.3, 3.0),
    "positions": (0.0, 0.3, 3.0),
}
_FEWEST_FEATURES, _FEWEST_ROWS = 700, 200
_MOST_FLOATS = 2**26  # in the table of features
_LARGEST_GRAM = 4000  # rows of the matrix that is decomposed
_DECOMPOSING_SECONDS = 2.5e-10  # on one core, for each cube of its rows
_HELD_OUT = 0.2  # about the size of the validation part, beside the training part
_PILOT_ROWS, _PILOT_STEPS = 64, 4000
_BATCH = 256


class MiniRocketConfig(Settings):
    features: int = Field(10_000, ge=168, le=100_000)
    """How many thresholds are applied to the kernels' outputs. The other kinds of feature grow in step."""


class MiniRocket(Estimator[Recording, Floats]):
    """Fits the spec's encoded targets by least squares."""

    Config = MiniRocketConfig
    thread_safe = True
    spec: SequenceSpec

    def sharpness(self, held_out: Floats, targets: Floats) -> float:
        """A factor for the outputs, given each training row's when it is `held_out`."""
        return 1.0

    def train(self, rows: pd.DataFrame) -> None:
        features, targets, _ = self.prepare(rows)
        self.keep(self.solve(features, targets))

    def prepare(self, rows: pd.DataFrame) -> tuple[Singles, Floats, Ints]:
        """Draw the kernels. Return the features, the targets and the places of the `rows` that it can afford."""
        cases, rng = self.task.cases(rows, None), np.random.default_rng(self.context.seed)
        sequences = [self.spec.scaled(one.values) for one in cases.instances]
        self.kernels, count = self._affordable(sequences, rng)
        chosen = np.sort(rng.permutation(len(sequences))[:count])
        return self.kernels.features([sequences[row] for row in chosen]), self.spec.encode(cases.truth)[chosen], chosen

    def solve(self, features: Singles, targets: Floats) -> Ridge:
        """Fit the linear map. The `features` are overwritten."""
        choices = {BLOCKS.index(name): weights for name, weights in _WEIGHTS.items()}
        ridge, held_out = fit_ridge(features, targets, self.kernels.widths(), choices)
        factor = self.sharpness(held_out, targets)
        return ridge._replace(weights=factor * ridge.weights, intercept=factor * ridge.intercept)

    def predict(self, instances: Sequence[Recording]) -> list[Floats]:
        outputs: list[Floats] = []
        for start in range(0, len(instances), _BATCH):
            sequences = [self.spec.scaled(one.values) for one in instances[start : start + _BATCH]]
            outputs += list(self.spec.decode(self.ridge.predict(self.kernels.features(sequences))))
        return outputs

    def save(self, folder: Path) -> None:
        save_file(self.kernels.state() | self.ridge._asdict(), folder / _FILE)

    def load(self, folder: Path) -> None:
        state = load_file(folder / _FILE)
        self.kernels = Kernels.restore(state)
        self.keep(Ridge(*(state[name] for name in Ridge._fields)))

    def keep(self, ridge: Ridge) -> None:
        self.ridge, self.parameters = ridge, ridge.weights.size

    def _affordable(self, sequences: Sequence[Singles], rng: np.random.Generator) -> tuple[Kernels, int]:
        """The kernels, and how many sequences to fit on. What does not fit is cut from the features first."""
        features, count = self.config.features, len(sequences)
        while True:
            kernels = Kernels.draw(sequences, features, rng)
            if (most := self._most_rows(kernels, sequences)) >= count or features <= _FEWEST_FEATURES:
                break
            features = max(int(features * np.clip(most / count, 0.25, 0.7)), _FEWEST_FEATURES)
        kept = min(max(most, _FEWEST_ROWS), count)
        if (features, kept) != (self.config.features, count):
            self.notes = [
                f"To fit its time and memory, it took {features:,} of {self.config.features:,} features, "
                f"on {kept:,} of {count:,} training sequences."
            ]
        return kernels, kept

    def _most_rows(self, kernels: Kernels, sequences: Sequence[Singles]) -> int:
        """The most training sequences that there is memory and time for, with these `kernels`."""
        columns, gram = sum(kernels.widths()), float(_LARGEST_GRAM)
        most = float(_MOST_FLOATS // columns)
        if self.context.deadline is not None:
            steps = np.mean([len(one) for one in sequences])
            pilot = sequences[: int(np.clip(_PILOT_STEPS / steps, 1, _PILOT_ROWS))]
            began = time.time()
            kernels.features(pilot)
            each = max(time.time() - began, 1e-6) * steps / sum(map(len, pilot))
            left = max(self.context.deadline - time.time(), 0)
            most = min(most, 0.6 * left / (each * (1 + _HELD_OUT * self.context.scoring_passes)))
            gram = min(gram, (0.4 * left / _DECOMPOSING_SECONDS) ** (1 / 3))
        return int(most if columns <= gram else min(most, gram))


class MiniRocketLearner(EstimatorLearner[Recording, Floats]):
    """Cross-validates at little more than the cost of one fit: the kernels know no target, so the folds share them."""

    Model: type[MiniRocket] = MiniRocket

    def __init__(self, task: Task[Any, Recording, Floats]) -> None:
        super().__init__(task, self.Model, "baseline")

    def cross_validate(self, folds: Folds, config: Any, fit_context: FitContext) -> CrossValidation | None:
        model, began = self.Model(self.task, config), time.time()
        model.context = fit_context
        features, targets, chosen = model.prepare(folds.rows)
        if len(chosen) < len(folds.rows):
            return super().cross_validate(folds, config, fit_context)
        transforming, outputs = time.time() - began, []
        for number in folds.numbers:
            held_out = (folds.rows[FOLD] == number).to_numpy()
            ridge = model.solve(features[~held_out], targets[~held_out])
            outputs.append(list(model.spec.decode(ridge.predict(features[held_out]))))
        began = time.time()
        model.keep(model.solve(features, targets))
        return CrossValidation(outputs, model, transforming + time.time() - began)

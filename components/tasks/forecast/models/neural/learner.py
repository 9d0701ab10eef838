"""One global forecaster for every neural family."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.base.settings import Settings, Space, Value, combine
from seqarena.components.core.family import Family
from seqarena.components.core.task import EvaluationSet, Learner
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import STEPS, ForecastSpec
from seqarena.components.tasks.forecast.evaluation.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.features.panel import Panel, latest
from seqarena.components.tasks.forecast.features.windows import WindowEncoder, Windows
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.tasks.forecast.models.neural import settings as neural_settings
from seqarena.components.tasks.forecast.models.neural.network import Forecaster
from seqarena.components.tasks.forecast.models.neural.sampling import ConsecutiveWindows, TrainingWindows
from seqarena.components.tasks.forecast.models.neural.settings import StatelessConfig, WindowConfig
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.weights import load_weights, save_weights

if TYPE_CHECKING:
    import pandas as pd

_PREDICT_BATCH = 512
# Validation errors are correlated, so an early epoch can be the best by luck; the refit would then stop too early.
_SLACK = 0.02


class NeuralModel(NaiveFallbackModel):
    """A network as a forecaster. `memory` is the most windows that it reads in a row, or None if it is stateless."""

    def __init__(self, network: Forecaster, reader: WindowEncoder, memory: int | None) -> None:
        super().__init__(reader.spec)
        self.network, self.reader, self.memory = network, reader, memory
        self.parameters = sum(parameter.numel() for parameter in network.parameters())

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        outputs: list[Floats | None] = []
        for start in range(0, len(instances), _PREDICT_BATCH):
            some = instances[start : start + _PREDICT_BATCH]
            windows = self.windows(some)
            outputs += _answers(windows, self.offsets(self.inputs(some, windows)))
        return self.complete(instances, outputs)

    def windows(self, instances: Sequence[Series]) -> Windows:
        """The encoded window at the end of each instance."""
        return self.reader.read(latest(instances, self.reader.reach, self.spec.horizon), self.reader.steps(instances))

    def inputs(self, instances: Sequence[Series], windows: Windows) -> Iterator[Batch]:
        """The network's inputs in order: any earlier windows that warm up a stateful network, then `windows`."""
        if self.memory is None:
            yield windows.tensors()
            return
        reader, owner = self.reader, np.arange(len(instances))
        recent = [one[-(reader.reach + self.memory * reader.window) :] for one in instances]
        panel, steps = Panel(recent, reader.reach, self.spec.horizon), reader.steps(instances)
        first = reader.first_origins(steps, panel.lengths)
        begun = np.zeros(len(instances), dtype=bool)
        for back in range(self.memory - 1, 0, -1):
            origin = panel.lengths - back * reader.window
            if (origin >= first).any():
                earlier = reader.read(panel.excerpts(owner, origin), steps)
                yield earlier.tensors() | {"carries_on": torch.from_numpy(begun)}
                begun = origin >= first
        yield windows.tensors() | {"carries_on": torch.from_numpy(begun)}

    def offsets(self, inputs: Iterable[Batch]) -> Tensor:
        """The network's output for the last of `inputs`, on the CPU. No state is kept from earlier calls."""
        device, carried = self.network.levels.device, None
        with torch.no_grad():
            for batch in inputs:
                offsets, carried = self.network.offsets({name: x.to(device) for name, x in batch.items()}, carried)
        return offsets.cpu()

    def move(self, device: str) -> None:
        self.network.to(require_device(device))

    def save(self, folder: Path) -> None:
        save_weights(self.network.state_dict(), folder)


class NeuralLearner(Learner[Series, Floats]):
    kind = "neural"

    def __init__(self, spec: ForecastSpec, family: Family[Any]) -> None:
        self.spec, self.family = spec, family
        family_config: type[Settings] = family.Config
        self.Config = combine(family_config, WindowConfig if family.carries_state else StatelessConfig, TrainConfig)

    def defaults(self) -> dict[str, Value]:
        return neural_settings.defaults(self.spec) | self.known(self.family.defaults("values"))

    def space(self) -> Space:
        ours = neural_settings.space(self.spec, patches=self.family.mixes_positions)
        return ours | self.known(self.family.space("values"))

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Series] | None, config: Any, fit_context: FitContext
    ) -> NeuralModel:
        if config.transform != "auto" and STEPS[config.transform].seasonal_diff and self.spec.season == 1:
            raise InputError(f"The transform {config.transform} needs a season, and this data has none. Give --season.")
        if config.stateful and config.accumulate > 1:
            raise InputError("A stateful network carries one state for each row of a step, so it cannot accumulate.")
        torch.manual_seed(fit_context.seed)
        model = self._build(config)
        source = (model.reader, [*series_of(train, self.spec.covariates).values()], config.windows_per_epoch)
        windows = (
            ConsecutiveWindows(*source, config.recency, config.memory)
            if config.stateful
            else TrainingWindows(*source, config.recency)
        )
        if not len(windows):
            raise SkippedError("no series is long enough to give a training window")
        check = None if validation is None else _validation(model, validation, fit_context.metric)
        model.history = loop.train(model.network, windows, check, config, fit_context)
        return model

    def load(self, folder: Path, config: Any) -> NeuralModel:
        model = self._build(config)
        model.network.load_state_dict(load_weights(folder))
        model.network.eval()
        return model

    def _build(self, config: Any) -> NeuralModel:
        reader = WindowEncoder(self.spec, config.window, max(config.window, config.scale_steps), config.transform)
        patch = min(config.patch, config.window) if self.family.mixes_positions else config.window
        backbone = self.family.backbone(config, "causal" if config.stateful else "encode")
        network = Forecaster(backbone, reader, config.width, patch, skip=config.skip, sizes=config.size_inputs)
        return NeuralModel(network, reader, config.memory if config.stateful else None)


def _answers(windows: Windows, offsets: Tensor) -> list[Floats | None]:
    quantiles = windows.quantiles(offsets.double().numpy())
    return [answer if usable else None for answer, usable in zip(quantiles, windows.usable, strict=True)]


def _validation(model: NeuralModel, cases: EvaluationSet[Series], metric: str) -> loop.Validation:
    """A validation pass that scores in the user's units, on windows that are encoded only once."""
    windows = model.windows(cases.instances)
    inputs = list(model.inputs(cases.instances, windows))
    batch = windows.batch(cases.truth.actual, cases.truth.scale[cases.truth.owner])
    # A model of its own, so that passes during training are not counted among the fitted model's fallbacks.
    rehearsal = NeuralModel(model.network, model.reader, model.memory)

    def run() -> tuple[float, float]:
        offsets = model.offsets(inputs)
        loss, terms = model.network.loss(offsets, batch)
        mean_loss = float(loss / terms.clamp(min=1))
        quantiles = np.stack(rehearsal.complete(cases.instances, _answers(windows, offsets)))
        error = ForecastScorecard(quantiles, cases.truth).value(metric)
        return mean_loss, mean_loss if error is None else error

    return loop.Validation(run, len(cases.instances) * len(inputs), _SLACK)

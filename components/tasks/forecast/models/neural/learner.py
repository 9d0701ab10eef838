"""One global forecaster for every neural family."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from seqarena.components.base.errors import InputError, SkippedError
from seqarena.components.base.settings import Settings, Space, Value, combine
from seqarena.components.core.family import Family
from seqarena.components.core.task import EvaluationSet, Learner, Model, Task
from seqarena.components.tasks.forecast.data.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.data.spec import MEAN, TRANSFORMS, ForecastSpec
from seqarena.components.tasks.forecast.features.panel import Panel, latest
from seqarena.components.tasks.forecast.features.windows import WindowEncoder, Windows
from seqarena.components.tasks.forecast.models.local.forecaster import NaiveFallbackModel
from seqarena.components.tasks.forecast.models.neural import settings as neural_settings
from seqarena.components.tasks.forecast.models.neural.network import ForecastNetwork
from seqarena.components.tasks.forecast.models.neural.sampling import ConsecutiveWindows, TrainingWindows
from seqarena.components.tasks.forecast.models.neural.settings import StatelessConfig, WindowConfig
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.weights import load_weights, save_weights

_PREDICT_BATCH = 512
# Validation errors are correlated, so an early epoch can be the best by luck; the refit would then stop too early.
_SLACK = 0.02
# An update goes on from the weights for so many steps, at this share of the learning rate, whatever the data's size.
_UPDATE_STEPS, _UPDATE_RATE = 24, 0.1


class NeuralModel(NaiveFallbackModel):
    """A network as a forecaster. `memory` is the most windows that it reads in a row, or None if it is stateless."""

    def __init__(self, network: ForecastNetwork, encoder: WindowEncoder, memory: int | None) -> None:
        super().__init__(encoder.spec)
        self.network, self.encoder, self.memory = network, encoder, memory
        self.gives_mean = network.head.out_features > MEAN * self.spec.horizon
        self.parameters = sum(parameter.numel() for parameter in network.parameters())

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        outputs: list[Floats | None] = []
        for start in range(0, len(instances), _PREDICT_BATCH):
            some = instances[start : start + _PREDICT_BATCH]
            windows = self.windows(some)
            outputs += windows.quantiles(self.offsets(self.inputs(some, windows)))
        return self.with_fallback(instances, outputs)

    def windows(self, instances: Sequence[Series]) -> Windows:
        """The encoded window at the end of each instance."""
        return self.encoder.encode(latest(self.spec, instances, self.encoder.reach))

    def inputs(self, instances: Sequence[Series], windows: Windows) -> Iterator[Batch]:
        """The network's inputs in order: any earlier windows that warm up a stateful network, then `windows`."""
        if self.memory is None:
            yield windows.tensors()
            return
        encoder, owner = self.encoder, np.arange(len(instances))
        recent = [one[-(encoder.reach + self.memory * encoder.window) :] for one in instances]
        panel = Panel(self.spec, recent, encoder.reach)
        first, begun = encoder.first_origins(panel), np.zeros(len(instances), dtype=bool)
        for back in range(self.memory - 1, 0, -1):
            origin = panel.lengths - back * encoder.window
            if (origin >= first).any():
                earlier = encoder.encode(panel.excerpts(owner, origin))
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

    def __init__(self, task: Task[ForecastSpec, Series, Floats], family: Family[Any]) -> None:
        self.task, self.spec, self.family = task, task.spec, family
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
        if config.transform != "auto" and TRANSFORMS[config.transform].seasonal_diff and self.spec.season == 1:
            raise InputError(f"The transform {config.transform} needs a season, and this data has none. Give --season.")
        if config.stateful and config.accumulate > 1:
            raise InputError("A stateful network carries one state for each row of a step, so it cannot accumulate.")
        torch.manual_seed(fit_context.seed)
        return self._train(self._build(config), train, validation, config, fit_context)

    def refit(
        self, model: Model[Series, Floats], rows: pd.DataFrame, config: Any, fit_context: FitContext
    ) -> NeuralModel:
        assert isinstance(model, NeuralModel)
        torch.manual_seed(fit_context.seed)
        (twin := self._build(config)).network.load_state_dict(model.network.state_dict())
        brief = {
            "epochs": 1,
            "windows_per_epoch": min(config.windows_per_epoch, _UPDATE_STEPS * config.batch_size),
            "learning_rate": _UPDATE_RATE * config.learning_rate,
            "recency": max(config.recency, 1.0),
            "compile": False,
        }
        return self._train(twin, rows, None, config.model_copy(update=brief), fit_context)

    def _train(
        self,
        model: NeuralModel,
        train: pd.DataFrame,
        validation: EvaluationSet[Series] | None,
        config: Any,
        fit_context: FitContext,
    ) -> NeuralModel:
        sampler = ConsecutiveWindows if config.stateful else TrainingWindows
        windows = sampler(model.encoder, [*series_of(train, self.spec.covariates).values()], config)
        if not len(windows):
            raise SkippedError("no series is long enough to give a training window")
        check = None if validation is None else self._validation(model, validation, fit_context.metric)
        model.history = loop.train(model.network, windows, check, config, fit_context)
        return model

    def load(self, folder: Path, config: Any) -> NeuralModel:
        model = self._build(config)
        model.network.load_state_dict(load_weights(folder))
        model.network.eval()
        return model

    def _build(self, config: Any) -> NeuralModel:
        encoder = WindowEncoder(self.spec, config.window, max(config.window, config.scale_steps), config.transform)
        patch = min(config.patch, config.window) if self.family.mixes_positions else config.window
        backbone = self.family.backbone(config, "causal" if config.stateful else "encode")
        network = ForecastNetwork(backbone, encoder, config.width, patch, config)
        return NeuralModel(network, encoder, config.memory if config.stateful else None)

    def _validation(self, model: NeuralModel, cases: EvaluationSet[Series], metric: str) -> loop.Validation:
        """A validation pass that scores in the user's units, on windows that are encoded only once."""
        windows = model.windows(cases.instances)
        inputs = list(model.inputs(cases.instances, windows))
        batch = windows.batch(cases.truth.actual, cases.truth.scale[cases.truth.owner])
        twin = copy(model)  # so that passes during training are not counted among the fitted model's fallbacks

        def run() -> tuple[float, float]:
            offsets = model.offsets(inputs)
            loss, terms = model.network.loss(offsets, batch)
            mean_loss = float(loss / terms.clamp(min=1))
            outputs = twin.with_fallback(cases.instances, windows.quantiles(offsets))
            score = self.task.score_outputs(outputs, {}, cases).metrics.get(metric)
            return mean_loss, mean_loss if score is None else self.task.metrics[metric].error(score)

        return loop.Validation(run, len(cases.instances) * len(inputs), _SLACK)

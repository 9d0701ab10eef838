"""One global forecaster for every neural family."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load_model, save_file
from torch import Tensor

from seqarena.components.errors import SkippedError
from seqarena.components.family import Family
from seqarena.components.settings import Settings, Space, Value, combine
from seqarena.components.task import Cases, Learner
from seqarena.components.tasks.forecast.baselines import FallingBack
from seqarena.components.tasks.forecast.network import Forecaster
from seqarena.components.tasks.forecast.scorecard import ForecastScorecard
from seqarena.components.tasks.forecast.series import Floats, Series, series_of
from seqarena.components.tasks.forecast.spec import ForecastSpec
from seqarena.components.tasks.forecast.windows import TrainingWindows, Windows, windows_of
from seqarena.components.training import loop
from seqarena.components.training.control import Control, TrainConfig

if TYPE_CHECKING:
    import pandas as pd

_WEIGHTS = "weights.safetensors"
_PREDICT_BATCH = 512
_MAX_WINDOW = 1024
_PATCHES = 8


class WindowConfig(Settings):
    """How a series is presented to a network. The defaults that a run uses follow from the data."""

    window: int = Field(64, ge=2)
    """The steps of history that the network reads."""
    patch: int = Field(8, ge=1)
    """The steps that make up one position of the network's input."""
    windows_per_epoch: int = Field(16_384, ge=1)
    """The most training windows in an epoch; they are drawn afresh each time."""


class NeuralModel(FallingBack):
    def __init__(self, spec: ForecastSpec, network: Forecaster, window: int) -> None:
        super().__init__(spec)
        self.network, self.window = network, window
        self.parameters = sum(parameter.numel() for parameter in network.parameters())

    def predict(self, instances: Sequence[Series]) -> list[Floats]:
        outputs: list[Floats | None] = []
        for start in range(0, len(instances), _PREDICT_BATCH):
            windows = windows_of(self.spec, instances[start : start + _PREDICT_BATCH], self.window)
            outputs += _answers(windows, self.offsets(windows))
        return self.complete(instances, outputs)

    def offsets(self, windows: Windows) -> Tensor:
        """The network's output, on the CPU."""
        device = self.network.levels.device
        with torch.no_grad():
            inputs, steps = (torch.from_numpy(array).to(device) for array in (windows.inputs, windows.steps))
            return self.network.offsets(inputs, steps).cpu()

    def save(self, folder: Path) -> None:
        # Copies, because cuDNN keeps a recurrent layer's weights in one buffer and safetensors refuses shared memory.
        weights = {name: value.to("cpu", copy=True).contiguous() for name, value in self.network.state_dict().items()}
        save_file(weights, folder / _WEIGHTS)


class NeuralLearner(Learner[Series, Floats]):
    kind = "neural"

    def __init__(self, spec: ForecastSpec, family: Family[Any]) -> None:
        self.spec, self.family = spec, family
        family_config: type[Settings] = family.Config
        self.Config = combine(family_config, WindowConfig, TrainConfig)

    def defaults(self) -> dict[str, Value]:
        window, few = self._window(1), self.spec.typical_length * len(self.spec.series) < 2000
        ours: dict[str, Value] = {
            "window": window,
            "patch": self._patch(window),
            "batch_size": 32 if few else 128,
            "epochs": 30,
            "patience": 10,
        }
        return ours | self._known(self.family.defaults("values"))

    def space(self) -> Space:
        windows = sorted({self._window(factor) for factor in (0.25, 0.5, 1, 2)})
        patch = self._patch(self._window(1))
        ours: Space = {"window": [*windows], "epochs": [15, 30, 60]}
        if self.family.mixes_positions:
            ours["patch"] = [*sorted({min(size, windows[0]) for size in (max(patch // 2, 1), patch, 2 * patch)})]
        return ours | self._known(self.family.space("values"))

    def fit(self, train: pd.DataFrame, validation: Cases[Series] | None, config: Any, control: Control) -> NeuralModel:
        windows = TrainingWindows(self.spec, [*series_of(train).values()], config.window, config.windows_per_epoch)
        if not len(windows):
            raise SkippedError("no series is long enough to give a training window")
        torch.manual_seed(control.seed)
        model = self._build(config)
        check = None if validation is None else _validation(model, validation, control.metric)
        model.history = loop.train(model.network, windows, check, config, control)
        return model

    def load(self, folder: Path, config: Any) -> NeuralModel:
        model = self._build(config)
        load_model(model.network, folder / _WEIGHTS)
        model.network.eval()
        return model

    def _build(self, config: Any) -> NeuralModel:
        patch = min(config.patch, config.window) if self.family.mixes_positions else config.window
        network = Forecaster(self.family.backbone(config, "encode"), config.width, patch, self.spec.horizon)
        return NeuralModel(self.spec, network, config.window)

    def _known(self, settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key in self.Config.model_fields}

    def _window(self, factor: float) -> int:
        """`factor` times the usual window, in whole seasons, within half of a typical series.

        Eight seasons reach the same hour of last week.
        """
        season = self.spec.season
        longest = max(min(self.spec.typical_length // 2, _MAX_WINDOW), 2)
        usual = min(max(8 * season, 2 * self.spec.horizon, 32), longest)
        window = min(max(round(factor * usual), season, 4), longest)
        return window - window % season if window >= season else window

    def _patch(self, window: int) -> int:
        """One season if the window holds several, so that each input of a patch keeps its phase."""
        season = self.spec.season
        return season if 2 * season <= window <= 4 * _PATCHES * season and season > 1 else -(-window // _PATCHES)


def _answers(windows: Windows, offsets: Tensor) -> list[Floats | None]:
    quantiles = windows.quantiles(offsets.double().numpy())
    return [answer if usable else None for answer, usable in zip(quantiles, windows.usable, strict=True)]


def _validation(model: NeuralModel, cases: Cases[Series], metric: str) -> loop.Validation:
    """A pass that scores in the user's units, on windows that are encoded only once."""
    windows = windows_of(model.spec, cases.instances, model.window)
    batch = windows.batch(cases.truth.actual)
    # A model of its own, so that passes during training are not counted among the fitted model's fallbacks.
    rehearsal = NeuralModel(model.spec, model.network, model.window)

    def run() -> tuple[float, float]:
        offsets = model.offsets(windows)
        loss, terms = model.network.loss(offsets, batch)
        mean_loss = float(loss / terms.clamp(min=1))
        quantiles = np.stack(rehearsal.complete(cases.instances, _answers(windows, offsets)))
        error = ForecastScorecard(quantiles, cases.truth).value(metric)
        return mean_loss, mean_loss if error is None else error

    return loop.Validation(run, len(cases.instances))

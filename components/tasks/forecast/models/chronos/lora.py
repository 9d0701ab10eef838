"""Fine-tune Chronos-2 with LoRA."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from peft import get_peft_model_state_dict

from seqarena.components.base.errors import DivergedError
from seqarena.components.core.task import EvaluationSet, Task
from seqarena.components.tasks.forecast.data.series import Floats, Series
from seqarena.components.tasks.forecast.data.spec import ForecastSpec
from seqarena.components.tasks.forecast.models.chronos.choice import CHECKS
from seqarena.components.tasks.forecast.models.chronos.model import ChronosModel
from seqarena.components.tasks.forecast.models.chronos.network import ChronosNetwork
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Weights
from seqarena.components.tasks.forecast.models.pretrained.scaling import Standardised
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch, Indices, shuffled_by_length
from seqarena.components.training.context import FitContext, Point, TrainConfig
from seqarena.components.training.lora import add_adapters

_LAYERS = ["self_attention.q", "self_attention.k", "self_attention.v", "self_attention.o"]
_PATIENCE = 2
_PASS_TOKENS = {"cpu": 1024, "cuda": 8192}  # a token keeps about 1 MB of activations for the backward pass


class RandomWindows:
    """Origins from the later half of each series, whose histories are most like those that will be forecast."""

    def __init__(self, model: ChronosModel, series: Sequence[Series], steps: int) -> None:
        self.model, self.steps = model, steps
        self.series = [one for one in series if len(one) > 2]
        self.lengths = np.array([len(one) for one in self.series], dtype=np.int64)
        self.stride = int(self.lengths.max(initial=1))
        """A window's number is its series' index times this, plus its origin."""

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        owner = rng.integers(len(self.series), size=self.steps * batch_size)
        origin = rng.integers((self.lengths[owner] + 1) // 2, self.lengths[owner])
        numbers = owner * self.stride + origin
        return [numbers[batch] for batch in shuffled_by_length(origin.clip(max=self.model.context), batch_size, rng)]

    @np.errstate(all="ignore")
    def collate(self, indices: Indices) -> Batch:
        owners, origins = np.divmod(indices, self.stride)
        steps, ahead = min(int(origins.max()), self.model.context), min(self.model.spec.horizon, self.model.reach)
        windows = []
        for owner, origin in zip(owners, origins, strict=True):
            series = self.series[owner]
            window, answer = self.model.variates(series[:origin], steps), series.values[origin : origin + ahead]
            window[0, steps : steps + len(answer)] = answer
            windows.append(window[:, : steps + ahead])
        history, future, _, size = Standardised.of(*np.split(np.stack(windows), [steps], axis=-1))
        target = np.full_like(future, np.nan)
        target[:, 0] = np.where(size[:, 0] > 0, future[:, 0], np.nan)  # a constant history is never shown to the model
        future[:, 0] = np.nan
        parts = {"history": history, "future": future, "target": target}
        return {name: torch.tensor(values, dtype=torch.float32) for name, values in parts.items()}


def fine_tune(
    task: Task[ForecastSpec, Series, Floats],
    model: ChronosModel,
    series: Sequence[Series],
    cases: EvaluationSet[Series],
    config: Any,
    fit_context: FitContext,
) -> tuple[Weights, str]:
    """Train an adapter for `model` on `series`. Returns it, and a sentence on how the training went.

    The adapter is that of the best score on `cases`, and is empty if none beats the model as it comes.
    """
    checks = min(CHECKS, config.steps)
    windows = RandomWindows(model, series, config.steps // checks)
    if not windows.series:
        return {}, "It is used zero-shot, since no series is long enough to fine-tune it on."
    torch.manual_seed(fit_context.seed)
    network = ChronosNetwork(model.checkpoint, bolt=False)
    add_adapters(network.model, config.lora, _LAYERS)
    twin = copy(model)
    twin.network, twin.device = network, fit_context.device

    def score() -> tuple[float, float]:
        outputs = twin.predict(cases.instances)
        scores = task.score_outputs(outputs, task.calibrate(outputs, cases), cases).metrics
        metric = fit_context.metric if fit_context.metric in scores else "mae"
        error = task.metrics[metric].error(scores[metric])
        return error, error

    tokens = config.batch_size * model.variate_count * (min(windows.stride, model.context) // model.patch + 2)
    settings = TrainConfig(
        epochs=checks,
        batch_size=config.batch_size,
        accumulate=-(-tokens // _PASS_TOKENS[torch.device(fit_context.device).type]),
        learning_rate=config.learning_rate,
        patience=_PATIENCE,
    )
    validation = loop.Validation(score, len(cases.instances), before_training=True)
    # The search's schedulers rank networks by their epochs, and this family is not among those.
    alone = replace(fit_context, on_point=lambda _: None, checkpointing=None)
    try:
        history = loop.train(network, windows, validation, settings, alone)
    except DivergedError as error:
        return {}, f"It is used zero-shot, since its fine-tuning diverged: {error}."
    first, best, last = history.curve[0], history.best, history.curve[-1]
    if _error(best) >= _error(first):
        return {}, f"It is used zero-shot, since {last.step:,} steps of LoRA did not improve its validation score."
    weights = get_peft_model_state_dict(network.model, save_embedding_layers=False)
    gain = (_error(first) - _error(best)) / (abs(_error(first)) or 1)
    note = f"{best.step:,} steps of LoRA at rank {config.lora} improved its validation score by {gain:.1%}."
    return {name: weight.cpu().numpy() for name, weight in weights.items()}, note


def _error(point: Point) -> float:
    assert point.error is not None
    return point.error

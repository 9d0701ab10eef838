"""The learner that trains any family's encoder under a text task's head."""

from __future__ import annotations

import math
import time
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import torch
from torch import nn

from seqarena.components.base.settings import Space, Value, combine
from seqarena.components.core.family import Family, TokenEncoder
from seqarena.components.core.task import Attention, EvaluationSet, InstanceT, Learner, Model, OutputT
from seqarena.components.text import frozen
from seqarena.components.text.attention import self_attention
from seqarena.components.text.examples import Examples
from seqarena.components.text.network import Head, HeadConfig, Network, scale_learning_rate
from seqarena.components.text.task import TextTask
from seqarena.components.training import loop
from seqarena.components.training.context import FitContext, History, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.feed import BatchesFactory
from seqarena.components.training.weights import load_weights, save_weights

if TYPE_CHECKING:
    import pandas as pd

_ENCODER = "encoder"
HEAD_LR_SCALE = 10.0  # a new head has further to go than the pretrained encoder under it


class NeuralModel(Model[InstanceT, OutputT]):
    """A trained network. It predicts on the device that it is on."""

    def __init__(self, network: Network[InstanceT, OutputT]) -> None:
        self.network = network.eval()
        self.parameters = sum(parameter.numel() for parameter in network.parameters())

    def predict(self, instances: Sequence[InstanceT]) -> list[OutputT]:
        return self.network.infer(Examples(self.network.head.examples(instances)))[0]

    def attention(self, instance: InstanceT) -> Attention | None:
        """Return the self-attention over the instance's first window."""
        assert self.network.encoder is not None
        return self_attention(self.network.encoder, self.network.head.examples([instance])[0].windows[0])

    def token_encoder(self) -> TokenEncoder | None:
        return self.network.encoder if isinstance(self.network.encoder, TokenEncoder) else None

    def with_encoder(self, encoder: TokenEncoder) -> Self:
        return type(self)(Network(encoder, self.network.adapter, self.network.head))

    def move(self, device: str) -> None:
        self.network.to(require_device(device))

    def save(self, folder: Path) -> None:
        assert self.network.encoder is not None
        (folder / _ENCODER).mkdir()
        self.network.encoder.save(folder / _ENCODER)
        save_weights(self.network.state_dict(), folder)


class NeuralLearner(Learner[InstanceT, OutputT]):
    """Trains a family's encoder with a task's head. A task subclasses this to supply the head."""

    HeadConfig: ClassVar[type[HeadConfig]]
    least_steps: ClassVar[int] = 400
    """The optimizer steps that training from scratch needs. A small file gets more epochs, to come near it."""

    def __init__(self, task: TextTask[Any, InstanceT, OutputT], family: Family[Any]) -> None:
        self.task, self.family = task, family
        self.kind = "pretrained" if family.pretrained else "neural"
        freezing = [frozen.FreezeConfig] if family.pretrained else []
        parts: list[Any] = [family.Config, self.HeadConfig, *freezing, TrainConfig]
        self.Config = combine(*parts)

    @abstractmethod
    def head(self, encoder: TokenEncoder, config: Any) -> Head[InstanceT, OutputT]:
        """A new head for `encoder`."""

    def defaults(self) -> dict[str, Value]:
        values = self.known(self.family.defaults("tokens"))
        return values | self._fitted_to_data(values)

    def space(self) -> Space:
        settled = self._fitted_to_data(self.known(self.family.defaults("tokens")))
        return {key: values for key, values in self.known(self.family.space("tokens")).items() if key not in settled}

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[InstanceT] | None, config: Any, fit_context: FitContext
    ) -> NeuralModel[InstanceT, OutputT]:
        torch.manual_seed(fit_context.seed)
        encoder = self.family.encoder(config, self.task.texts(train), cased=self.task.cased)
        network = Network(encoder, nn.Identity(), self.head(encoder, config)).to(fit_context.device)

        def make_batches(rows: pd.DataFrame) -> Examples:
            return Examples(network.head.training_set(self.task.cases(rows, None))[0])

        examples, notes = network.head.training_set(self.task.cases(train, None))
        train_batches, checks = Examples(examples), Examples(network.head.labelled(validation) if validation else [])
        plan = self._plan(network, train_batches, checks, config, fit_context) if self.family.pretrained else None
        if plan and plan.frozen:
            fit_context = fit_context.earlier(plan.reserve)
            checks = frozen.cache_features(network, checks)
            sample = frozen.cache_sample(network, train_batches, plan.share, fit_context)
            history = self._train_head(network, sample, checks, validation, config, fit_context)
            part = f" on {len(sample):,} of {len(train_batches):,} texts" if len(sample) < len(train_batches) else ""
            part += " of the sample alone" if fit_context.stream else ""
            notes.append(f"The encoder was frozen and only a light head was trained{part}: {plan.reason}.")
        else:
            if plan:
                scale_learning_rate(network.head, HEAD_LR_SCALE)
                notes.append(f"The whole encoder was fine-tuned: {plan.reason}.")
            history = self._train(network, train_batches, checks, validation, config, fit_context, make_batches)
        model = NeuralModel(network)
        model.history, model.notes = history, notes
        return model

    def load(self, folder: Path, config: Any) -> NeuralModel[InstanceT, OutputT]:
        encoder = self.family.restore_encoder(config, folder / _ENCODER)
        weights = load_weights(folder)
        adapted = any(name.startswith("adapter.") for name in weights)
        network = Network(
            encoder, frozen.Adapter(encoder.width) if adapted else nn.Identity(), self.head(encoder, config)
        )
        network.load_state_dict(weights)
        return NeuralModel(network)

    def _fitted_to_data(self, values: dict[str, Value]) -> dict[str, Value]:
        """The settings of the loop that must differ from the family's, on few rows or on long texts."""
        usual = TrainConfig.model_validate({key: values[key] for key in values.keys() & TrainConfig.model_fields})
        spec = self.task.spec
        words_in_a_step, least_steps, most_epochs = (
            (2048, 100, 15) if self.family.pretrained else (8192, self.least_steps, 50)
        )
        batch_size = min(usual.batch_size, max(min(spec.rows // 8, int(words_in_a_step / spec.lengths.mean)), 4))
        steps = math.ceil(spec.rows / batch_size)
        fitted: dict[str, Value] = {
            "batch_size": batch_size,
            "epochs": max(usual.epochs, min(math.ceil(least_steps / steps), most_epochs)),
            "patience": max(usual.patience, math.ceil(least_steps / 4 / steps)),
        }
        return {key: value for key, value in fitted.items() if value != getattr(usual, key)}

    def _plan(
        self,
        network: Network[InstanceT, OutputT],
        train_batches: Examples,
        checks: Examples,
        config: Any,
        fit_context: FitContext,
    ) -> frozen.Plan:
        deadline, process_group = fit_context.deadline, ProcessGroup(fit_context.device)
        if config.frozen == "auto" and fit_context.sharded_on:
            # The whole model is on the CPU, where a timing would mislead.
            return frozen.Plan(frozen=False, reason="it is sharded")
        if config.frozen is False or deadline is None:
            reason = "there was no deadline" if config.frozen == "auto" else f"frozen is {str(config.frozen).lower()}"
            return frozen.Plan(frozen=config.frozen is True, reason=reason)
        # Only the measurements are broadcast: every worker then reaches the same plan, or raises the same error.
        speed, seconds = process_group.broadcast(
            lambda: (frozen.measure(network, train_batches, process_group.size), deadline - time.time())
        )
        return frozen.plan(speed, train_batches, checks, seconds, may_fine_tune=config.frozen == "auto")

    def _train_head(
        self,
        network: Network[InstanceT, OutputT],
        train_batches: Examples,
        checks: Examples,
        validation: EvaluationSet[InstanceT] | None,
        config: Any,
        fit_context: FitContext,
    ) -> History:
        assert network.encoder is not None
        network.adapter = adapter = frozen.Adapter(network.encoder.width)
        adapter.standardise(train_batches)
        # The trial's own schedule is one for fine-tuning: far too short and too gentle for a head alone.
        epochs = min(max(12, math.ceil(600 * config.batch_size / len(train_batches))), 60)
        schedule = TrainConfig(epochs=epochs, patience=epochs // 2, batch_size=config.batch_size, weight_decay=0.1)
        return self._train(
            Network(None, adapter, network.head), train_batches, checks, validation, schedule, fit_context
        )

    def _train(
        self,
        network: Network[InstanceT, OutputT],
        train_batches: Examples,
        checks: Examples,
        validation: EvaluationSet[InstanceT] | None,
        config: TrainConfig,
        fit_context: FitContext,
        make_batches: BatchesFactory | None = None,
    ) -> History:
        if validation is None:
            return loop.train(network, train_batches, None, config, fit_context, make_batches)

        def validate() -> tuple[float, float]:
            outputs, loss = network.infer(checks)
            card = self.task.score(self.task.postprocess(validation.instances, outputs, {}), validation)
            return loss, self.task.metrics[fit_context.metric].error(card.metrics[fit_context.metric])

        return loop.train(
            network, train_batches, loop.Validation(validate, len(checks)), config, fit_context, make_batches
        )

"""The learner that trains any family's encoder under a text task's head."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import nn

from seqarena.components.base.settings import Overrides, Space, Value
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import Family, TokenEncoder
from seqarena.components.core.folds import FOLD, CrossValidation, Folds
from seqarena.components.core.task import Attention, Calibration, EvaluationSet, InstanceT, Model, OutputT
from seqarena.components.text import frozen
from seqarena.components.text.embeddings import EmbeddingFit
from seqarena.components.text.examples import Examples
from seqarena.components.text.learner import NetworkLearner
from seqarena.components.text.network import HEAD_LR_SCALE, EmbeddingConfig, Head, Network, self_attention
from seqarena.components.text.operating_point import tune_background
from seqarena.components.text.task import TokenTask
from seqarena.components.training import loop
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.lora import merge_adapters
from seqarena.components.training.weights import load_weights, save_weights, scale_learning_rate

_ENCODER = "encoder"
_FROZEN = "The encoder was frozen and only a light head was trained{}: {}."
_CONTRASTIVE_BATCH, _CONTRASTIVE_WORDS = 64, 4096  # the most texts in a batch, and about the most words
_CONTRASTIVE_STEPS, _CONTRASTIVE_EPOCHS = 16, (2, 6)


class NeuralModel(Model[InstanceT, OutputT]):
    """A trained network. It predicts on the device that it is on."""

    thread_safe = True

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

    def exportable(self, calibration: Calibration) -> ExportableEncoder:
        network = self.network
        assert network.encoder is not None
        described = network.head.exportable(network.encoder, calibration)
        return described if isinstance(network.adapter, nn.Identity) else replace(described, adapter=network.adapter)

    def move(self, device: str) -> None:
        self.network.to(require_device(device))

    def save(self, folder: Path) -> None:
        assert self.network.encoder is not None
        (folder / _ENCODER).mkdir()
        self.network.encoder.save(folder / _ENCODER)
        save_weights(self.network.state_dict(), folder)


class NeuralLearner(NetworkLearner[InstanceT, OutputT]):
    """Trains a family's encoder under a task's `Head`."""

    task: TokenTask[Any, InstanceT, OutputT]
    most_epochs = 50

    def __init__(
        self, task: TokenTask[Any, InstanceT, OutputT], family: Family[Any], head: type[Head[InstanceT, OutputT]]
    ) -> None:
        super().__init__(task, family, family.Config, head.Config, *[head.Pretrained] * family.pretrained, TrainConfig)
        self.head, self.least_steps = head, head.least_steps

    def batching(self, usual: TrainConfig) -> tuple[dict[str, Value], int]:
        spec, words_in_a_step = self.task.spec, 2048 if self.family.pretrained else 8192
        batch_size = min(usual.batch_size, max(min(spec.rows // 8, int(words_in_a_step / spec.lengths.mean)), 4))
        return {"batch_size": batch_size}, math.ceil(spec.rows / batch_size)

    def defaults(self) -> dict[str, Value]:
        return self.head.defaults(self.task.spec, super().defaults(), pretrained=self.family.pretrained)

    def defaults_given(self, stated: Overrides) -> dict[str, Value]:
        defaults, spec = super().defaults_given(stated), self.task.spec
        if stated.get("contrastive") is not True:
            return defaults
        batch_size = min(max(int(_CONTRASTIVE_WORDS / spec.lengths.mean), 8), _CONTRASTIVE_BATCH)
        epochs = np.clip(math.ceil(_CONTRASTIVE_STEPS / math.ceil(spec.rows / batch_size)), *_CONTRASTIVE_EPOCHS)
        return defaults | self.known({"batch_size": batch_size, "epochs": int(epochs), "dropout": 0.0})

    def space(self) -> Space:
        return self.head.space(self.task.spec, pretrained=self.family.pretrained) | super().space()

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[InstanceT] | None, config: Any, fit_context: FitContext
    ) -> NeuralModel[InstanceT, OutputT]:
        network = trained = self._network(train, config, fit_context)
        head = network.head
        examples, notes = head.training_set(self.task.cases(train, None))
        batches, checks = Examples(examples), Examples(head.labelled(validation) if validation else [])
        if getattr(config, "contrastive", False):
            both, rows = Examples([*examples, *checks.examples]), np.arange(len(examples))
            fitting = EmbeddingFit(network, config, fit_context)
            fitting.finish(fitting.embed_contrastively(both, [rows], checks)[0][0], rows)
            return _with_linear_head(fitting, notes + ["It learnt from the sample alone."] * bool(fit_context.stream))

        plan = (
            frozen.plan(network, batches, checks, config.frozen, config, fit_context)
            if self.family.pretrained
            else None
        )
        standardization = None
        if plan and plan.frozen:
            fit_context = fit_context.earlier(plan.check_seconds)
            checks = frozen.cache_features(network, checks)
            batches = frozen.cache_sample(network, batches, plan.share, fit_context)
            part = f" on {len(batches):,} of {len(examples):,} texts" if len(batches) < len(examples) else ""
            part += " of the sample alone" if fit_context.stream else ""
            notes.append(_FROZEN.format(part, plan.reason))
            if isinstance(config, EmbeddingConfig):
                fitting = EmbeddingFit(network, config, fit_context)
                fitting.finish(fitting.embed(Examples([*batches.examples, *checks.examples])), np.arange(len(batches)))
                return _with_linear_head(fitting, notes)
            standardization = frozen.Standardization.of(batches)
            standardization.apply(Examples([*batches.examples, *checks.examples]))
            trained, config = Network(None, nn.Identity(), head), frozen.head_schedule(batches, config.batch_size)
        elif plan:
            scale_learning_rate(head, HEAD_LR_SCALE)
            notes.append(f"The whole encoder was fine-tuned: {plan.reason}.")

        def make_batches(rows: pd.DataFrame) -> Examples:
            return Examples(head.training_set(self.task.cases(rows, None))[0])

        def error_of(outputs: list[OutputT]) -> float:
            assert validation is not None
            score = self.task.score_validation(outputs, {}, validation).metrics[fit_context.metric]
            return self.task.metrics[fit_context.metric].error(score)

        def validate() -> tuple[float, float]:
            outputs, loss = trained.infer(checks)
            return loss, error_of(outputs)

        shifts = bool(plan and validation and head.background_bias() is not None)
        check = loop.Validation(validate, len(checks), later_passes=shifts) if validation else None
        if check and plan and not plan.frozen:  # a large encoder's test can take as long as its training
            later = shifts + fit_context.scoring_passes - 1
            check = replace(check, later_passes=later, seconds=plan.check_seconds)
        history = loop.train(trained, batches, check, config, fit_context, make_batches if trained is network else None)
        if shifts and ProcessGroup(fit_context.device).rank == 0:  # the others are not left with the best weights
            notes += tune_background(trained, checks, error_of)
        if standardization:
            standardization.fold_into(head.input_layer())
        merge_adapters(network)
        model = NeuralModel(network)
        model.history, model.notes, model.settled = history, notes, {"frozen": plan.frozen} if plan else {}
        return model

    def cross_validate(self, folds: Folds, config: Any, fit_context: FitContext) -> CrossValidation | None:
        """For a linear head on embeddings, which needs no validation part to stop. Frozen ones are computed once."""
        is_contrastive = getattr(config, "contrastive", False)
        if not (is_contrastive or (isinstance(config, EmbeddingConfig) and config.frozen is True)):
            return None
        began, network = time.time(), self._network(folds.rows, config, fit_context)
        cases, fold = self.task.cases(folds.rows, None), folds.rows[FOLD].to_numpy()
        notes, examples = network.head.training_set(cases)[1], Examples(network.head.labelled(cases))
        held_out = [np.flatnonzero(fold == number) for number in folds.numbers]
        trainings, every_row = [np.flatnonzero(fold != number) for number in folds.numbers], np.arange(len(fold))
        fitting = EmbeddingFit(network, config, fit_context)
        checks = Examples([examples.examples[row] for row in held_out[0].tolist()])
        refit_seconds = time.time() - began
        if is_contrastive:
            (*by_fold, whole), seconds = fitting.embed_contrastively(examples, [*trainings, every_row], checks)
        elif (plan := frozen.plan(network, examples, checks, True, config, fit_context)).share < 1:
            return None  # there is time for a sample of the rows at most
        else:
            began, whole = time.time(), fitting.embed(examples)
            by_fold, seconds = [whole] * len(trainings), time.time() - began
            notes.append(_FROZEN.format("", plan.reason))
        outputs = fitting.choose(list(zip(by_fold, trainings, held_out, strict=True)))
        fitting.finish(whole, every_row)
        return CrossValidation(outputs, _with_linear_head(fitting, notes), refit_seconds + seconds)

    def load(self, folder: Path, config: Any) -> NeuralModel[InstanceT, OutputT]:
        encoder = self.family.restore_encoder(config, folder / _ENCODER)
        weights = load_weights(folder)
        is_adapted = any(name.startswith("adapter.") for name in weights)
        adapter = frozen.Adapter(encoder.width) if is_adapted else nn.Identity()
        network = Network(encoder, adapter, self.head.build(self.task.spec, encoder, config))
        network.load_state_dict(weights)
        return NeuralModel(network)

    def _network(self, train: pd.DataFrame, config: Any, fit_context: FitContext) -> Network[InstanceT, OutputT]:
        torch.manual_seed(fit_context.seed)
        encoder = self.family.encoder(config, self.task.texts(train), cased=self.task.cased)
        return Network(encoder, nn.Identity(), self.head.build(self.task.spec, encoder, config)).to(fit_context.device)


def _with_linear_head(fitting: EmbeddingFit, notes: Sequence[str]) -> NeuralModel[Any, Any]:
    merge_adapters(fitting.network)
    model = NeuralModel(fitting.network)
    model.notes, model.settled = [*notes, *fitting.notes], fitting.settled
    return model

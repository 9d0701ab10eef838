"""One many-to-one network for every neural family: patches of steps, the backbone, pooling and a linear layer."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.settings import Settings, Space, Value, combine
from seqarena.components.core.family import Family
from seqarena.components.core.task import EvaluationSet, Learner, Model, Task
from seqarena.components.evaluation.counts import Floats
from seqarena.components.sequences.schema import Recording, SequenceSpec
from seqarena.components.sequences.values import Singles, resampled
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch, Indices, pad, shuffled_by_length, sorted_by_length
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.weights import load_weights, save_weights

Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]

_USUAL_PATCHES = 48
_FLAT_STEPS, _FLAT_VALUES = 128, 2048  # for a family that reads the whole sequence as one position
_PREDICT_POSITIONS = 2**13
_USUAL_STEPS = 600  # of the optimiser, where the data is small


class PatchConfig(Settings):
    """How a sequence is presented to a network, and how its states become one output."""

    patch: int = Field(1, ge=1)
    """The steps that make up one position of the network's input."""
    max_patches: int = Field(512, ge=1)
    """A sequence of more positions is shrunk to this many, by averaging."""
    pooling: Literal["all", "last", "mean", "max"] = "all"
    """`all` joins the other three."""
    head_dropout: float = Field(0.1, ge=0, lt=1)


class SequenceNetwork(nn.Module):
    """Reads each step's scaled values and their changes, and gives the spec's encoded targets."""

    def __init__(self, spec: SequenceSpec, family: Family[Any], config: Any, loss: Loss) -> None:
        super().__init__()
        self.spec, self.config, self.loss, self.is_flat = spec, config, loss, not family.mixes_positions
        self.poolings = ("last", "mean", "max") if config.pooling == "all" else (config.pooling,)
        self.embed = nn.Linear(2 * spec.channels * config.patch, config.width)
        self.backbone = family.backbone(config, "encode")
        self.dropout = nn.Dropout(config.head_dropout)
        self.output = nn.Linear(len(self.poolings) * self.backbone.width + 1, spec.outputs)

    def patches(self, instance: Recording) -> Singles:
        """[positions, inputs]. The last patch is filled up with the last step, so it needs no mask of its own."""
        patch, values = self.config.patch, self.spec.scaled(instance.values)
        changes = np.diff(values, axis=0, prepend=values[:1]) / np.array(self.spec.change, np.float32)
        steps = np.concatenate([values, changes], axis=1)
        steps = resampled(steps, patch if self.is_flat else min(len(steps), patch * self.config.max_patches))
        return np.pad(steps, ((0, -len(steps) % patch), (0, 0)), mode="edge").reshape(-1, self.embed.in_features)

    def scores(self, batch: Batch) -> Tensor:
        """[batch, outputs]."""
        mask = batch["mask"]
        states = self.backbone(self.embed(batch["patches"]), mask)
        pooled = torch.cat([self._pooled(how, states, mask) for how in self.poolings], dim=-1)
        scores: Tensor = self.output(torch.cat([self.dropout(pooled), batch["length"]], dim=-1))
        return scores.float()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.loss(self.scores(batch), batch["targets"]), batch["mask"][:, 0].sum()

    def _pooled(self, how: str, states: Tensor, mask: Tensor) -> Tensor:
        if how == "last":
            return self.backbone.last(states, mask)
        if how == "max":
            return states.masked_fill(~mask[..., None], -torch.inf).amax(1)
        return states.masked_fill(~mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True)


class Examples:
    """Sequences as a network's batches, with their `targets` if they are known."""

    def __init__(self, network: SequenceNetwork, instances: Sequence[Recording], targets: Floats | None = None) -> None:
        self.patches = [network.patches(one) for one in instances]
        self.positions = np.array([len(one) for one in self.patches], dtype=np.int64)
        # Pooling hides how long a sequence is, which may well be what tells it apart.
        steps = network.spec.steps
        lengths = np.clip([len(one.values) for one in instances], steps.shortest, steps.longest) / steps.median
        self.columns = {"length": torch.tensor(np.log(lengths)[:, None], dtype=torch.float32)}
        if targets is not None:
            self.columns["targets"] = torch.tensor(targets, dtype=torch.float32)

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        return shuffled_by_length(self.positions, batch_size, rng)

    def collate(self, indices: Indices) -> Batch:
        patches, mask = pad([self.patches[index] for index in indices])
        return {"patches": patches, "mask": mask, **{name: cells[indices] for name, cells in self.columns.items()}}


@dataclass
class NeuralModel(Model[Recording, Floats]):
    network: SequenceNetwork

    def __post_init__(self) -> None:
        self.parameters = sum(parameter.numel() for parameter in self.network.parameters())

    def predict(self, instances: Sequence[Recording]) -> list[Floats]:
        return self.outputs(self.scores(Examples(self.network, instances))) if instances else []

    def scores(self, examples: Examples) -> Tensor:
        """The network's [examples, outputs], on the CPU."""
        device = self.network.output.weight.device
        scores = torch.empty(len(examples.patches), self.network.spec.outputs)
        with torch.no_grad():
            for indices in sorted_by_length(examples.positions, _PREDICT_POSITIONS):
                batch = {name: cells.to(device) for name, cells in examples.collate(indices).items()}
                scores[indices] = self.network.scores(batch).cpu()
        return scores

    def outputs(self, scores: Tensor) -> list[Floats]:
        return list(self.network.spec.decode(scores.double().numpy()))

    def move(self, device: str) -> None:
        self.network.to(require_device(device))

    def save(self, folder: Path) -> None:
        save_weights(self.network.state_dict(), folder)


class NeuralLearner(Learner[Recording, Floats]):
    """A task adds the loss."""

    kind = "neural"

    def __init__(self, task: Task[Any, Recording, Floats], family: Family[Any]) -> None:
        self.task, self.family = task, family
        self.spec: SequenceSpec = task.spec
        family_config: type[Settings] = family.Config
        self.Config = combine(family_config, PatchConfig, TrainConfig)

    @staticmethod
    @abstractmethod
    def loss(scores: Tensor, targets: Tensor) -> Tensor:
        """The sum of the losses of [batch, outputs] `scores`, given the encoded targets."""

    def defaults(self) -> dict[str, Value]:
        batch_size = 16 if self.spec.sequences < 500 else 32 if self.spec.sequences < 5000 else 64
        epochs = int(np.clip(_USUAL_STEPS * batch_size // self.spec.sequences, 15, 60))
        ours: dict[str, Value] = {
            "patch": self._patch(),
            "batch_size": batch_size,
            "epochs": epochs,
            "patience": epochs // 2,
            "decay": "cosine",
            "weight_decay": 0.1,
        }
        # A forecaster reads towards the future. Here both ends of a sequence matter alike.
        return ours | self.known({**self.family.defaults("values"), "bidirectional": True})

    def space(self) -> Space:
        patch = self._patch()
        patches: list[Value] = [*sorted({max(patch // 2, 1), patch, 2 * patch})]
        ours: Space = {"patch": patches, "pooling": ["all", "mean", "max"], "head_dropout": [0.0, 0.1, 0.3]}
        return ours | self.known(self.family.space("values"))

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Recording] | None, config: Any, fit_context: FitContext
    ) -> NeuralModel:
        torch.manual_seed(fit_context.seed)
        model, cases = self._build(config), self.task.cases(train, None)
        examples = Examples(model.network, cases.instances, self.spec.encode(cases.truth))
        check = None if validation is None else self._validation(model, validation, fit_context.metric)
        model.history = loop.train(model.network, examples, check, config, fit_context)
        return model

    def load(self, folder: Path, config: Any) -> NeuralModel:
        model = self._build(config)
        model.network.load_state_dict(load_weights(folder))
        model.network.eval()
        return model

    def _build(self, config: Any) -> NeuralModel:
        return NeuralModel(SequenceNetwork(self.spec, self.family, config, self.loss))

    def _patch(self) -> int:
        steps = self.spec.steps.median
        if self.family.mixes_positions:
            return math.ceil(steps / _USUAL_PATCHES)
        return min(steps, _FLAT_STEPS, max(_FLAT_VALUES // self.spec.channels, 8))

    def _validation(self, model: NeuralModel, cases: EvaluationSet[Recording], metric: str) -> loop.Validation:
        examples = Examples(model.network, cases.instances, self.spec.encode(cases.truth))

        def run() -> tuple[float, float]:
            scores = model.scores(examples)
            loss = float(self.loss(scores, examples.columns["targets"])) / len(scores)
            if not math.isfinite(loss):  # the loop reports that, and a metric could not take the outputs
                return loss, loss
            score = self.task.score_outputs(model.outputs(scores), {}, cases).metrics.get(metric)
            return loss, loss if score is None else self.task.metrics[metric].error(score)

        return loop.Validation(run, len(cases.instances))

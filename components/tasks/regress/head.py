"""The neural head: one linear layer on a text's pooled states, which learns the standardised target."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration
from seqarena.components.evaluation.counts import Floats
from seqarena.components.tasks.regress.schema import RegressSpec
from seqarena.components.tasks.regress.siamese import SiameseHead
from seqarena.components.text.network import Head
from seqarena.components.text.pooling import PooledConfig, PooledHead
from seqarena.components.training.batches import Batch

_NEAR = 0.5  # standard deviations of the target, within which contrastive fine-tuning takes two texts to be alike


class RegressConfig(PooledConfig):
    pair_encoding: Literal["cross", "siamese"] = "cross"
    """Read the two texts of a pair together, or each by itself. `siamese` suits only scores of similarity."""


class RegressHead(PooledHead):
    """Gives one number, in the target's own unit."""

    Config = RegressConfig
    spec: RegressSpec

    def __init__(self, spec: RegressSpec, encoder: TokenEncoder, config: PooledConfig) -> None:
        super().__init__(spec, encoder, config, 1)

    @classmethod
    def build(cls, spec: RegressSpec, encoder: TokenEncoder, config: RegressConfig) -> Head[Any, Any]:
        return (SiameseHead if config.pair_encoding == "siamese" else cls)(spec, encoder, config)

    def targets(self, truth: Sequence[float]) -> NDArray[np.float32]:
        return self.spec.scale.standardize(truth).astype(np.float32)

    def strata(self, targets: Tensor) -> Tensor:
        return (targets[:, 0] / _NEAR).floor().long()

    def likeness(self, targets: Tensor) -> Tensor:
        return (-((targets - targets.T) / _NEAR).square()).exp()

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return (scores - batch["targets"]).square().sum(), torch.ones_like(scores).sum()

    def decode(self, scores: Tensor, batch: Batch) -> list[Floats]:
        return list(self.spec.scale.restore(super().decode(scores, batch)))

    def linear_layer(self) -> tuple[Tensor, Tensor]:
        (weight, bias), scale = super().linear_layer(), self.spec.scale
        return weight * scale.std, bias * scale.std + scale.mean

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        config = {"problem_type": "regression"}
        return self._exportable(encoder, ["value"], lambda prediction: [prediction["value"]], config)

"""The neural head: a sigmoid for each label, on a text's pooled states."""

from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.settings import Space
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration
from seqarena.components.tasks.multilabel.schema import Indicators, MultilabelSpec
from seqarena.components.text.pooling import PooledConfig, PooledHead
from seqarena.components.training.batches import Batch


class MultilabelConfig(PooledConfig):
    balance: float = Field(0.5, ge=0, le=1)
    """A label's positive rows weigh its odds against to this power, so that a short training learns rare labels."""


class MultilabelHead(PooledHead):
    """Gives the log odds of each label."""

    Config = MultilabelConfig
    spec: MultilabelSpec
    log_weights: Tensor

    def __init__(self, spec: MultilabelSpec, encoder: TokenEncoder, config: MultilabelConfig) -> None:
        super().__init__(spec, encoder, config, len(spec.labels))
        priors = torch.from_numpy(spec.prior_logits).float()
        self.register_buffer("log_weights", config.balance * (-priors).clamp(min=0), persistent=False)
        # From a bias of zero, the first steps would be spent on learning that most labels are absent.
        with torch.no_grad():
            self.output.get_parameter("1.bias").copy_(priors)

    @classmethod
    def space(cls, spec: MultilabelSpec, *, pretrained: bool) -> Space:
        return {"balance": [0.0, 0.5], **super().space(spec, pretrained=pretrained)}

    def targets(self, truth: Sequence[Sequence[str]]) -> Indicators:
        return self.spec.targets(truth)

    def strata(self, targets: Tensor) -> Tensor:
        """Each row's rarest label. The rows without any are one more stratum."""
        rarest = (targets / targets.sum(0).clamp(min=1)).argmax(1)
        return rarest.where(targets.any(1), targets.shape[1])

    def likeness(self, targets: Tensor) -> Tensor:
        """The Jaccard index of two rows' labels. Rows without any have nothing in common."""
        shared, sizes = targets.float() @ targets.float().T, targets.sum(1)
        return shared / (sizes[:, None] + sizes - shared).clamp(min=1)

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        # A weight multiplies the odds that are learnt. Adding its logarithm here keeps it out of the scores.
        losses = nn.functional.binary_cross_entropy_with_logits(
            scores + self.log_weights, batch["targets"].float(), pos_weight=self.log_weights.exp(), reduction="none"
        )
        return losses.sum(), torch.ones_like(losses[:, 0]).sum()

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        labels, fitted = self.spec.labels, calibration.get("thresholds", {})
        rule = "A label applies if its score reaches its threshold, which is under `thresholds` in config.json."
        thresholds = {label: fitted.get(label, 0.5) for label in labels}
        return self._exportable(
            encoder,
            labels,
            lambda prediction: [prediction["scores"][label] for label in labels],
            {"problem_type": "multi_label_classification", "thresholds": thresholds},
            slope=calibration.get("slope", 1.0),
            intercept=calibration.get("intercept", 0.0),
            notes=[rule + " If none does, seqarena gives the likeliest." * self.spec.always_labelled],
        )

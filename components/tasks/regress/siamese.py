"""The head for scores of similarity: each text of a pair is encoded by itself, and the two are then compared."""

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Calibration, EvaluationSet
from seqarena.components.evaluation.counts import Floats
from seqarena.components.tasks.regress.schema import RegressSpec
from seqarena.components.text.documents import Document
from seqarena.components.text.examples import Example
from seqarena.components.text.network import Head
from seqarena.components.training.batches import Batch

# The line that maps a sentence encoder's two similarities to standardised scores, before any training.
_WEIGHT, _BIAS = 1.9, -2.55
_LEAST_NORM = 1e-6


class SiameseHead(Head[Document, Floats]):
    """A linear function of two similarities: the cosine of the texts' mean states, and how well their tokens align.

    A sentence encoder was trained to compare texts in this way, so it starts far ahead of one that reads both at once.
    """

    spec: RegressSpec

    def __init__(self, spec: RegressSpec, encoder: TokenEncoder, config: Any) -> None:
        if not spec.pairs:
            raise InputError("The setting pair_encoding: siamese compares two texts, and the data has single ones.")
        if getattr(config, "contrastive", False):
            raise InputError("A siamese model has no embedding of a pair to fine-tune contrastively.")
        super().__init__(spec, encoder, config)
        self.output, sign = nn.Linear(2, 1), math.copysign(1, spec.overlap_correlation)
        nn.init.constant_(self.output.weight, sign * _WEIGHT)
        nn.init.constant_(self.output.bias, sign * _BIAS)

    def examples(self, instances: Sequence[Document]) -> list[Example]:
        template = self.template
        return [
            Example([template.fill(template.ids(text)[: template.room]) for text in (one.text, one.text_pair)], 1)
            for one in instances
        ]

    def labelled(self, cases: EvaluationSet[Document]) -> list[Example]:
        targets = self.spec.scale.standardize(cases.truth).astype(np.float32)[:, None]
        return [
            one.with_arrays(targets=target) for one, target in zip(self.examples(cases.instances), targets, strict=True)
        ]

    def training_set(self, cases: EvaluationSet[Document]) -> tuple[list[Example], list[str]]:
        examples = self.labelled(cases)
        cut = sum(any(len(window.ids) == self.max_length for window in one.windows) for one in examples)
        note = f"In {counted(cut, 'training pair')}, only the first {self.max_length} tokens of a text were read."
        return examples, [note] if cut else []

    def features(self, encoder: TokenEncoder, states: Tensor, batch: Batch) -> Tensor:
        mask = batch["mask"]
        states = states.float().masked_fill(~mask[..., None], 0)
        # In bfloat16, cosines near 1 would be too coarse to rank.
        with torch.autocast(states.device.type, enabled=False):
            cosine = nn.functional.cosine_similarity(states[0::2].sum(1), states[1::2].sum(1))
            # Each token is matched with the other text's nearest, as in BERTScore. Function words have short states.
            norms = states.norm(dim=-1)
            units = states / norms.clamp(min=_LEAST_NORM)[..., None]
            cosines = units[0::2] @ units[1::2].transpose(1, 2)
            alignment = _coverage(cosines, norms[0::2], mask[1::2]) + _coverage(cosines.mT, norms[1::2], mask[0::2])
        return torch.stack([cosine, alignment / 2], dim=-1)[:, None]

    def input_layer(self) -> nn.Linear:
        return self.output

    def vectors(self, features: Tensor, batch: Batch) -> Tensor:
        return features[:, 0]

    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        scores: Tensor = self.output(self.vectors(features, batch))
        return scores

    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return (scores - batch["targets"]).square().sum(), torch.ones_like(scores).sum()

    def decode(self, scores: Tensor, batch: Batch) -> list[Floats]:
        return list(self.spec.scale.restore(scores.cpu().numpy()))

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> NoReturn:
        raise InputError(
            "It encodes each text of a pair by itself and then compares them, where an exported model reads both at "
            "once. Train it with 'pair_encoding: cross'."
        )


def _coverage(cosines: Tensor, weights: Tensor, other_mask: Tensor) -> Tensor:
    """The weighted mean of each token's best cosine with the other text's: [batch, time, time] -> [batch]."""
    best = cosines.masked_fill(~other_mask[:, None], -1).amax(2)
    return (best * weights).sum(1) / weights.sum(1).clamp(min=_LEAST_NORM)

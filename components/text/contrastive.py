"""Fine-tuning an encoder so that texts with like targets lie together, as SetFit does before it fits a linear head.

SetFit encodes pairs. The supervised contrastive loss (Khosla et al., 2020) uses every pair of a batch, and encodes
each text once.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from seqarena.components.text.examples import Example, Examples
from seqarena.components.text.network import Network
from seqarena.components.training import loop
from seqarena.components.training.batches import Batch, Indices
from seqarena.components.training.context import FitContext, TrainConfig

_TEMPERATURE = 0.1
_TOGETHER = 3  # texts of one stratum that enter a batch together, so that each has some to be drawn to
_ROWS_IN_A_PASS = 16


class StratumBatches(Examples):
    """Batches that are made of small sets of texts of one stratum."""

    def __init__(self, examples: Sequence[Example], strata: Indices) -> None:
        super().__init__(examples)
        self.members = [np.flatnonzero(strata == one) for one in np.unique(strata)]

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        shuffled = map(rng.permutation, self.members)
        sets = [part for rows in shuffled for part in np.array_split(rows, max(len(rows) // _TOGETHER, 1))]
        order = np.concatenate([sets[i] for i in rng.permutation(len(sets))])
        return np.array_split(order, math.ceil(len(order) / batch_size))


class Contrastive(nn.Module):
    """A network's encoder and pooling under the supervised contrastive loss."""

    def __init__(self, network: Network[Any, Any]) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        encoder, head = self.network.encoder, self.network.head
        assert encoder is not None
        vectors = head.vectors(head.features(encoder, self._states(batch), batch), batch)
        return contrastive_loss(vectors.float(), head.likeness(batch["targets"]))

    def _states(self, batch: Batch) -> Tensor:
        """A batch is chosen by target and not by length, so it is encoded in passes of like lengths to save padding."""
        assert self.network.encoder is not None
        lengths, states = batch["mask"].sum(1), []
        for rows in (order := lengths.argsort()).split(_ROWS_IN_A_PASS):
            longest = int(lengths[rows].max())
            part = self.network.encoder(*(batch[name][rows, :longest] for name in ("ids", "segments", "mask")))
            states.append(nn.functional.pad(part, (0, 0, 0, batch["mask"].shape[1] - longest)))
        return torch.cat(states)[order.argsort()]


def contrastive_loss(vectors: Tensor, likeness: Tensor) -> tuple[Tensor, Tensor]:
    """The summed loss of picking by cosine the other rows that are like each row, and the number of rows."""
    units = nn.functional.normalize(vectors, dim=1)
    itself = torch.eye(len(units), dtype=torch.bool, device=units.device)
    logs = (units @ units.T / _TEMPERATURE).masked_fill(itself, -1e4).log_softmax(1)
    weights = likeness.masked_fill(itself, 0)
    losses = -(logs * weights).sum(1) / weights.sum(1).clamp(min=1)
    return losses.sum(), torch.ones_like(losses).sum()


def fine_tune(
    network: Network[Any, Any], examples: Sequence[Example], config: TrainConfig, fit_context: FitContext
) -> float:
    """Train the encoder of `network` on labelled `examples`, and return the epochs that there was time for."""
    strata = network.head.strata(torch.from_numpy(np.stack([example.arrays["targets"] for example in examples])))
    # A trial makes several of these trainings, so a scheduler could not compare their epochs, nor a checkpoint resume.
    alone = replace(fit_context, on_point=lambda _: None, checkpointing=None)
    history = loop.train(Contrastive(network), StratumBatches(examples, strata.numpy()), None, config, alone)
    return history.curve[-1].epoch

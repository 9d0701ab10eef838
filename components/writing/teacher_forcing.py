"""Teacher forcing: a writer reads the true output so far, and its loss is taken on the next token."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from seqarena.components.decoding.writer import Writer
from seqarena.components.training.batches import Batch, Indices, flat_indices, pad, pick, sorted_by_length

_INFERENCE_TOKENS = 1024  # each has a row of logits as long as the vocabulary


class Example(NamedTuple):
    """Tokens to predict, and for an encoder-decoder the source of them."""

    output: Sequence[int]
    source: Sequence[int] = ()
    context: int = 0
    """How many leading tokens of `output` are only context, and are left out of `bits`."""


def lengths(examples: Sequence[Example]) -> Indices:
    """[examples, 2]: the tokens of each source and output."""
    return np.array([(len(e.source), len(e.output)) for e in examples], dtype=np.int64).reshape(-1, 2)


def collate(examples: Sequence[Example]) -> Batch:
    """Build a batch of `targets` and `mask`, and `source` and `source_mask` if there are sources: all [batch, time].

    `places` holds the flat indices at which `mask` is True.
    """
    batch = dict(zip(("targets", "mask"), pad([example.output for example in examples]), strict=True))
    batch["places"] = flat_indices(batch["mask"])
    if examples[0].source:
        batch["source"], batch["source_mask"] = pad([example.source for example in examples])
    return batch


class TeacherForcing(nn.Module):
    """Wraps a writer for the training loop: `forward` returns the summed cross-entropy and the token count."""

    def __init__(self, writer: Writer, label_smoothing: float) -> None:
        super().__init__()
        self.writer, self.label_smoothing = writer, label_smoothing

    def forward(self, batch: Batch) -> tuple[Tensor, int]:
        logits, targets = _predict(self.writer, batch)
        return F.cross_entropy(logits, targets, reduction="sum", label_smoothing=self.label_smoothing), len(targets)


@torch.no_grad()
def bits(writer: Writer, examples: Sequence[Example]) -> NDArray[np.float64]:
    """Return the negative log-likelihood, in bits, of each example's output after its context."""
    device, nats = device_of(writer), np.zeros(len(examples))
    sizes = lengths(examples)
    # A source position has no logits, and so takes far less memory.
    for indices in sorted_by_length(np.maximum(sizes[:, 0] // 4, sizes[:, 1]), _INFERENCE_TOKENS):
        batch = {name: tensor.to(device) for name, tensor in collate([examples[i] for i in indices]).items()}
        losses = F.cross_entropy(*_predict(writer, batch), reduction="none").cpu().double()
        for i, row in zip(indices, losses.split(sizes[indices, 1].tolist()), strict=True):
            nats[i] = row[examples[i].context :].sum()
    return nats / math.log(2)


def device_of(writer: Writer) -> torch.device:
    return next(writer.parameters()).device


@torch.no_grad()
def attention_layers(writer: Writer, ids: Sequence[int], source: Sequence[int] | None) -> list[NDArray[np.float32]]:
    """`Writer.attention`, from lists to arrays."""
    device = device_of(writer)
    read = None if source is None else torch.tensor(source, device=device)
    return [layer.float().cpu().numpy() for layer in writer.attention(torch.tensor(ids, device=device), read)]


def _predict(writer: Writer, batch: Batch) -> tuple[Tensor, Tensor]:
    """[real positions, vocabulary] logits, and the [real positions] tokens that they should have picked."""
    targets, mask, places = batch["targets"], batch["mask"], batch["places"]
    ids = F.pad(targets[:, :-1], (1, 0), value=writer.start)
    return writer(ids, mask, batch.get("source"), batch.get("source_mask"), places).float(), pick(targets, places)

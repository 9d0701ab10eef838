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
_WORTH_A_PASS = 64  # tokens; a pass over very few takes about as long as reading this many more


class Example(NamedTuple):
    """Tokens to predict, and for an encoder-decoder the source of them."""

    output: Sequence[int]
    source: Sequence[int] = ()
    context: int = 0
    """How many leading tokens of `output` are only context, and are left out of `bits`."""
    learnt: Sequence[int] | None = None
    """The only positions of `output` that are predicted, in order, such as those of a conversation's responses."""

    @property
    def places(self) -> Sequence[int]:
        """The positions of `output` that are predicted."""
        return range(len(self.output)) if self.learnt is None else self.learnt


def lengths(examples: Sequence[Example]) -> Indices:
    """[examples, 2]: the tokens of each source and output."""
    return np.array([(len(e.source), len(e.output)) for e in examples], dtype=np.int64).reshape(-1, 2)


def collate(examples: Sequence[Example], *, share_prefix: bool = False) -> Batch:
    """Build a batch of `targets` and `mask`, and `source` and `source_mask` if there are sources: all [batch, time].

    `places` holds the flat indices of the targets to predict. With `share_prefix`, `prefix` holds the tokens with which
    all the examples begin, such as a system message, if reading them only once is worth a second pass.
    """
    batch = dict(zip(("targets", "mask"), pad([example.output for example in examples]), strict=True))
    if examples[0].learnt is None:
        batch["places"] = flat_indices(batch["mask"])
    else:
        time = batch["mask"].shape[1]
        batch["places"] = torch.cat([row * time + torch.tensor(example.places) for row, example in enumerate(examples)])
        if share_prefix and (shared := _shared_tokens(examples)) * (len(examples) - 1) >= _WORTH_A_PASS:
            batch["prefix"] = batch["targets"][0, :shared]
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
        chosen = [examples[i] for i in indices]
        batch = {name: tensor.to(device) for name, tensor in collate(chosen, share_prefix=True).items()}
        losses = F.cross_entropy(*_predict(writer, batch), reduction="none").cpu().double()
        for i, row in zip(indices, losses.split([len(example.places) for example in chosen]), strict=True):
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


def _shared_tokens(examples: Sequence[Example]) -> int:
    """How many tokens all the examples begin with, short of the last one before a prediction."""
    most = min(example.places[0] for example in examples) - 1
    differs = np.ptp([example.output[:most] for example in examples], axis=0) > 0
    return int(differs.argmax()) if differs.any() else most


def _predict(writer: Writer, batch: Batch) -> tuple[Tensor, Tensor]:
    """[places, vocabulary] logits, and the [places] tokens that they should have picked."""
    targets, mask, places = batch["targets"], batch["mask"], batch["places"]
    ids = F.pad(targets[:, :-1], (1, 0), value=writer.start)
    if "prefix" in batch:
        logits = writer.after_prefix(ids, mask, places, len(batch["prefix"]))
    else:
        logits = writer(ids, mask, batch.get("source"), batch.get("source_mask"), places)
    return logits.float(), pick(targets, places)

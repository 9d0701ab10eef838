"""Tokenised texts, and their batches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from seqarena.components.text.windows import Window
from seqarena.components.training.batches import Batch, Indices, pad, shuffled_by_length, sorted_by_length

INFERENCE_TOKENS = 4096


@dataclass(frozen=True)
class Example:
    """One text. The encoder reads its windows, and the head one vector for each of its items: windows, or words."""

    windows: Sequence[Window]
    items: int
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Whatever else the head needs. A batch pads each with zeros along its first axis."""

    def with_arrays(self, **arrays: NDArray[Any]) -> Self:
        return replace(self, arrays={**self.arrays, **arrays})

    @property
    def size(self) -> int:
        """The number of positions that a forward pass over it computes."""
        return sum(len(window.ids) for window in self.windows) or self.items


class Examples:
    """A set of examples as the training loop's `Batches`.

    A batch has `ids`, `segments` and `mask`, all [windows, time]; `first_window` [batch]; `items` [batch, items],
    which is True on data; and the examples' own arrays.
    """

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.sizes: Indices = np.array([example.size for example in examples], dtype=np.int64)

    def __len__(self) -> int:
        return len(self.examples)

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        return shuffled_by_length(self.sizes, batch_size, rng)

    def collate(self, indices: Indices) -> Batch:
        chosen = [self.examples[i] for i in indices]
        batch = {name: pad([example.arrays[name] for example in chosen])[0] for name in chosen[0].arrays}
        batch["items"] = pad([np.ones(example.items, dtype=np.bool_) for example in chosen])[0]
        if windows := [window for example in chosen for window in example.windows]:
            batch["ids"], batch["mask"] = pad([window.ids for window in windows])
            batch["segments"] = pad([window.segments for window in windows])[0]
            batch["first_window"] = torch.tensor([0, *(len(example.windows) for example in chosen[:-1])]).cumsum(0)
        return batch

    def on(self, device: torch.device, indices: Indices) -> Batch:
        """Collate the examples at `indices` into a batch on `device`."""
        return {name: tensor.to(device) for name, tensor in self.collate(indices).items()}

    def sweep(self, device: torch.device) -> Iterator[tuple[Indices, Batch]]:
        """Yield every example once, in batches sorted by length for inference."""
        for indices in sorted_by_length(self.sizes, INFERENCE_TOKENS):
            yield indices, self.on(device, indices)

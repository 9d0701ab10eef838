"""The settings and the batches of a writer that learns from pairs of an input and its output."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from seqarena.components.decoding.options import MAX_BEAM_SIZE
from seqarena.components.training.batches import Batch, Indices, shuffled_by_tokens
from seqarena.components.writing import teacher_forcing
from seqarena.components.writing.learner import WritingConfig
from seqarena.components.writing.teacher_forcing import Example


class PairConfig(WritingConfig):
    """Settings of every writer that learns from pairs."""

    label_smoothing: float = Field(0.1, ge=0, lt=1)
    beam_size: Annotated[int, Field(ge=1, le=MAX_BEAM_SIZE)] | Literal["auto"] = "auto"
    """`auto` is 4, or 1 if the deadline leaves too little time to score the held-out pairs with a beam."""
    length_penalty: float = Field(1.0, ge=-10, le=10)


class Pairs:
    """Tokenised pairs as the training loop's `Batches`. `share_prefix` is as in `teacher_forcing.collate`."""

    def __init__(self, examples: Sequence[Example], batch_tokens: int, *, share_prefix: bool = False) -> None:
        self.examples, self.lengths = examples, teacher_forcing.lengths(examples)
        self.batch_tokens, self.share_prefix = batch_tokens, share_prefix

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        return shuffled_by_tokens(self.lengths, self.batch_tokens, batch_size, rng)

    def collate(self, indices: Indices) -> Batch:
        return teacher_forcing.collate([self.examples[i] for i in indices], share_prefix=self.share_prefix)

"""The interface that pretraining needs from a family: an encoder with BERT's pretraining heads."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, ConfigT, Family, Inputs, Mode, TokenEncoder


class MaskedEncoder(TokenEncoder):
    """An encoder with a masked-language-model head, and optionally a next-sentence-prediction head."""

    mask: int
    """The id of the mask token."""
    special: frozenset[int]
    """The ids of the special tokens, including `mask`."""
    has_nsp_head: bool

    @abstractmethod
    def guess(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor | None]:
        """Four of [batch, time] -> the logits of `ids[chosen]`, as [chosen positions, vocabulary].

        If it `has_nsp_head`, also [batch, 2] logits: that the second text follows the first, and that it does not.
        In training, `chosen` may be flat indices from `flat_indices` instead of a mask.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a standard Transformers folder, weights included, from which other tasks can fine-tune."""


class MaskedFamily(Family[ConfigT]):
    """A family of `MaskedEncoder`s. Its first trial's settings depend on the size of the corpus."""

    inputs = frozenset({"tokens"})
    modes = frozenset({"encode"})

    @abstractmethod
    def corpus_defaults(self, characters: int) -> dict[str, Value]:
        """As `defaults`, for a training part of this size."""

    @abstractmethod
    def encoder(self, config: ConfigT, texts: Sequence[str], *, cased: bool) -> MaskedEncoder:
        """A network with its heads, ready to train."""

    @abstractmethod
    def restore_encoder(self, config: ConfigT, folder: Path) -> MaskedEncoder:
        """The network saved in `folder`, with its weights."""

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        return self.corpus_defaults(0)

    def space(self, inputs: Inputs) -> Space:
        return {"batch_size": [16, 32, 64], "weight_decay": [0.01, 0.1]}

    def backbone(self, config: ConfigT, mode: Mode) -> Backbone:
        raise InputError("A masked-word model reads text, not vectors.")

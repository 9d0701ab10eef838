"""What pretraining may ask of a family: an encoder that comes with BERT's own heads."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from seqarena.components.core.errors import InputError
from seqarena.components.core.family import Backbone, ConfigT, Family, Inputs, Mode, TokenEncoder
from seqarena.components.core.settings import Space, Value


class MaskedEncoder(TokenEncoder):
    """An encoder that can guess hidden tokens, and may tell whether the second text of a pair follows the first."""

    mask: int
    """The token that hides another."""
    special: frozenset[int]
    """The tokens that are not text, `mask` among them."""
    judges_pairs: bool

    @abstractmethod
    def guess(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor | None]:
        """Four of [batch, time] -> the logits of `ids[chosen]`, as [chosen positions, vocabulary].

        If it `judges_pairs`, also [batch, 2] logits: that the second text follows the first, and that it does not.
        In training, `chosen` may be given as its places.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a standard Transformers folder, weights included, from which other tasks can fine-tune."""


class MaskedFamily(Family[ConfigT]):
    """A family of such encoders. Its first trial's settings depend on the size of the corpus."""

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

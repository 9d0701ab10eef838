"""The interface between tasks and neural families. Both import this module, and neither imports the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings, Space, Value
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.decoding.writer import Writer

Mode = Literal["encode", "causal", "seq2seq"]
Inputs = Literal["tokens", "values"]
ConfigT = TypeVar("ConfigT", bound=Settings)


class Backbone(nn.Module, ABC):
    """Turns a sequence of vectors into one of states. Sequences are padded on the right; `mask` is True on data."""

    width: int

    @abstractmethod
    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """[batch, time, width], [batch, time] -> [batch, time, width]. Padding never reaches a real position."""

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        """The state that summarises the whole sequence: [batch, width]."""
        return states[torch.arange(states.shape[0], device=states.device), mask.sum(1) - 1]

    def resume(self, x: Tensor, carried: Tensor | None) -> tuple[Tensor, Tensor]:
        """Continue from an earlier call: return the states of `x`, which has no padding, and the new recurrent state.

        That state is [batch, any size]; a row of zeros, like None, starts afresh. Only the causal backbones of a
        family that `carries_state` can do this.
        """
        raise NotImplementedError(f"{type(self).__name__} carries no state")


class TokenEncoder(nn.Module, ABC):
    """A tokenizer and the network that reads its ids.

    The tokenizer neither pads nor truncates. Its post-processor adds the special tokens of a text or a pair.
    """

    tokenizer: Tokenizer
    width: int
    max_length: int
    """The most tokens that one pass can take, special ones included."""

    @abstractmethod
    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        """Three of [batch, time] -> [batch, time, width]. `segments` holds the tokenizer's type ids."""

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        """The one state that stands for the whole text: [batch, width]. By default the first token's, as in BERT."""
        return states[:, 0]

    def attention(self, ids: Tensor, segments: Tensor) -> list[Tensor]:
        """For one [time] text, each layer's [heads, time, time] weights. Empty for a network that has no attention."""
        return []

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `Family.restore_encoder` needs, apart from the weights."""


class Family(ABC, Generic[ConfigT]):
    """A kind of network, with a good default and a space to search around it.

    `defaults` and `space` may also name settings of the training loop and of a head, such as `learning_rate` or
    `pooling`. A task leaves out those that it does not have.
    """

    Config: type[ConfigT]
    inputs: frozenset[Inputs] = frozenset({"tokens", "values"})
    modes: frozenset[Mode] = frozenset({"encode"})
    """The modes that it supports. With `causal` or `seq2seq` it must implement `writer`."""
    pretrained: bool = False
    mixes_positions: bool = True
    """False if each position is processed independently; a forecaster then passes its whole window as one position."""
    carries_state: bool = False
    """True if its causal backbone can `resume`, so that a sequence may be read a piece at a time."""

    @abstractmethod
    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        """The first trial's settings, where they differ from the classes' own."""

    @abstractmethod
    def space(self, inputs: Inputs) -> Space:
        """The search space of later trials. Every combination must be valid."""

    @abstractmethod
    def backbone(self, config: ConfigT, mode: Mode) -> Backbone:
        """A new network over vectors. In `causal` mode no state depends on a later position."""

    @abstractmethod
    def encoder(self, config: ConfigT, texts: Sequence[str], *, cased: bool) -> TokenEncoder:
        """A network over tokens, ready to train. `texts` is the training part; `cased` asks to keep letter case."""

    @abstractmethod
    def restore_encoder(self, config: ConfigT, folder: Path) -> TokenEncoder:
        """The encoder saved in `folder`, ready to take its weights. Reads nothing else, and downloads nothing."""

    def writer_config(self, mode: Mode) -> type[Settings]:
        """The settings of a writer in `causal` or `seq2seq` mode."""
        raise NotImplementedError

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        """As `defaults`, for a writer."""
        return {}

    def writer_space(self, mode: Mode) -> Space:
        """As `space`, for a writer."""
        return {}

    def writer(self, config: Any, mode: Mode, texts: Sequence[str], task: PublishedTask | None = None) -> Writer:
        """A network that generates text, ready to train. `texts` is the training part, both sources and outputs.

        `task` is only a hint, for a pretrained model that was trained with a prefix for it.
        """
        raise NotImplementedError

    def restore_writer(self, config: Any, mode: Mode, folder: Path) -> Writer:
        """The writer saved in `folder`, ready to take its weights. Reads nothing else, and downloads nothing."""
        raise NotImplementedError

    def note_on_prefixes(self, task: PublishedTask) -> str | None:
        """A note that lists the prefixes after which a pretrained model was taught `task`, if it has any."""
        return None


class MaskedEncoder(TokenEncoder):
    """An encoder with a masked-language-model head, and optionally a next-sentence-prediction head."""

    mask: int
    """The id of the mask token."""
    special: frozenset[int]
    """The ids of the special tokens, including `mask`."""
    has_nsp_head: bool

    @abstractmethod
    def mlm_logits(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor | None]:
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

"""What a task may ask of a network that writes text: a language model, or an encoder-decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from torch import Tensor, nn

from seqarena.components.decoding.rules import GenerationRules


class Cache(ABC):
    """All that a writer remembers of its sources, and of the tokens that it has read so far."""

    @abstractmethod
    def select(self, rows: Tensor) -> Self:
        """The cache of these rows, which may repeat. This one is not used again."""


class Writer(nn.Module, ABC):
    """A tokenizer, and a network that gives the next token's logits. Batches are padded on the right.

    A `seq2seq` writer reads a source too; a `causal` one is given None in its place.
    """

    start: int
    """The token that every output follows."""
    end: int
    """The token that ends an output."""
    max_length: int
    """The most tokens of output that it can read, `start` included."""
    max_source_length: int
    """The most tokens of a source that it can read at once."""
    instructions: Sequence[str] = ()
    """Beginnings that tell it what to do with a source, and that each piece of a long one must therefore repeat."""
    rules: GenerationRules | None = None
    """Those that an imported model was published with."""

    @abstractmethod
    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Outputs as tokens, without `start` or `end`, and not truncated."""

    @abstractmethod
    def source_tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Sources as the encoder reads them: never empty, and not truncated."""

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str:
        """The inverse of `tokens`: plain text, with its own spaces and case."""

    @abstractmethod
    def pieces(self, tokens: Sequence[int]) -> list[str]:
        """A readable label for each token."""

    @abstractmethod
    def forward(
        self, ids: Tensor, mask: Tensor, source: Tensor | None, source_mask: Tensor | None, places: Tensor | None = None
    ) -> Tensor:
        """[batch, time] each -> [real positions, vocabulary]: the logits after each token of `ids[mask]`.

        Given the `places` of `mask`, it need not wait for a GPU to count them.
        """

    @abstractmethod
    def begin(self, source: Tensor | None, source_mask: Tensor | None) -> Cache:
        """A cache that has read the sources, and no output yet."""

    @abstractmethod
    def step(self, ids: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Read [batch, one or more] further tokens, without padding; give the logits after the last of them."""

    @abstractmethod
    def attention(self, ids: Tensor, source: Tensor | None) -> list[Tensor]:
        """For one [time] output, each layer's [heads, time, keys] weights: over the source, or else over itself.

        Empty for a network that has no attention.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `Family.restore_writer` needs, apart from the weights."""

"""The interface of a network that generates text: a language model or an encoder-decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.base.chat import Message, transcript
from seqarena.components.decoding.options import GenerationRules


class Cache(ABC):
    """A writer's decoding state: its encoded sources and the tokens that it has read so far."""

    @abstractmethod
    def select(self, rows: Tensor) -> Self:
        """Return the cache of `rows`, which may repeat. The original must not be used afterwards."""


class Writer(nn.Module, ABC):
    """A tokenizer, and a network that gives the next token's logits. Batches are padded on the right.

    A `seq2seq` writer reads a source too; a `causal` one is given None in its place.
    """

    is_causal: bool = False
    """Whether it continues a prompt, and so reads no source."""
    has_chat_template: bool = False
    """Whether it reads a conversation through a template, and not as a `transcript`."""
    tokenizer: Tokenizer
    start: int
    """The token that precedes every output."""
    reads_start: bool = True
    """False if it leaves `start` out before a prompt, as a model that was trained without one does."""
    end: int
    """The token that ends an output."""
    max_length: int
    """The most tokens of output that it can read, `start` included."""
    max_source_length: int
    """The most tokens of a source that it can read at once."""
    instructions: Sequence[str] = ()
    """Task prefixes that a source may start with. Each piece of a long source must repeat its prefix."""
    rules: GenerationRules | None = None
    """The generation settings that an imported model was published with."""

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Outputs as tokens, without `start` or `end`, and not truncated."""
        return [encoding.ids for encoding in self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]

    @abstractmethod
    def source_tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Sources as the encoder reads them: never empty, and not truncated."""

    def chat_tokens(self, messages: Sequence[Message]) -> list[int]:
        """A conversation as the prompt or the source from which the assistant's next message is written."""
        return self.source_tokens([transcript(messages)])[0]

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

        Passing `places`, the flat indices of `mask`, avoids a GPU synchronisation. A writer that was made to chat
        may be given only some of them.
        """

    def after_prefix(self, ids: Tensor, mask: Tensor, places: Tensor, shared: int) -> Tensor:
        """As `forward`, for a causal batch in which `shared` tokens after `start` are the same and not in `places`."""
        logits: Tensor = self(ids, mask, None, None, places)
        return logits

    @abstractmethod
    def begin(self, source: Tensor | None, source_mask: Tensor | None) -> Cache:
        """Encode the sources, and return a cache that holds no output tokens yet."""

    @abstractmethod
    def step(self, ids: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        """Read [batch, one or more] further tokens, without padding; give the logits after the last of them."""

    def merge(self, caches: Sequence[Cache]) -> Cache:
        """One cache with the rows of all `caches`, whatever their lengths. They must not be used afterwards.

        A server's concurrent generations then share each step. Without it, they take turns.
        """
        raise NotImplementedError

    @abstractmethod
    def attention(self, ids: Tensor, source: Tensor | None) -> list[Tensor]:
        """For one [time] output, each layer's [heads, time, keys] weights: over the source, or else over itself.

        Empty for a network that has no attention.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `Family.restore_writer` needs, apart from the weights."""

"""The writer of every from-scratch family: tied input and output embeddings around the family's own body."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.core.family import Backbone
from seqarena.components.decoding.writer import Cache, Writer
from seqarena.components.families.mixers.attention import Attention
from seqarena.components.families.mixers.cache import DecoderCache, mix
from seqarena.components.families.mixers.cross import SourceAttention, attention_maps
from seqarena.components.families.writers.subwords import END, START, token_bytes
from seqarena.components.training.batches import pick

INPUT_STD = 0.5
"""The initial standard deviation of the token embeddings that a body receives."""
_ALIGNMENT = 64


class Body(nn.Module, ABC):
    """The layers between the embeddings and the logits. Vectors and states are [batch, time, width]."""

    def encode(self, source: Tensor, mask: Tensor) -> DecoderCache:
        """Encode the source into a cache for the decoder."""
        raise NotImplementedError(f"{type(self).__name__} reads no source")

    @abstractmethod
    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache) -> Tensor:
        """The decoder states of whole outputs or, without a `mask`, of new positions that it adds to `past`."""


class LanguageModel(Body):
    """Any causal backbone, with its states brought to the scale that the tied embeddings expect."""

    def __init__(self, backbone: Backbone, dropout: float) -> None:
        super().__init__()
        self.backbone, self.norm, self.dropout = backbone, nn.LayerNorm(backbone.width), nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache) -> Tensor:
        states: Tensor = self.dropout(self.norm(mix(self.backbone, x, mask, past)))
        return states


class ScratchWriter(Writer):
    """A subword tokenizer, tied embeddings and a `Body`. `config` holds a family's settings and `WriterConfig`'s."""

    start, end = START, END

    def __init__(self, tokenizer: Tokenizer, body: Body, config: Any) -> None:
        super().__init__()
        self.tokenizer, self.body, self.is_causal = tokenizer, body, isinstance(body, LanguageModel)
        self.names = [str(tokenizer.id_to_token(i)) for i in range(tokenizer.get_vocab_size())]
        self.max_length = min(config.max_length, config.max_tokens())
        self.max_source_length = min(getattr(config, "max_source_length", 0), config.max_tokens())
        self.word_dropout, self.dropout = config.word_dropout, nn.Dropout(config.embedding_dropout)
        # Stored small, so that the logits start small and respond quickly to updates; scaled up when used as inputs.
        self.scale = math.sqrt(config.width)
        self.embeddings = nn.Parameter(torch.randn(len(self.names), config.width) * INPUT_STD / self.scale)

    def source_tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return [[*tokens, END] for tokens in self.tokens(texts)]

    def text(self, tokens: Sequence[int]) -> str:
        # The library's decoder would discard a whole run of bytes if one of them were invalid UTF-8.
        return b"".join(token_bytes(self.names[token]) for token in tokens).decode(errors="replace")

    def pieces(self, tokens: Sequence[int]) -> list[str]:
        names = (self.names[token] for token in tokens)
        return [name.strip() or repr(name)[1:-1].replace(" ", "␣") for name in names]

    def forward(
        self, ids: Tensor, mask: Tensor, source: Tensor | None, source_mask: Tensor | None, places: Tensor | None = None
    ) -> Tensor:
        states = self.body(self._embed(ids), mask, self.begin(source, source_mask))
        return self._logits(pick(states, mask if places is None else places))

    def begin(self, source: Tensor | None, source_mask: Tensor | None) -> DecoderCache:
        if source is None or source_mask is None:
            return DecoderCache()
        return self.body.encode(self._embed(source), source_mask)

    def step(self, ids: Tensor, cache: Cache) -> tuple[Tensor, DecoderCache]:
        past = cast(DecoderCache, cache)
        past = replace(past, tensors=dict(past.tensors))
        states = self.body(self._embed(ids), None, past)
        return F.linear(states[:, -1], self.embeddings), replace(past, length=past.length + ids.shape[1])

    def merge(self, caches: Sequence[Cache]) -> DecoderCache:
        return DecoderCache.merge(cast(Sequence[DecoderCache], caches))

    def attention(self, ids: Tensor, source: Tensor | None) -> list[Tensor]:
        def alone(tokens: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
            return (None, None) if tokens is None else (tokens[None], torch.ones_like(tokens, dtype=torch.bool)[None])

        kind = Attention if source is None else SourceAttention
        return attention_maps(self, kind, lambda: self(*alone(ids), *alone(source)))

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    def _logits(self, states: Tensor) -> Tensor:
        size = len(self.embeddings)
        if states.is_cpu or not size % _ALIGNMENT:
            return F.linear(states, self.embeddings)
        # A learnt vocabulary has any size, and a GPU's quick matrix kernels take only aligned ones.
        return F.linear(states, F.pad(self.embeddings, (0, 0, 0, -size % _ALIGNMENT)))[:, :size]

    def _embed(self, ids: Tensor) -> Tensor:
        x = F.embedding(ids, self.embeddings) * self.scale
        if self.training and self.word_dropout:
            x = x * (torch.rand(*ids.shape, 1, device=ids.device) >= self.word_dropout)
        out: Tensor = self.dropout(x)
        return out

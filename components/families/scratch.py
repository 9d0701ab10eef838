"""What the families that start from random weights share: their settings, and the step from tokens to vectors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import torch
from pydantic import Field
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.families.tokenizer import END, UNKNOWN, build_tokenizer, learn_vocabulary
from seqarena.components.family import Backbone, Family, Inputs, TokenEncoder
from seqarena.components.settings import Range, Settings, Space

_MAX_LENGTH = 4096
_EMBEDDING_STD = 0.1


class ScratchConfig(Settings):
    """Settings of every from-scratch family. Those from `vocabulary` on concern text alone."""

    width: int = Field(128, ge=2)
    layers: int = Field(2, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    vocabulary: int = Field(16_000, ge=1)
    """The most subwords to learn. Every character of the training texts is kept, whatever this says."""
    embedding_dropout: float = Field(0.2, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of tokens that training replaces with the unknown token."""

    def max_tokens(self) -> int:
        """The longest text that one pass takes."""
        return _MAX_LENGTH


ScratchT = TypeVar("ScratchT", bound=ScratchConfig)


class ScratchEncoder(TokenEncoder):
    """Embeds tokens, `size` numbers each, and hands them to any backbone."""

    def __init__(self, tokenizer: Tokenizer, backbone: Backbone, config: ScratchConfig, size: int) -> None:
        super().__init__()
        self.tokenizer, self.width, self.max_length = tokenizer, backbone.width, config.max_tokens()
        self.word_dropout = config.word_dropout
        self.tokens = nn.Embedding(tokenizer.get_vocab_size(), size)
        self.second_segment = nn.Parameter(torch.empty(config.width))
        self.project = nn.Identity() if size == config.width else nn.Linear(size, config.width, bias=False)
        self.dropout = nn.Dropout(config.embedding_dropout)
        self.backbone = backbone
        nn.init.normal_(self.tokens.weight, std=_EMBEDDING_STD)
        nn.init.normal_(self.second_segment, std=_EMBEDDING_STD)

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        if self.training and self.word_dropout:
            dropped = torch.rand(ids.shape, device=ids.device) < self.word_dropout
            ids = ids.masked_fill(dropped & (ids > END), UNKNOWN)
        x = self.project(self.tokens(ids)) + segments[..., None] * self.second_segment  # [batch, time, width]
        states: Tensor = self.backbone(self.dropout(x), mask)
        return states

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.backbone.last(states, mask)

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "embedding.json").write_text(json.dumps({"size": self.tokens.embedding_dim}))


class ScratchFamily(Family[ScratchT]):
    """A family that needs to define only its backbone: text reaches it through a tokenizer learnt from the data."""

    def encoder(self, config: ScratchT, texts: Sequence[str], *, cased: bool) -> TokenEncoder:
        tokenizer = build_tokenizer(learn_vocabulary(texts, config.vocabulary, cased=cased), cased=cased)
        return ScratchEncoder(tokenizer, self.backbone(config, "encode"), config, config.width)

    def restore_encoder(self, config: ScratchT, folder: Path) -> TokenEncoder:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        size = json.loads((folder / "embedding.json").read_text())["size"]
        return ScratchEncoder(tokenizer, self.backbone(config, "encode"), config, size)


def common_space(inputs: Inputs) -> Space:
    """What is worth varying in every from-scratch family."""
    if inputs == "values":
        return {
            "width": [32, 64, 128, 256],
            "dropout": Range(low=0.0, high=0.2),
            "learning_rate": Range(low=5e-4, high=5e-3, log=True),
        }
    return {
        "width": [64, 128, 256],
        "dropout": Range(low=0.0, high=0.4),
        "embedding_dropout": Range(low=0.0, high=0.5),
        "word_dropout": Range(low=0.0, high=0.25),
        "learning_rate": Range(low=1e-3, high=8e-3, log=True),
        "weight_decay": Range(low=0.01, high=0.3, log=True),
    }

"""What the families that start from random weights share: their settings, and the step from tokens to vectors."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import torch
from pydantic import Field
from tokenizers import Tokenizer
from torch import Tensor, nn

from seqarena.components.base.settings import Range, Settings, Space, Value, combine
from seqarena.components.core.family import Backbone, Family, Inputs, Mode, TokenEncoder
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.decoding.writer import Writer
from seqarena.components.families.mixers.attention import Attention
from seqarena.components.families.mixers.cross import attention_maps
from seqarena.components.families.tokenization.tokenizer import END, UNKNOWN, build_tokenizer, learn_vocabulary
from seqarena.components.families.tokenization.vectors import Vectors, read_vectors, suits_word2vec, train_vectors
from seqarena.components.families.writers.network import Body, LanguageModel, ScratchWriter
from seqarena.components.families.writers.settings import Seq2SeqConfig, WriterConfig, writing_defaults, writing_space
from seqarena.components.families.writers.subwords import learn_subwords

_MAX_LENGTH = 4096
_EMBEDDING_STD = 0.1
_VECTOR_STD = 0.3  # larger, so that the first steps do not overwrite the pretrained vectors


class ScratchConfig(Settings):
    """Settings of every from-scratch family. Those from `vocabulary` on concern text alone."""

    width: int = Field(128, ge=2)
    layers: int = Field(2, ge=1)
    dropout: float = Field(0.1, ge=0, lt=1)
    vocabulary: int = Field(16_000, ge=1)
    """The most subwords to learn. Every character of the training texts is kept, whatever this says."""
    vectors: str | None = Field(None, min_length=1)
    """The path of a GloVe or word2vec file to start the embeddings from, or "train" for word2vec on the texts.

    "auto" trains them where the corpus is of a size at which they help and take only seconds.
    """
    embedding_dropout: float = Field(0.4, ge=0, lt=1)
    word_dropout: float = Field(0.1, ge=0, lt=1)
    """The share of tokens that training replaces with the unknown token."""

    def max_tokens(self) -> int:
        """The longest text that one pass takes."""
        return _MAX_LENGTH


ScratchT = TypeVar("ScratchT", bound=ScratchConfig)


class ScratchEncoder(TokenEncoder):
    """Embeds tokens in `size` dimensions, and passes them to any backbone."""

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

    @torch.no_grad()
    def start_from(self, vectors: Vectors) -> None:
        """Initialise word embeddings from `vectors`, rescaled to suit the default learning rates."""
        table = torch.from_numpy(np.stack(list(vectors.values())))
        scale = _VECTOR_STD / table.square().mean().sqrt().clamp(min=1e-8)
        self.tokens.weight[torch.tensor([self.tokenizer.token_to_id(word) for word in vectors])] = table * scale

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        if self.training and self.word_dropout:
            dropped = torch.rand(ids.shape, device=ids.device) < self.word_dropout
            ids = ids.masked_fill(dropped & (ids > END), UNKNOWN)
        x = self.project(self.tokens(ids)) + segments[..., None] * self.second_segment  # [batch, time, width]
        states: Tensor = self.backbone(self.dropout(x), mask)
        return states

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        return self.backbone.last(states, mask)

    def attention(self, ids: Tensor, segments: Tensor) -> list[Tensor]:
        mask = torch.ones_like(ids, dtype=torch.bool)
        return attention_maps(self, Attention, lambda: self(ids[None], segments[None], mask[None]))

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "embedding.json").write_text(json.dumps({"size": self.tokens.embedding_dim}))


class ScratchFamily(Family[ScratchT]):
    """A family that needs to define only its backbone: text reaches it through a tokenizer learnt from the data."""

    Config = cast(Any, ScratchConfig)
    Seq2Seq: type[Seq2SeqConfig] = Seq2SeqConfig
    """The settings that its encoder-decoder, if it has one, adds to `Config`."""

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        if inputs == "values":
            return {"width": 64, "dropout": 0.0, "learning_rate": 2e-3}
        # On small corpora it is the embeddings that overfit, so dropout is applied there and in the head.
        return {
            "vectors": "auto",
            "dropout": 0.0,
            "head_dropout": 0.3,
            "pooling": "max",
            "label_smoothing": 0.1,
            "batch_size": 64,
            "epochs": 8,
            "learning_rate": 5e-3,
        }

    def space(self, inputs: Inputs) -> Space:
        if inputs == "values":
            return {
                "width": [32, 64, 128, 256],
                "dropout": Range(low=0.0, high=0.2),
                "learning_rate": Range(low=1e-3, high=8e-3, log=True),
            }
        return {
            "width": [64, 128, 256],
            "dropout": Range(low=0.0, high=0.4),
            "embedding_dropout": Range(low=0.1, high=0.6),
            "pooling": ["max", "mean", "attention"],
            "word_dropout": Range(low=0.0, high=0.25),
            "learning_rate": Range(low=1e-3, high=8e-3, log=True),
            "weight_decay": Range(low=0.01, high=0.3, log=True),
        }

    def encoder(self, config: ScratchT, texts: Sequence[str], *, cased: bool) -> TokenEncoder:
        pieces = learn_vocabulary(texts, config.vocabulary, cased=cased)
        vectors: Vectors = {}
        if config.vectors == "train" or (config.vectors == "auto" and suits_word2vec(texts)):
            vectors = train_vectors(texts, config.width, cased=cased)
        elif config.vectors and config.vectors != "auto":
            # The file's common words fill the vocabulary, so that words unseen in training mean something too.
            room = max(config.vocabulary - len(pieces), 0)
            vectors = read_vectors(Path(config.vectors).expanduser(), texts, room, cased=cased)
        size = len(next(iter(vectors.values()))) if vectors else config.width
        tokenizer = build_tokenizer([*pieces, *vectors], cased=cased)
        encoder = ScratchEncoder(tokenizer, self.backbone(config, "encode"), config, size)
        if vectors:
            encoder.start_from(vectors)
        return encoder

    def restore_encoder(self, config: ScratchT, folder: Path) -> TokenEncoder:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        size = json.loads((folder / "embedding.json").read_text())["size"]
        return ScratchEncoder(tokenizer, self.backbone(config, "encode"), config, size)

    def body(self, config: Any, mode: Mode) -> Body:
        """A writer's network over vectors. A family that offers `seq2seq` extends this."""
        return LanguageModel(self.backbone(config, "causal"), config.dropout)

    def writer_config(self, mode: Mode) -> type[Settings]:
        return combine(self.Seq2Seq if mode == "seq2seq" else WriterConfig, self.Config)

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        return writing_defaults(mode) | {"width": 192, "learning_rate": 3e-3}

    def writer_space(self, mode: Mode) -> Space:
        return writing_space() | {"width": [128, 192, 256, 384], "layers": [1, 2, 3]}

    def writer(self, config: Any, mode: Mode, texts: Sequence[str], task: PublishedTask | None = None) -> Writer:
        return ScratchWriter(learn_subwords(texts, config.vocabulary), self.body(config, mode), config)

    def restore_writer(self, config: Any, mode: Mode, folder: Path) -> Writer:
        return ScratchWriter(Tokenizer.from_file(str(folder / "tokenizer.json")), self.body(config, mode), config)

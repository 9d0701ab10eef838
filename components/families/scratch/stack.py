"""The one Transformer block, which is handed its mixer; position encodings; and the families that are built on it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar, cast

import torch
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, Mode
from seqarena.components.families.mixers.cache import DecoderCache, mix
from seqarena.components.families.mixers.cross import CrossAttention, source_cache
from seqarena.components.families.scratch.base import ScratchConfig, ScratchFamily, ScratchT
from seqarena.components.families.writers.network import INPUT_STD, Body
from seqarena.components.families.writers.settings import BlockSeq2SeqConfig, writing_defaults, writing_space

_POSITION_STD = 0.1
_HEAD_SIZE = 64
_CROSS_BLOCKS = 2  # cross-attention blocks; the second can use what the first found, such as the end of the source


class BlockConfig(ScratchConfig):
    """The parts of the block, each of which can be switched off for an ablation."""

    residual: bool = True
    norm: Literal["pre", "post", "none"] = "pre"
    feed_forward: float = Field(2, ge=0)
    """The feed-forward sublayer's inner width, as a multiple of `width`; 0 leaves the sublayer out."""
    positions: Literal["sinusoidal", "learned", "none"] = "sinusoidal"
    max_positions: int = Field(512, ge=8)
    """How many positions get an embedding, if they are learned."""

    def max_tokens(self) -> int:
        return self.max_positions if self.positions == "learned" else super().max_tokens()

    def cross_heads(self) -> int:
        """The heads of a decoder's attention to its source."""
        return math.gcd(self.width, max(self.width // _HEAD_SIZE, 4))


BlockT = TypeVar("BlockT", bound=BlockConfig)


class Block(nn.Module):
    """Apply the mixer, then cross-attention to the source if the block `attends`, then the feed-forward sublayer."""

    def __init__(self, mixer: nn.Module | None, config: BlockConfig, *, attends: bool = False) -> None:
        super().__init__()
        width, inner = config.width, math.ceil(config.feed_forward * config.width)
        self.mixer = mixer
        if mixer is not None:
            self.around_mixer = _Connection(config)
        self.cross = CrossAttention(width, config.cross_heads()) if attends else None
        if attends:
            self.around_cross = _Connection(config)
        self.feed_forward: nn.Module | None = None
        if inner:
            self.feed_forward = nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))
            self.around_feed_forward = _Connection(config)

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache | None = None) -> Tensor:
        """Without a mask this is a decoding step: `x` holds new positions, and the mixer continues from `past`."""
        if (mixer := self.mixer) is not None:
            x = self.around_mixer(x, lambda h: mix(mixer, h, mask, past))
        if (cross := self.cross) is not None:
            x = self.around_cross(x, lambda h: cross(h, past))
        if self.feed_forward is not None:
            x = self.around_feed_forward(x, self.feed_forward)
        return x


class _Connection(nn.Module):
    """The norm, dropout and residual around a sublayer."""

    def __init__(self, config: BlockConfig) -> None:
        super().__init__()
        self.residual = config.residual
        self.before = nn.LayerNorm(config.width) if config.norm == "pre" else nn.Identity()
        self.after = nn.LayerNorm(config.width) if config.norm == "post" else nn.Identity()
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        change = self.dropout(sublayer(self.before(x)))
        out: Tensor = self.after(x + change if self.residual else change)
        return out


class SinusoidalPositions(nn.Module):
    """Adds sines and cosines of the position, with a learned scale so that they need not swamp small inputs.

    `first` is the position of the first vector in `x`: that of all rows, or [rows, 1].
    """

    def __init__(self, std: float) -> None:
        super().__init__()
        self.volume = nn.Parameter(torch.tensor(std * math.sqrt(2)))

    def forward(self, x: Tensor, first: int | Tensor = 0) -> Tensor:
        _, time, width = x.shape
        rates = 10_000 ** -(torch.arange(0, width, 2, device=x.device) / width)
        angles = (first + torch.arange(time, device=x.device))[..., None] * rates  # [..., time, width / 2]
        return x + self.volume * torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)[..., :width]


class LearnedPositions(nn.Module):
    """Adds one trained vector for each position."""

    def __init__(self, length: int, width: int, std: float) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(length, width) * std)

    def forward(self, x: Tensor, first: int | Tensor = 0) -> Tensor:
        if isinstance(first, Tensor):
            return x + self.table[first + torch.arange(x.shape[1], device=x.device)]
        if (end := first + x.shape[1]) > len(self.table):
            raise InputError(
                f"A sequence has {end} positions, but only {len(self.table)} are learned. "
                "Raise 'max_positions', or set 'positions' to sinusoidal."
            )
        return x + self.table[first:end]


class BlockStack(Backbone):
    """Position encodings, initialised at a scale of `position_std`, then one block for each of `mixers`."""

    def __init__(
        self,
        mixers: Sequence[nn.Module],
        config: BlockConfig,
        position_std: float = _POSITION_STD,
        *,
        attends: bool = False,
    ) -> None:
        super().__init__()
        self.width = config.width
        self.positions: nn.Module | None = None
        if config.positions == "sinusoidal":
            self.positions = SinusoidalPositions(position_std)
        elif config.positions == "learned":
            self.positions = LearnedPositions(config.max_positions, config.width, position_std)
        self.blocks = nn.ModuleList(Block(mixer, config, attends=attends) for mixer in mixers)
        # Pre-norm blocks never normalise the residual stream itself.
        self.norm = nn.LayerNorm(config.width) if config.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache | None = None) -> Tensor:
        if mask is not None:
            # Zero the padding: attention gives it a weight of zero, but zero times NaN is still NaN.
            x = x.masked_fill(~mask[..., None], 0)
        if self.positions is not None:
            x = self.positions(x, past.position if past else 0)
        for block in self.blocks:
            x = block(x, mask, past)
        states: Tensor = self.norm(x)
        return states


class BlockBody(Body):
    """A decoder made of blocks. With an `encoder` it is the encoder-decoder Transformer, whatever its mixer."""

    def __init__(self, decoder: BlockStack, encoder: BlockStack | None) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def encode(self, source: Tensor, mask: Tensor) -> DecoderCache:
        assert self.encoder is not None
        return source_cache(self.decoder, self.encoder(source, mask), mask)

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache) -> Tensor:
        states: Tensor = self.decoder(x, mask, past)
        return states


class BlockFamily(ScratchFamily[BlockT]):
    """A family of stacked blocks. All that sets one apart from another is its mixer."""

    Config = cast(Any, BlockConfig)
    modes = frozenset({"encode", "causal", "seq2seq"})
    Seq2Seq = BlockSeq2SeqConfig

    @abstractmethod
    def mixer(self, config: BlockT, depth: int, *, causal: bool) -> nn.Module:
        """A new mixer for the block at `depth`, counted from 0."""

    def backbone(self, config: BlockT, mode: Mode) -> Backbone:
        return BlockStack([self.mixer(config, i, causal=mode == "causal") for i in range(config.layers)], config)

    def body(self, config: Any, mode: Mode) -> Body:
        def stack(*, causal: bool, attends: bool) -> BlockStack:
            mixers = [self.mixer(config, depth, causal=causal) for depth in range(config.layers)]
            return BlockStack(mixers, config, INPUT_STD, attends=attends)

        encoder = stack(causal=False, attends=False) if mode == "seq2seq" else None
        return BlockBody(stack(causal=True, attends=encoder is not None), encoder)

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        if mode == "seq2seq":
            return writing_defaults(mode) | {"preset": "tiny"}
        return writing_defaults(mode) | {"width": 128, "layers": 3, "learning_rate": 4e-3}

    def writer_space(self, mode: Mode) -> Space:
        return writing_space() if mode == "seq2seq" else super().writer_space(mode) | {"layers": [2, 3, 4]}


class CrossAttentionSeq2Seq(Body):
    """Position encodings and a backbone on each side, then blocks without a mixer that attend to the source."""

    def __init__(self, encoder: Backbone, decoder: Backbone, config: BlockConfig) -> None:
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.positions = SinusoidalPositions(INPUT_STD)
        self.blocks = nn.ModuleList(Block(None, config, attends=True) for _ in range(_CROSS_BLOCKS))
        self.source_norm, self.norm = nn.LayerNorm(config.width), nn.LayerNorm(config.width)

    def encode(self, source: Tensor, mask: Tensor) -> DecoderCache:
        return source_cache(self, self.source_norm(self.encoder(self.positions(source), mask)), mask)

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache) -> Tensor:
        x = mix(self.decoder, self.positions(x, past.position), mask, past)
        for block in self.blocks:
            x = block(x, None, past)
        states: Tensor = self.norm(x)
        return states


class CrossAttentionFamily(ScratchFamily[ScratchT]):
    """A family with neither blocks nor a recurrent state, which cross-attention makes an encoder-decoder."""

    modes = frozenset({"encode", "causal", "seq2seq"})

    def body(self, config: Any, mode: Mode) -> Body:
        if mode == "causal":
            return super().body(config, mode)
        blocks = BlockConfig(width=config.width, dropout=config.dropout)
        return CrossAttentionSeq2Seq(self.backbone(config, "encode"), self.backbone(config, "causal"), blocks)

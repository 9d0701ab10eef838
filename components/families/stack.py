"""The one Transformer block, which is handed its mixer, and the family that stacks it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import torch
from pydantic import Field
from torch import Tensor, nn

from seqarena.components.errors import InputError
from seqarena.components.families.scratch import ScratchConfig, ScratchFamily
from seqarena.components.family import Backbone, Mode

_POSITION_STD = 0.1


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


BlockT = TypeVar("BlockT", bound=BlockConfig)


class Block(nn.Module):
    """Mix across positions, then transform each position alone."""

    def __init__(self, mixer: nn.Module, config: BlockConfig) -> None:
        super().__init__()
        width, inner = config.width, math.ceil(config.feed_forward * config.width)
        self.mixer = mixer
        self.around_mixer = _Connection(config)
        self.feed_forward: nn.Module | None = None
        if inner:
            self.feed_forward = nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))
            self.around_feed_forward = _Connection(config)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        out: Tensor = self.around_mixer(x, lambda h: self.mixer(h, mask))
        if self.feed_forward is not None:
            out = self.around_feed_forward(out, self.feed_forward)
        return out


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
    """Adds sines and cosines of the position, at a learned volume so that they need not drown small inputs."""

    def __init__(self) -> None:
        super().__init__()
        self.volume = nn.Parameter(torch.tensor(_POSITION_STD * math.sqrt(2)))

    def forward(self, x: Tensor) -> Tensor:
        _, time, width = x.shape
        rates = 10_000 ** -(torch.arange(0, width, 2, device=x.device) / width)
        angles = torch.arange(time, device=x.device)[:, None] * rates  # [time, width / 2]
        return x + self.volume * torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class LearnedPositions(nn.Module):
    """Adds one trained vector for each position."""

    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(length, width) * _POSITION_STD)

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[1] > len(self.table):
            raise InputError(
                f"A sequence has {x.shape[1]} positions, but only {len(self.table)} are learned. "
                "Raise 'max_positions', or set 'positions' to sinusoidal."
            )
        return x + self.table[: x.shape[1]]


class BlockStack(Backbone):
    """Positions, then one block for each of `mixers`."""

    def __init__(self, mixers: Sequence[nn.Module], config: BlockConfig) -> None:
        super().__init__()
        self.width = config.width
        self.positions: nn.Module = nn.Identity()
        if config.positions == "sinusoidal":
            self.positions = SinusoidalPositions()
        elif config.positions == "learned":
            self.positions = LearnedPositions(config.max_positions, config.width)
        self.blocks = nn.ModuleList(Block(mixer, config) for mixer in mixers)
        # Pre-norm blocks never normalise the residual stream itself.
        self.norm = nn.LayerNorm(config.width) if config.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # Attention gives padding a weight of zero, which would not silence a NaN.
        x = self.positions(x.masked_fill(~mask[..., None], 0))
        for block in self.blocks:
            x = block(x, mask)
        states: Tensor = self.norm(x)
        return states


class BlockFamily(ScratchFamily[BlockT]):
    """A family of stacked blocks. All that sets one apart from another is its mixer."""

    @abstractmethod
    def mixer(self, config: BlockT, depth: int, *, causal: bool) -> nn.Module:
        """A new mixer for the block at `depth`, counted from 0."""

    def backbone(self, config: BlockT, mode: Mode) -> Backbone:
        return BlockStack([self.mixer(config, i, causal=mode == "causal") for i in range(config.layers)], config)

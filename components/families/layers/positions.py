"""Sinusoidal and learned position encodings. `first` is the position of the first vector in `x`."""

import math

import torch
from torch import Tensor, nn

from seqarena.components.base.errors import InputError


class SinusoidalPositions(nn.Module):
    """Adds sines and cosines of the position, with a learned scale so that they need not swamp small inputs."""

    def __init__(self, std: float) -> None:
        super().__init__()
        self.volume = nn.Parameter(torch.tensor(std * math.sqrt(2)))

    def forward(self, x: Tensor, first: int = 0) -> Tensor:
        _, time, width = x.shape
        rates = 10_000 ** -(torch.arange(0, width, 2, device=x.device) / width)
        angles = torch.arange(first, first + time, device=x.device)[:, None] * rates  # [time, width / 2]
        return x + self.volume * torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)[:, :width]


class LearnedPositions(nn.Module):
    """Adds one trained vector for each position."""

    def __init__(self, length: int, width: int, std: float) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(length, width) * std)

    def forward(self, x: Tensor, first: int = 0) -> Tensor:
        if (end := first + x.shape[1]) > len(self.table):
            raise InputError(
                f"A sequence has {end} positions, but only {len(self.table)} are learned. "
                "Raise 'max_positions', or set 'positions' to sinusoidal."
            )
        return x + self.table[first:end]

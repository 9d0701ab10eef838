"""One recurrent layer, unidirectional or bidirectional."""

from typing import Literal

import torch
from torch import Tensor, nn

from seqarena.components.families.mixers.cache import DecoderCache

Cell = Literal["rnn", "gru", "lstm"]

_LAYERS: dict[Cell, type[nn.RNN | nn.GRU | nn.LSTM]] = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class Recurrence(nn.Module):
    """A recurrent layer. If `bidirectional`, the first `forward_width` channels run forwards and the rest backwards."""

    def __init__(self, cell: Cell, width: int, forget_bias: float, *, bidirectional: bool) -> None:
        super().__init__()
        self.forward_width = width - width // 2 if bidirectional else width
        self.forwards = _one_way(cell, width, self.forward_width, forget_bias)
        self.backwards = _one_way(cell, width, width // 2, forget_bias) if bidirectional else None

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        # Rounding error compounds from step to step, so the recurrence stays in its weights' precision.
        with torch.autocast(x.device.type, enabled=False):
            x = x.to(next(self.parameters()).dtype)
            states: Tensor = self.forwards(x)[0]
            if self.backwards is None:
                return states
            # Packed sequences would do the same, but they are slow on a CPU and need the lengths on the host.
            return torch.cat([states, _reverse(self.backwards(_reverse(x, mask))[0], mask)], dim=-1)

    def resume(self, x: Tensor, carried: Tensor | None) -> tuple[Tensor, Tensor]:
        """Run a unidirectional layer from `carried`. Return its states and last hidden state, with an LSTM's cell."""
        paired = isinstance(self.forwards, nn.LSTM)
        start: Tensor | tuple[Tensor, ...] | None = None
        if carried is not None:
            parts = tuple(part[None].contiguous() for part in carried.split(self.forward_width, dim=-1))
            start = parts if paired else parts[0]
        with torch.autocast(x.device.type, enabled=False):
            states, end = self.forwards(x.to(next(self.parameters()).dtype), start)
        return states, (torch.cat(end, dim=-1) if paired else end)[0]

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        states, past.tensors[self] = self.resume(x, past.tensors.get(self))
        return states


def _one_way(cell: Cell, width: int, hidden: int, forget_bias: float) -> nn.RNNBase:
    layer = _LAYERS[cell](width, hidden, batch_first=True)
    if cell != "rnn":
        # In both cells it is the second gate that keeps the old state.
        nn.init.constant_(layer.get_parameter("bias_hh_l0")[hidden : 2 * hidden], forget_bias)
    return layer


def _reverse(x: Tensor, mask: Tensor) -> Tensor:
    """Reverse each sequence of [batch, time, width], leaving its padding at the end."""
    steps = torch.arange(x.shape[1], device=x.device)
    source = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)  # [batch, time]
    return x.gather(1, source[..., None].expand_as(x))

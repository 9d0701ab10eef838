"""`rnn`, `gru` and `lstm`: stacked recurrent networks."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, Inputs, Mode
from seqarena.components.families.mixers.cache import DecoderCache
from seqarena.components.families.mixers.recurrence import Cell, Recurrence
from seqarena.components.families.scratch.base import ScratchConfig, ScratchFamily
from seqarena.components.families.writers.network import Body
from seqarena.components.families.writers.recurrent import RecurrentSeq2Seq
from seqarena.components.families.writers.settings import RecurrentSeq2SeqConfig


class RecurrentConfig(ScratchConfig):
    bidirectional: bool = True
    """Give half of the width to a backward pass. A causal network has none."""
    forget_bias: float = 1.0
    """The initial bias of the gate that keeps the old state: above 0 for a long memory, below for a short one."""


class RecurrentBackbone(Backbone):
    """Recurrent layers with dropout between them."""

    def __init__(self, cell: Cell, config: RecurrentConfig, mode: Mode) -> None:
        super().__init__()
        both = config.bidirectional and mode == "encode"
        layers = [Recurrence(cell, config.width, config.forget_bias, bidirectional=both) for _ in range(config.layers)]
        self.width, self.forward_width = config.width, layers[-1].forward_width
        self.layers = nn.ModuleList(layers)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            x = layer(self.dropout(x) if depth else x, mask)
        return x

    def resume(self, x: Tensor, carried: Tensor | None) -> tuple[Tensor, Tensor]:
        starts = [None] * len(self.layers) if carried is None else carried.chunk(len(self.layers), dim=-1)
        ends = []
        for depth, (layer, start) in enumerate(zip(self.layers, starts, strict=True)):
            x, end = cast(Recurrence, layer).resume(self.dropout(x) if depth else x, start)
            ends.append(end)
        return x, torch.cat(ends, dim=-1)

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        states, past.tensors[self] = self.resume(x, past.tensors.get(self))
        return states

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        # The backward pass ends on the first position.
        split = self.forward_width
        return torch.cat([super().last(states, mask)[:, :split], states[:, 0, split:]], dim=-1)


class _Recurrent(ScratchFamily[RecurrentConfig]):
    Config = RecurrentConfig
    Seq2Seq = RecurrentSeq2SeqConfig
    modes = frozenset({"encode", "causal", "seq2seq"})
    carries_state = True
    cell: Cell

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        if inputs == "values":
            return super().defaults(inputs) | {"layers": 1, "bidirectional": False, "learning_rate": 4e-3}
        # A short memory learns phrases first; a long one memorises whole training sentences.
        return super().defaults(inputs) | {"layers": 1, "learning_rate": 4e-3, "forget_bias": -1.0}

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2]}

    def backbone(self, config: RecurrentConfig, mode: Mode) -> Backbone:
        return RecurrentBackbone(self.cell, config, mode)

    def body(self, config: Any, mode: Mode) -> Body:
        if mode == "causal":
            return super().body(config, mode)
        carried = config.layers * config.width * (2 if self.cell == "lstm" else 1)
        encoder, decoder = self.backbone(config, "encode"), self.backbone(config, "causal")
        return RecurrentSeq2Seq(encoder, decoder, carried, config.attention, config.dropout)

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        rate = 2e-3 if self.cell == "rnn" else 4e-3  # without gates, a larger step lets the state blow up
        own: dict[str, Value] = {"width": 256, "layers": 1, "dropout": 0.2, "embedding_dropout": 0.2}
        return super().writer_defaults(mode) | own | {"learning_rate": rate, "forget_bias": 0.0}

    def writer_space(self, mode: Mode) -> Space:
        own: Space = {"layers": [1, 2]}
        if mode == "seq2seq":
            own["attention"] = ["bahdanau", "luong"]
        return super().writer_space(mode) | own


class Rnn(_Recurrent):
    cell = "rnn"


class Gru(_Recurrent):
    cell = "gru"


class Lstm(_Recurrent):
    cell = "lstm"

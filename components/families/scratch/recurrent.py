"""`rnn`, `gru` and `lstm`: stacked recurrent networks, and their encoder-decoder with or without attention."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, Inputs, Mode
from seqarena.components.families.mixers.cache import DecoderCache
from seqarena.components.families.mixers.cross import BahdanauAttention, LuongAttention
from seqarena.components.families.mixers.recurrence import Cell, Recurrence
from seqarena.components.families.scratch.base import ScratchConfig, ScratchFamily
from seqarena.components.families.writers.network import Body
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


class RecurrentSeq2Seq(Body):
    """The encoder's last state initialises the decoder. Without attention the decoder sees nothing else of the source.

    Luong attention is applied after the recurrence and feeds nothing back, so that the fused kernel can process a
    whole output at once. Bahdanau attention is applied before each step, and its context is added to the input.
    """

    def __init__(self, cell: Cell, config: Any) -> None:
        super().__init__()
        self.encoder = RecurrentBackbone(cell, config, "encode")
        self.decoder = RecurrentBackbone(cell, config, "causal")
        width, attention, dropout = config.width, config.attention, config.dropout
        carried = config.layers * width * (2 if cell == "lstm" else 1)  # the size of the state that `resume` takes
        self.bridge = nn.Linear(width, carried)
        self.attention: BahdanauAttention | LuongAttention | None = None
        if attention != "none":
            self.attention = (
                BahdanauAttention(carried + width, width) if attention == "bahdanau" else LuongAttention(width)
            )
            self.source_norm = nn.LayerNorm(width)
        self.state_norm = nn.LayerNorm(width)
        self.readout = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.LayerNorm(width), nn.Dropout(dropout))

    def encode(self, source: Tensor, mask: Tensor) -> DecoderCache:
        states = self.encoder(source, mask)
        summary = self.encoder.last(states, mask)
        past = DecoderCache({self.decoder: self.bridge(summary).tanh()}, mask)
        if self.attention is None:
            past.tensors[self.encoder] = summary[:, None]
        else:
            # Adding the token embeddings lets the decoder translate words before the encoder has learnt anything.
            self.attention.cache_source(self.source_norm(states + source), past)
        return past

    def forward(self, x: Tensor, mask: Tensor | None, past: DecoderCache) -> Tensor:
        # The mask is not needed: padding comes last, so it reaches no real state.
        carried = past.tensors[self.decoder].float()  # [batch, carried]
        if isinstance(self.attention, BahdanauAttention):
            steps, found = [], []
            for token in x.split(1, dim=1):
                found.append(self.attention(torch.cat([carried[:, None], token], dim=-1), past))
                state, carried = self.decoder.resume(token + found[-1], carried)
                steps.append(state)
            states, context = self.state_norm(torch.cat(steps, dim=1)), torch.cat(found, dim=1)
        else:
            states, carried = self.decoder.resume(x, carried)
            states = self.state_norm(states)
            context = (
                past.tensors[self.encoder].expand_as(x) if self.attention is None else self.attention(states, past)
            )
        past.tensors[self.decoder] = carried
        out: Tensor = self.readout(torch.cat([states, context], dim=-1))
        return out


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
        return RecurrentSeq2Seq(self.cell, config) if mode == "seq2seq" else super().body(config, mode)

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

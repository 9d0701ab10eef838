"""The recurrent encoder-decoder, with no attention, Bahdanau's or Luong's."""

from typing import Literal

import torch
from torch import Tensor, nn

from seqarena.components.core.family import Backbone
from seqarena.components.families.mixers.cache import DecoderCache
from seqarena.components.families.mixers.cross import BahdanauAttention, LuongAttention
from seqarena.components.families.writers.network import Body


class RecurrentSeq2Seq(Body):
    """The encoder's last state initialises the decoder. Without attention the decoder sees nothing else of the source.

    Luong attention is applied after the recurrence and feeds nothing back, so that the fused kernel can process a
    whole output at once. Bahdanau attention is applied before each step, and its context is added to the input.
    """

    def __init__(
        self,
        encoder: Backbone,
        decoder: Backbone,
        carried: int,
        attention: Literal["none", "bahdanau", "luong"],
        dropout: float,
    ) -> None:
        """`carried` is the size of the decoder's recurrent state, as `resume` takes and returns it."""
        super().__init__()
        self.encoder, self.decoder, width = encoder, decoder, decoder.width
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

"""An encoder-decoder for the families that have neither blocks nor a recurrent state: `cnn` and `dense`."""

from typing import Any

from torch import Tensor, nn

from seqarena.components.core.family import Backbone, Mode
from seqarena.components.families.mixers.cache import DecoderCache, mix
from seqarena.components.families.mixers.cross import source_cache
from seqarena.components.families.scratch.base import ScratchFamily, ScratchT
from seqarena.components.families.scratch.stack import Block, BlockConfig, SinusoidalPositions
from seqarena.components.families.writers.network import INPUT_STD, Body

_CROSS_BLOCKS = 2  # cross-attention blocks; the second can use what the first found, such as the end of the source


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
        x = mix(self.decoder, self.positions(x, past.length), mask, past)
        for block in self.blocks:
            x = block(x, None, past)
        states: Tensor = self.norm(x)
        return states


class CrossAttentionFamily(ScratchFamily[ScratchT]):
    """A family whose backbone becomes an encoder-decoder through cross-attention."""

    modes = frozenset({"encode", "causal", "seq2seq"})

    def body(self, config: Any, mode: Mode) -> Body:
        if mode == "causal":
            return super().body(config, mode)
        blocks = BlockConfig(width=config.width, dropout=config.dropout)
        return CrossAttentionSeq2Seq(self.backbone(config, "encode"), self.backbone(config, "causal"), blocks)

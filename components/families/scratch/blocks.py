"""`transformer`, and the four families that put another mixer in the place of its attention."""

from typing import Literal, Self

from pydantic import Field, model_validator
from torch import nn

from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Inputs, Mode
from seqarena.components.families.mixers.attention import Attention
from seqarena.components.families.mixers.convolution import Convolution, DepthwiseConvolution
from seqarena.components.families.mixers.recurrence import Recurrence
from seqarena.components.families.scratch.cnn import CnnConfig
from seqarena.components.families.scratch.recurrent import RecurrentConfig
from seqarena.components.families.scratch.stack import BlockConfig, BlockFamily, BlockT

# A convolutional mixer needs dilation to see a whole window of values.
_LOCAL_DEFAULTS: dict[Inputs, dict[str, Value]] = {
    "tokens": {"kernel": 5},
    "values": {"layers": 3, "kernel": 5, "dilation": 2},
}


class MultiHeadConfig(BlockConfig):
    heads: int = Field(4, ge=1)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self

    def cross_heads(self) -> int:
        return self.heads


class TransformerConfig(MultiHeadConfig):
    attention_window: int | None = Field(None, ge=1)
    """How many positions attention reaches on each side; all of them if unset."""
    relative_bias: int = Field(0, ge=0)
    """Each head learns a bias for every offset between two positions up to this far; 0 for none."""


class BlockRnnConfig(BlockConfig, RecurrentConfig):
    cell: Literal["lstm", "gru"] = "lstm"


class BlockCnnConfig(BlockConfig, CnnConfig):
    pass


class DepthwiseConfig(MultiHeadConfig, CnnConfig):
    pass


class _BuiltIn(BlockFamily[BlockT]):
    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        return super().defaults(inputs) | ({"layers": 1, "feed_forward": 1} if inputs == "tokens" else {})


class Transformer(_BuiltIn[TransformerConfig]):
    Config = TransformerConfig

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        if inputs == "values":
            return super().defaults(inputs)
        # Attention overfits small data more easily than the other mixers, so it gets a lower rate and more dropout.
        gentle: dict[str, Value] = {"dropout": 0.3, "learning_rate": 2e-3, "epochs": 12}
        return super().defaults(inputs) | gentle | {"heads": 8, "relative_bias": 8, "norm": "post", "feed_forward": 2}

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2, 3], "heads": [2, 4, 8], "norm": ["pre", "post"]}

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        return super().writer_defaults(mode) | {"relative_bias": 8}

    def mixer(self, config: TransformerConfig, depth: int, *, causal: bool) -> nn.Module:
        return Attention(
            config.width, config.heads, config.attention_window, causal=causal, relative_bias=config.relative_bias
        )


class BlockRnn(_BuiltIn[BlockRnnConfig]):
    Config = BlockRnnConfig

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        forget_bias = -1.0 if inputs == "tokens" else 1.0
        return super().defaults(inputs) | {"layers": 1, "positions": "none", "forget_bias": forget_bias}

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2], "cell": ["lstm", "gru"]}

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        own: dict[str, Value] = {"layers": 2, "positions": "none"} if mode == "causal" else {}
        return super().writer_defaults(mode) | {"forget_bias": 0.0} | own

    def mixer(self, config: BlockRnnConfig, depth: int, *, causal: bool) -> nn.Module:
        both = config.bidirectional and not causal
        return Recurrence(config.cell, config.width, config.forget_bias, bidirectional=both)


class BlockCnn(_BuiltIn[BlockCnnConfig]):
    Config = BlockCnnConfig

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        return super().defaults(inputs) | (_LOCAL_DEFAULTS[inputs] if inputs == "values" else {})

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2, 3, 4], "kernel": [3, 5]}

    def mixer(self, config: BlockCnnConfig, depth: int, *, causal: bool) -> nn.Module:
        return Convolution(config.width, config.kernel, config.dilation_at(depth), causal=causal, gated=True)


class DynamicConv(_BuiltIn[DepthwiseConfig]):
    Config = DepthwiseConfig
    dynamic = True

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        return super().defaults(inputs) | _LOCAL_DEFAULTS[inputs]

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [1, 2, 3, 4], "kernel": [3, 5, 7], "heads": [2, 4, 8]}

    def mixer(self, config: DepthwiseConfig, depth: int, *, causal: bool) -> nn.Module:
        shape = (config.width, config.heads, config.kernel, config.dilation_at(depth))
        return DepthwiseConvolution(*shape, causal=causal, dynamic=self.dynamic)


class LightConv(DynamicConv):
    dynamic = False

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        # A fixed average blurs five words together; over three, more heads keep them apart.
        return super().defaults(inputs) | ({"kernel": 3, "heads": 8, "feed_forward": 2} if inputs == "tokens" else {})

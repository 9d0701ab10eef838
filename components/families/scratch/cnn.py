"""`cnn`: stacked convolutions. With dilation and in causal mode it is a temporal convolutional network."""

from pydantic import Field
from torch import Tensor, nn

from seqarena.components.base.settings import Space, Value
from seqarena.components.core.family import Backbone, Inputs, Mode
from seqarena.components.families.mixers.cache import DecoderCache, mix
from seqarena.components.families.mixers.convolution import Convolution
from seqarena.components.families.scratch.base import ScratchConfig
from seqarena.components.families.scratch.stack import CrossAttentionFamily

_DILATION_CYCLE = 6  # layers; without a restart a deep stack's taps would all fall outside the sequence


class CnnConfig(ScratchConfig):
    kernel: int = Field(3, ge=1)
    dilation: int = Field(1, ge=1, le=4)
    """The factor by which the gap between a kernel's taps grows from layer to layer."""

    def dilation_at(self, depth: int) -> int:
        return int(self.dilation ** (depth % _DILATION_CYCLE))


class CnnBackbone(Backbone):
    """Residual convolutions, each with a ReLU."""

    def __init__(self, config: CnnConfig, mode: Mode) -> None:
        super().__init__()
        self.width = width = config.width
        self.layers = nn.ModuleList(
            Convolution(width, config.kernel, config.dilation_at(depth), causal=mode == "causal")
            for depth in range(config.layers)
        )
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for layer in self.layers:
            x = x + self.dropout(layer(x, mask).relu())
        return x

    def step(self, x: Tensor, past: DecoderCache) -> Tensor:
        for layer in self.layers:
            x = x + self.dropout(mix(layer, x, None, past).relu())
        return x


class Cnn(CrossAttentionFamily[CnnConfig]):
    Config = CnnConfig

    def defaults(self, inputs: Inputs) -> dict[str, Value]:
        if inputs == "values":
            return super().defaults(inputs) | {"layers": 4, "dilation": 2}
        return super().defaults(inputs)

    def space(self, inputs: Inputs) -> Space:
        return super().space(inputs) | {"layers": [3, 4, 5] if inputs == "values" else [1, 2, 3], "kernel": [3, 5]}

    def writer_defaults(self, mode: Mode) -> dict[str, Value]:
        return super().writer_defaults(mode) | {"layers": 3}

    def backbone(self, config: CnnConfig, mode: Mode) -> Backbone:
        return CnnBackbone(config, mode)

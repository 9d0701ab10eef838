"""Replace a model's encoder with an ONNX graph. Its tokenizer, its head and its decoding stay as they are."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from seqarena.components.core.family import MaskedEncoder, TokenEncoder
from seqarena.components.core.task import Model
from seqarena.components.families.pretrained.family import PretrainedEncoder

if TYPE_CHECKING:
    from seqarena.components.export.graph import Graph


class GraphEncoder(TokenEncoder):
    """Matches `original` at the unpadded positions. The output is [rows, time, any], or [rows, labels]."""

    def __init__(self, original: TokenEncoder, graph: "Graph") -> None:
        super().__init__()
        self.tokenizer, self.width, self.max_length = original.tokenizer, original.width, original.max_length
        self.graph = graph
        self.place = nn.Parameter(torch.empty(0))  # a model reads the device from its encoder's parameters

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        parts = list(self.graph.run(ids=ids.numpy(), segments=segments.numpy(), mask=mask.numpy()))
        first = parts[0][1]
        whole = np.zeros((*ids.shape[: first.ndim - 1], first.shape[-1]), dtype=first.dtype)
        for rows, part in parts:
            whole[rows, : part.shape[1]] = part
        return torch.from_numpy(whole)

    def last(self, states: Tensor, mask: Tensor) -> Tensor:
        return states[:, 0]

    def save(self, folder: Path) -> None:
        raise NotImplementedError("a Bundle is saved as it was loaded, without a runtime")


class OnnxMaskedEncoder(GraphEncoder, MaskedEncoder):
    """An encoder whose graph includes the masked-word head, so it returns logits and no hidden states."""

    has_nsp_head = False

    def __init__(self, original: MaskedEncoder, graph: "Graph") -> None:
        super().__init__(original, graph)
        self.mask, self.special = original.mask, original.special

    def mlm_logits(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, None]:
        inputs = {"ids": ids, "segments": segments, "mask": mask, "chosen": chosen}
        logits: dict[int, Tensor] = {}
        for rows, part in self.graph.run(**{name: tensor.numpy() for name, tensor in inputs.items()}):
            logits.update(zip(rows, torch.from_numpy(part).split(chosen[rows].sum(1).tolist()), strict=True))
        return torch.cat([logits[row] for row in range(len(ids))]), None


def encoder_of(model: Model[Any, Any]) -> PretrainedEncoder | None:
    """The model's BERT-style encoder, if it has one and that is on the CPU."""
    encoder = model.token_encoder()
    return encoder if isinstance(encoder, PretrainedEncoder) and next(encoder.parameters()).is_cpu else None


def stand_in(encoder: TokenEncoder, graph: "Graph") -> GraphEncoder:
    return OnnxMaskedEncoder(encoder, graph) if isinstance(encoder, MaskedEncoder) else GraphEncoder(encoder, graph)


def with_graph(model: Model[Any, Any], graph: "Graph") -> Model[Any, Any]:
    """A shallow copy of `model` with its encoder replaced by `graph`. `encoder_of(model)` must not be None."""
    encoder = encoder_of(model)
    assert encoder is not None
    return model.with_encoder(stand_in(encoder, graph))

"""Trace a PyTorch encoder to an ONNX graph, and measure how far their outputs differ."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from seqarena.components.core.family import MaskedEncoder, TokenEncoder
from seqarena.components.families.pretrained.files import eager_attention

_OPSET = 17  # the first in which layer normalisation is one operator
_LONGEST = 512  # tokens in the longest input that `deviation` checks


class _TracedCall(nn.Module):
    """Wraps the encoder call to be traced: `mlm_logits` for a masked encoder, otherwise `forward`."""

    def __init__(self, encoder: TokenEncoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> Tensor:
        if isinstance(self.encoder, MaskedEncoder):
            return self.encoder.mlm_logits(ids, segments, mask, chosen)[0]
        output: Tensor = self.encoder(ids, segments, mask)
        return output


def trace(encoder: TokenEncoder, file: Path) -> None:
    """Write the graph of the encoder alone."""
    trace_module(_TracedCall(encoder), random_batch(encoder, [7, 5, 4]), {}, file)


def trace_module(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Mapping[str, Sequence[str]], file: Path
) -> None:
    """Write the graph, for any number of rows of any length. Weights beyond 2 GB go into files beside it.

    `inputs` is an example, in the order of the module's arguments. `outputs` names each output's varying axes.
    """
    axes = {**dict.fromkeys(inputs, ("batch", "length")), **outputs}
    # Tracing takes seconds where torch.export takes a quarter of a minute. It warns of each branch that it fixes;
    # a comparison at other lengths finds those that matter. Eager attention makes a smaller and faster graph.
    with warnings.catch_warnings(action="ignore"), eager_attention(module):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            str(file),
            dynamo=False,
            opset_version=_OPSET,
            input_names=list(inputs),
            output_names=list(outputs) or None,
            dynamic_axes={name: dict(enumerate(own)) for name, own in axes.items()},
        )


@torch.no_grad()
def deviation(original: TokenEncoder, exported: TokenEncoder) -> float:
    """The largest relative error over test batches of single, padded, short, long and paired inputs."""
    longest = min(original.max_length, _LONGEST)
    errors = []
    for lengths in ([2], [longest], [6, 6], [3, 9, 8, 5, 8], [longest // 4 + 1, longest // 4 + 2, 4]):
        inputs = random_batch(original, lengths)
        expected, found = _TracedCall(original)(**inputs), _TracedCall(exported)(**inputs)
        if expected.ndim == 3:
            expected, found = expected[inputs["mask"]], found[inputs["mask"]]
        errors.append((found - expected).norm() / expected.norm().clamp(min=1e-6))
    return float(torch.stack(errors).nan_to_num(torch.inf).max())


def random_batch(encoder: TokenEncoder, lengths: Sequence[int]) -> dict[str, Tensor]:
    """A batch of random tokens, in which every other row is a text pair."""
    sizes = torch.tensor(lengths).clamp(max=encoder.max_length)[:, None]
    places = torch.arange(int(sizes.max()))
    mask, pairs = places < sizes, torch.arange(len(sizes))[:, None] % 2 == 0
    ids = torch.randint(encoder.tokenizer.get_vocab_size(), mask.shape, generator=torch.Generator().manual_seed(0))
    segments = mask & pairs & (places > sizes // 2)
    return {"ids": ids * mask, "segments": segments.long(), "mask": mask, "chosen": mask & (places % 5 == 1)}

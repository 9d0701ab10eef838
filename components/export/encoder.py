"""An encoder that runs an ONNX graph. The model's tokenizer, its head and its decoding stay as they are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.family import MaskedEncoder, TokenEncoder
from seqarena.components.families.pretrained.family import PretrainedEncoder

_CALL_TOKENS = 24  # the fixed cost of a call, in tokens: it reads every weight from memory
_MOST_TOKENS = 1024  # in one call; larger batches are no faster, and their memory is never released
_FATAL_ONLY = 4  # a log level; lesser errors are raised anyway, so they need no logging


class OnnxEncoder(TokenEncoder):
    """Matches `original` at the unpadded positions. The output is [rows, time, any], or [rows, labels]."""

    def __init__(self, original: TokenEncoder, file: Path, threads: int) -> None:
        super().__init__()
        self.tokenizer, self.width, self.max_length = original.tokenizer, original.width, original.max_length
        self.on_cpu = nn.Parameter(torch.empty(0))  # a model reads the device from its encoder's parameters
        self.session = open_session(file, threads)
        self.inputs = [given.name for given in self.session.get_inputs()]  # without those that the network ignores

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        parts = list(self.run(ids=ids, segments=segments, mask=mask))
        first = parts[0][1]
        whole = first.new_zeros(*ids.shape[: first.ndim - 1], first.shape[-1])
        for rows, part in parts:
            whole[rows, : part.shape[1]] = part
        return whole

    def run(self, **inputs: Tensor) -> Iterator[tuple[list[int], Tensor]]:
        """Yield groups of rows with their outputs. Rows are grouped by length, since padding costs as much as text."""
        lengths = inputs["mask"].sum(1).tolist()
        for rows in groups(lengths):
            feed = {name: inputs[name].numpy()[rows, : lengths[rows[0]]] for name in self.inputs}
            yield rows, torch.from_numpy(self.session.run(None, feed)[0])

    def save(self, folder: Path) -> None:
        raise NotImplementedError("a Bundle is saved as it was loaded, without a runtime")


class OnnxMaskedEncoder(OnnxEncoder, MaskedEncoder):
    """An encoder whose graph includes the masked-word head, so it returns logits and no hidden states."""

    has_nsp_head = False

    def __init__(self, original: MaskedEncoder, file: Path, threads: int) -> None:
        super().__init__(original, file, threads)
        self.mask, self.special = original.mask, original.special

    def mlm_logits(self, ids: Tensor, segments: Tensor, mask: Tensor, chosen: Tensor) -> tuple[Tensor, None]:
        logits: dict[int, Tensor] = {}
        for rows, part in self.run(ids=ids, segments=segments, mask=mask, chosen=chosen):
            logits.update(zip(rows, part.split(chosen[rows].sum(1).tolist()), strict=True))
        return torch.cat([logits[row] for row in range(len(ids))]), None


def open_session(file: Path, threads: int) -> Any:
    """Load the graph in `file` on the CPU."""
    import onnxruntime  # a server that stays on PyTorch imports this module too

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
    options.enable_mem_pattern = False  # it would cache an allocation plan for every input shape
    # A thread that spins between calls takes its core from the server's own work.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # the library's errors share no narrower class
        raise InputError(f"ONNX Runtime cannot load {file}: {error}") from None


def exportable_encoder(bundle: Bundle) -> PretrainedEncoder | None:
    """The model's BERT-style encoder, if it has one and that is on the CPU."""
    encoder = bundle.model.token_encoder()
    return encoder if isinstance(encoder, PretrainedEncoder) and next(encoder.parameters()).is_cpu else None


def load_encoder(original: TokenEncoder, file: Path, threads: int) -> OnnxEncoder:
    """The replacement for `original`, whose graph is in `file`."""
    if isinstance(original, MaskedEncoder):
        return OnnxMaskedEncoder(original, file, threads)
    return OnnxEncoder(original, file, threads)


def groups(lengths: list[int]) -> Iterator[list[int]]:
    """Rows, longest first, in groups that end where their padding would cost more than another call."""
    rows: list[int] = []
    tokens = 0
    for row in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        padded = lengths[rows[0]] * (len(rows) + 1) if rows else 0
        if padded > min(tokens + lengths[row] + _CALL_TOKENS, _MOST_TOKENS):
            yield rows
            rows, tokens = [], 0
        rows.append(row)
        tokens += lengths[row]
    yield rows

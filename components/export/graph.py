"""An exported network that is ready to run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from seqarena.components.base.errors import InputError

_CALL_TOKENS = 12  # the fixed cost of a call, in tokens: it reads every weight from memory
_MOST_TOKENS = 1024  # in one call; larger batches are no faster, and their memory is never released
_FATAL_ONLY = 4  # a log level; lesser errors are raised anyway, so they need no logging


class Graph:
    """An ONNX Runtime session. All inputs are [rows, time], padded on the right, and one of them is `mask`."""

    def __init__(self, file: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
        options.enable_mem_pattern = False  # it would cache an allocation plan for every input shape
        # A thread that spins between calls takes its core from the server's own work.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # the library's errors share no narrower class
            raise InputError(f"ONNX Runtime cannot load {file}: {error}") from None
        self.inputs = [given.name for given in self.session.get_inputs()]  # without those that the network ignores

    def run(self, **inputs: NDArray[Any]) -> Iterator[tuple[list[int], NDArray[np.float32]]]:
        """Yield groups of rows with their outputs. Rows are grouped by length, since padding costs as much as text."""
        lengths = inputs["mask"].sum(1).tolist()
        for rows in groups(lengths):
            [output] = self.session.run(None, {name: inputs[name][rows, : lengths[rows[0]]] for name in self.inputs})
            yield rows, output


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

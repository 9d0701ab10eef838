"""Drop unneeded positions before a Transformers model's output layer, which is its most expensive one."""

import threading
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

_selecting = threading.local()  # a server runs one model in two threads


class OutputPositionSelector:
    """Selects positions with one permanent pre-hook, since `torch.compile` would recompile for each new hook."""

    def __init__(self, model: Any) -> None:
        model.get_output_embeddings().register_forward_pre_hook(self._before)

    def run(self, model: Any, narrow: Callable[[Tensor], Tensor], **inputs: Any) -> Any:
        """The model's output, with logits for only the part of its [batch, time, width] states that `narrow` keeps."""
        _selecting.narrow = narrow
        try:
            return model(**inputs, return_dict=True)
        finally:
            _selecting.narrow = None

    def _before(self, _: nn.Module, states: tuple[Tensor, ...]) -> Tensor | None:
        narrow: Callable[[Tensor], Tensor] | None = getattr(_selecting, "narrow", None)
        return None if narrow is None else narrow(states[0])

"""Drop unneeded positions before a Transformers model's output layer, which is its most expensive one."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn


class OutputPositionSelector:
    """Selects positions with one permanent pre-hook, since `torch.compile` would recompile for each new hook."""

    def __init__(self, model: Any) -> None:
        self.narrow: Callable[[Tensor], Tensor] | None = None
        model.get_output_embeddings().register_forward_pre_hook(self._before)

    def run(self, model: Any, narrow: Callable[[Tensor], Tensor], **inputs: Any) -> Any:
        """The model's output, with logits for only the part of its [batch, time, width] states that `narrow` keeps."""
        self.narrow = narrow
        try:
            return model(**inputs, return_dict=True)
        finally:
            self.narrow = None

    def _before(self, _: nn.Module, states: tuple[Tensor, ...]) -> Tensor | None:
        return None if self.narrow is None else self.narrow(states[0])

"""A Transformers model's output layer is its costliest, so positions that nobody asked for are dropped before it."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn


class Narrowing:
    """One hook for good: `torch.compile` would compile the model again for each new one."""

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

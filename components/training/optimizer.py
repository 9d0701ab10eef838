"""Fused AdamW, through PyTorch's functional form.

The class in `torch.optim` imports the compiler when it is first built, which takes every new worker seconds.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """`trained` pairs each parameter of the network with the tensor to update: itself, or its shard under FSDP."""

    def __init__(self, trained: Iterable[tuple[Tensor, Tensor]], weight_decay: float) -> None:
        self._groups: dict[tuple[float, float], list[Tensor]] = {}
        for original, parameter in trained:
            decay = weight_decay if original.ndim > 1 else 0.0  # biases and norms are not decayed
            self._groups.setdefault((decay, getattr(original, "lr_scale", 1.0)), []).append(parameter)
        self.parameters = [parameter for group in self._groups.values() for parameter in group]
        self.state: dict[Tensor, dict[str, Tensor]] = {}

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Update the parameters that have a gradient, and free the gradients."""
        for (decay, scale), group in self._groups.items():
            moved = [parameter for parameter in group if parameter.grad is not None]
            states = [self.state.get(parameter) or self._begin(parameter) for parameter in moved]
            adamw(
                params=moved,
                grads=[parameter.grad for parameter in group if parameter.grad is not None],
                exp_avgs=[state["exp_avg"] for state in states],
                exp_avg_sqs=[state["exp_avg_sq"] for state in states],
                max_exp_avg_sqs=[],
                state_steps=[state["step"] for state in states],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=learning_rate * scale,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
            for parameter in moved:
                parameter.grad = None

    def _begin(self, parameter: Tensor) -> dict[str, Tensor]:
        self.state[parameter] = {
            "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
        return self.state[parameter]

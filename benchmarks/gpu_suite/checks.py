"""One short fit of a case, by the product's own `fit`, and what was seen of it."""

import platform
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias
from unittest.mock import patch

import torch
from torch import Tensor, nn

from seqarena.components import fitting
from seqarena.components.core import catalog
from seqarena.components.core.family import Backbone, TokenEncoder
from seqarena.components.decoding.writer import Writer
from seqarena.components.training import loop, stepper
from seqarena.components.training.batches import Batch
from seqarena.components.training.context import FitContext
from seqarena.components.training.feed import Step
from seqarena.components.training.stepper import Stepper

from . import problems
from .cases import Case
from .watching import as_on_a_gpu, host_syncs, operators

Finding: TypeAlias = tuple[bool, str]
"""Whether a check passed, and what it saw."""

_OUTPUT_ERROR, _GRADIENT_ERROR = 1e-3, 1e-2  # relative; a rounding may flip a ReLU, and with it a whole gradient
_SYNC_STEP, _PROFILED_STEP = 2, 3  # earlier steps set up the optimiser and the libraries
_SMALL = {"width": problems.WIDTH, "layers": 1, "vocabulary": 400, "vectors": None, "max_length": 32, "pooling": "mean"}
_SHORT = {
    "embedding_dropout": 0.1,
    "batch_size": 16,
    "batch_tokens": 256,
    "windows_per_epoch": 64,
    "learning_rate": 3e-3,
}
_EPOCHS = {"classify": 7, "forecast": 4}  # these need longer for their loss to fall by more than chance
_ATTENDING = ("transformer", "bert", "hf:bert", "hf:gpt2", "hf:bart")
_KERNELS = {
    "_scaled_dot_product_flash_attention": "flash attention",
    "_scaled_dot_product_efficient_attention": "efficient attention",
    "_scaled_dot_product_flash_attention_for_cpu": "CPU flash attention",
    "_scaled_dot_product_attention_math": "unfused attention",
    "_cudnn_rnn": "cuDNN RNN",
    "_fused_adamw_": "fused AdamW",
    "pin_memory": "pinned batches",
}


def machine() -> tuple[str, str]:
    """The device to use, and a sentence about it."""
    versions = f"PyTorch {torch.__version__}, Python {platform.python_version()}"
    if torch.cuda.is_available():
        return "cuda", f"{torch.cuda.get_device_name()}, {versions}."
    return "cpu", f"No CUDA device, so this is a rehearsal on {torch.get_num_threads()} CPU threads. {versions}."


def check(case: Case, device: str) -> list[Finding]:
    watched = _fit(case, device)
    network, batch = watched.replica.network, watched.first_batch
    with as_on_a_gpu(device):
        outputs, gradient = _pass(network, batch, device)
    expected_outputs, expected_gradient = _pass(network.cpu(), batch, "cpu")
    errors = [_error(found, expected) for found, expected in zip(outputs, expected_outputs, strict=True)]
    output_error, gradient_error = float(torch.stack(errors).max()), float(_error(gradient, expected_gradient))
    agrees = output_error < _OUTPUT_ERROR and gradient_error < _GRADIENT_ERROR

    ratio = float(outputs[-1]) / watched.first_loss
    precision = "" if watched.in_bfloat16 else ", but not in bf16"
    return [
        (agrees, f"outputs {output_error:.0e}, gradients {gradient_error:.0e}"),
        (ratio < 1 and watched.in_bfloat16, f"loss x {ratio:.2f}{precision}"),
        _judge_syncs(watched.syncs),
        _judge_kernels(watched.operators, case, network, device),
    ]


class _Watched(Stepper):
    """Takes the same steps, and notes what happens in some of them."""

    steps, in_bfloat16 = 0, False

    def step(self, step: Step, learning_rate: float) -> None:
        device, network = self.process_group.device.type, self.replica.network
        if not self.steps:
            self.first_batch = step.passes[0][0]
            self.first_loss = float(_pass(network, self.first_batch, device)[0][-1])
            network.train()
        with ExitStack() as scopes:
            scopes.enter_context(network.register_forward_pre_hook(self._note_precision))
            if self.steps == _SYNC_STEP:
                self.syncs = scopes.enter_context(host_syncs(device))
            elif self.steps == _PROFILED_STEP:
                self.operators = scopes.enter_context(operators())
            super().step(step, learning_rate)
        self.steps += 1

    def _note_precision(self, *_: object) -> None:
        device = self.process_group.device.type
        self.in_bfloat16 = torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) == torch.bfloat16


def _fit(case: Case, device: str) -> _Watched:
    """Train, and predict the validation part, on the device."""
    prepared, steppers = problems.prepare(case.task), []
    task, family = prepared.task, case.family

    def watch(*arguments: Any) -> _Watched:
        steppers.append(_Watched(*arguments))
        return steppers[-1]

    with ExitStack() as scopes:
        scopes.enter_context(patch.object(loop, "Stepper", watch))
        if device == "cpu":
            scopes.enter_context(patch.object(stepper, "has_bfloat16", return_value=True))
        if family.startswith(catalog.PRETRAINED_PREFIX):
            folder = Path(scopes.enter_context(tempfile.TemporaryDirectory()))
            family = f"hf:{problems.write_model(family.removeprefix(catalog.PRETRAINED_PREFIX), folder)}"
        known = catalog.learner(task, family).Config.model_fields
        wishes = _SMALL | _SHORT | {"epochs": _EPOCHS.get(case.task, 2)}
        settings = {key: value for key, value in wishes.items() if key in known} | case.settings
        cases = task.cases(prepared.validation, prepared.train, thin=True)
        fitting.fit(task, family, settings, prepared.train, cases, FitContext(next(iter(task.metrics)), device=device))
    return steppers[-1]


def _pass(network: nn.Module, batch: Batch, device: str) -> tuple[list[Tensor], Tensor]:
    """In fp32 and without dropout: the states or logits, then the loss; and the gradient of all the weights."""
    outputs: list[Tensor] = []
    network.eval()
    with ExitStack() as scopes:
        scopes.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        for module in network.modules():
            if isinstance(module, nn.RNNBase):
                module.train()  # cuDNN has no backward pass in eval mode
            elif isinstance(module, Backbone | TokenEncoder | Writer):
                scopes.enter_context(module.register_forward_hook(lambda _, __, output: outputs.append(output)))
        loss, _ = network({name: tensor.to(device) for name, tensor in batch.items()})
        trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
    return [output.detach().cpu() for output in (*outputs, loss)], torch.cat([g.flatten() for g in gradients]).cpu()


def _error(found: Tensor, expected: Tensor) -> Tensor:
    return (found - expected).norm() / expected.norm()


def _judge_syncs(places: list[str]) -> Finding:
    """Those inside Transformers' own models are shown, but are not ours to remove."""
    ours = [place for place in places if "transformers" not in Path(place).parts]
    text = f"{len(ours)} at {', '.join(sorted({Path(place).name for place in ours}))}" if ours else "0"
    return not ours, text + (f", and {theirs} in Transformers" if (theirs := len(places) - len(ours)) else "")


def _judge_kernels(called: set[str], case: Case, network: nn.Module, device: str) -> Finding:
    seen = [label for name, label in _KERNELS.items() if name in called]
    wanted = ["fused AdamW"]
    if device == "cuda":
        wanted.append("pinned batches")
        if any(isinstance(module, nn.RNNBase) for module in network.modules()):
            wanted.append("cuDNN RNN")
        if case.family in _ATTENDING and "flash attention" not in seen:
            wanted.append("efficient attention")
    missing = [f"no {label}" for label in wanted if label not in seen]
    # The CPU's fused kernel gives no gradient for a bias, so there the plain one is right.
    return not missing and (device == "cpu" or "unfused attention" not in seen), ", ".join(missing + seen)

"""A network's weights: their file in a Bundle's folder, and how fast each learns."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

_FILE = "weights.safetensors"


def save_weights(weights: Mapping[str, Tensor], folder: Path) -> None:
    # Copies, because safetensors refuses tensors that share storage, as tied weights and cuDNN's do.
    save_file({name: w.detach().to("cpu", copy=True).contiguous() for name, w in weights.items()}, folder / _FILE)


def load_weights(folder: Path) -> dict[str, Tensor]:
    return load_file(folder / _FILE)


def scale_learning_rate(module: nn.Module, scale: float) -> None:
    """Have the training loop move `module` at a multiple of its learning rate."""
    for parameter in module.parameters():
        vars(parameter)["lr_scale"] = scale * vars(parameter).get("lr_scale", 1.0)

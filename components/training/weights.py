"""Save and load a network's weights in a Bundle's folder."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor

_FILE = "weights.safetensors"


def save_weights(weights: Mapping[str, Tensor], folder: Path) -> None:
    # Copies, because safetensors refuses tensors that share storage, as tied weights and cuDNN's do.
    save_file({name: w.detach().to("cpu", copy=True).contiguous() for name, w in weights.items()}, folder / _FILE)


def load_weights(folder: Path) -> dict[str, Tensor]:
    return load_file(folder / _FILE)

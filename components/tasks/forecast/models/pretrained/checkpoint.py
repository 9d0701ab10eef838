"""A pretrained forecaster's files: its `config.json`, and its weights in half precision."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from seqarena.components.base.errors import InputError

Weights: TypeAlias = dict[str, NDArray[Any]]

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


class Checkpoint(NamedTuple):
    """Transformers is never shown a model's folder, whose files could direct it to code or to pickled weights."""

    config: dict[str, Any]
    weights: Weights

    @classmethod
    def read(cls, folder: Path, name: str, check: Callable[[Any], None]) -> Self:
        """Read the model called `name`. `check` may refuse its config before the weights are read."""
        from seqarena.components.hub.snapshots import weight_files

        weights: Weights = {}
        try:
            check(config := json.loads((folder / _CONFIG).read_text(encoding="utf-8")))
            for file in map(folder.joinpath, weight_files(folder)):
                # Half precision halves the Bundle. Rounding here makes the scores those of the weights that are stored.
                weights |= {key: _half(weight) for key, weight in load_file(file).items()}
        except (OSError, json.JSONDecodeError, UnicodeError, SafetensorError, TypeError) as error:
            raise InputError(f"The files of the model '{name}' cannot be read ({error}).") from None
        return cls(config, weights)

    def write(self, folder: Path) -> None:
        """The same weights always give the same bytes, so a workspace stores them once."""
        (folder / _CONFIG).write_text(json.dumps(self.config, indent=2), encoding="utf-8")
        save_file(self.weights, folder / _WEIGHTS)


def _half(weight: NDArray[Any]) -> NDArray[Any]:
    if weight.dtype == np.float16:
        return weight
    import torch  # it rounds as NumPy does, many times faster

    return torch.from_numpy(weight).half().numpy()

"""Build a Transformers model from a `Checkpoint`."""

from typing import Any

import torch

from seqarena.components.base.errors import InputError
from seqarena.components.hub.quiet import quiet
from seqarena.components.hub.safety import sanitize_config
from seqarena.components.tasks.forecast.models.pretrained.checkpoint import Checkpoint


def build_model(kind: Any, checkpoint: Checkpoint, family: str) -> Any:
    """An instance of the class `kind` in single precision, frozen and in eval mode."""
    # With no folder, Transformers reads no file, and still renames the published weights to those of its own layers.
    with quiet():
        model, report = kind.from_pretrained(
            None,
            config=kind.config_class.from_dict(sanitize_config(checkpoint.config)),
            state_dict={name: torch.from_numpy(weight) for name, weight in checkpoint.weights.items()},
            dtype=torch.float32,
            use_kernels=False,
            output_loading_info=True,
            local_files_only=True,
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"The {family} model has no weights for '{missing[0]}'.")
    return model.requires_grad_(False).eval()

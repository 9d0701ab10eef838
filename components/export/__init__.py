"""Models outside seqarena's own runtime: `folder` writes one for users, and this module an encoder for the server.

Importing this loads neither ONNX Runtime nor torch.
"""

import os
from dataclasses import replace
from pathlib import Path

from seqarena.components.base.errors import InputError
from seqarena.components.core.bundle import Bundle
from seqarena.components.export.report import GRAPH, Report, fingerprint, read_report

__all__ = ["Report", "attach", "read_report", "supports"]

# ONNX Runtime's builds send telemetry, and keep an identifier on the disk, unless this is set before they start.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def supports(bundle: Bundle) -> bool:
    """Whether the Bundle has a Transformers encoder on the CPU, so that an export is worth trying."""
    if bundle.model.token_encoder() is None:  # so a baseline is served without importing torch
        return False
    from seqarena.components.export.encoder import exportable_encoder

    return exportable_encoder(bundle) is not None


def attach(bundle: Bundle, target: Path, threads: int) -> Bundle:
    """A new Bundle whose encoder is the export in `target`. It holds no reference to the PyTorch encoder."""
    from seqarena.components.export.encoder import exportable_encoder, load_encoder

    if (original := exportable_encoder(bundle)) is None:
        raise InputError(f"This {bundle.manifest.family} has no PyTorch encoder on the CPU for an export to replace.")
    if (found := read_report(target)) is None:
        raise InputError(f"There is no export in {target}.")
    if not found.usable:
        raise InputError(f"The export in {target} cannot be used. {found.reason}")
    if found.model != fingerprint(bundle.manifest):
        raise InputError(f"The export in {target} was made from another Bundle.")
    return replace(bundle, model=bundle.model.with_encoder(load_encoder(original, target / GRAPH, threads)))

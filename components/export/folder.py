"""`seqarena export`: write a Bundle as a folder that runs without seqarena, and check it against the Bundle."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqarena.components.base.errors import InputError, offer
from seqarena.components.core.bundle import Bundle
from seqarena.components.core.exportable import USE_ELSEWHERE, Exportable, ExportableEncoder, ExportableWriter
from seqarena.components.export import to_onnx, to_transformers
from seqarena.components.export.card import CARD, Metrics, model_card

FORMATS = ("transformers", "onnx")


def export_folder(bundle: Bundle, format: str, target: Path, name: str, metrics: Metrics) -> dict[str, Any]:
    """Write the export to `target`, whole or not at all. `name` and `metrics` are for the model card.

    Returns its `files`, the `notes` on where its answers can differ, and the largest `difference` in its check.
    """
    if format not in FORMATS:
        raise InputError(f"Unknown format '{format}'. {offer(format, FORMATS)}")
    try:
        if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{target} exists already, and is not an empty folder. Delete it, or name another.")
        with (
            _refusing(f"{name} ({bundle.manifest.family}) cannot be exported as {format}."),
            _drafting(target) as draft,
        ):
            if bundle.task.inputs == "values":
                raise InputError(f"It reads series of numbers, and only models of text are exported. {USE_ELSEWHERE}")
            model = bundle.model.exportable(bundle.manifest.calibration)
            difference, notes = _write(bundle, model, format, draft)
            notes = [*model.notes, *notes]
            (draft / CARD).write_text(model_card(bundle, model, format, name, metrics, notes), encoding="utf-8")
            for file in draft.iterdir():  # some libraries make their files readable by the owner only
                shutil.copymode(draft / CARD, file)
    except OSError as error:
        raise InputError(f"The export cannot be written to {target}: {error.strerror or error}.") from None
    return {"files": sorted(file.name for file in target.iterdir()), "difference": difference, "notes": notes}


def _write(bundle: Bundle, model: Exportable, format: str, folder: Path) -> tuple[float, list[str]]:
    if isinstance(model, ExportableEncoder):
        write = to_onnx.write_encoder if format == "onnx" else to_transformers.write_encoder
        return write(bundle, model, folder)
    assert isinstance(model, ExportableWriter)
    return to_transformers.write_writer(bundle, model, folder, format)


@contextmanager
def _refusing(opening: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{opening} {error}") from None


@contextmanager
def _drafting(target: Path) -> Iterator[Path]:
    """Yield a new folder, whose files become `target`'s if all goes well. Otherwise not even its parents are made."""
    home = next(folder for folder in (target, *target.parents) if folder.exists())
    with tempfile.TemporaryDirectory(dir=home, prefix=".exporting-") as scratch:
        (draft := Path(scratch) / "export").mkdir()
        yield draft
        if home != target:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft.rename(target)
        elif len(list(target.iterdir())) > 1:
            raise InputError(f"Other files have appeared in {target}.")
        else:  # the folder itself stays, since it may be a mount or the working directory
            for file in list(draft.iterdir()):
                file.rename(target / file.name)

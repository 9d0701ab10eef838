"""Scoring a model on data that spells its labels another way."""

from __future__ import annotations

from typing import TYPE_CHECKING

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.core.catalog import IMPORTED_PREFIX
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.bundle import Manifest

_SHOWN = 20


def match_labels(manifest: Manifest, frame: pd.DataFrame) -> pd.DataFrame:
    """The canonical table `frame`, with the model's own spelling of each label that differs only in case."""
    if manifest.task == "classify":
        own = _spellings(manifest, "labels", {label for label in frame["label"] if label.strip()}, "labels")
        return frame.assign(label=[own.get(label, label) for label in frame["label"]])
    if manifest.task == "tag":
        found = {kind for tags in frame["tags"] for kind, _, _ in entities(tags)}
        own = _spellings(manifest, "types", found, "entity types")
        renamed = [[tag if tag == OUTSIDE else tag[:2] + own[tag[2:]] for tag in tags] for tags in frame["tags"]]
        return frame.assign(tags=renamed)
    return frame


def _spellings(manifest: Manifest, key: str, found: set[str], noun: str) -> dict[str, str]:
    """Map each label in `found` to the model's spelling of it, or to itself if the model has no such label."""
    known: list[str] = manifest.spec[key]
    folded = {label.casefold(): label for label in known if label not in found}  # beside 'A', 'a' is another label
    own = {label: label if label in known else folded.get(label.casefold(), label) for label in found}
    if manifest.family.startswith(IMPORTED_PREFIX) and found and not set(own.values()) & set(known):
        raise InputError(
            f"The data and the model have no {noun} in common. The model has {some([*map(repr, known)], _SHOWN)}; "
            f"the data has {some([*map(repr, sorted(found))], _SHOWN)}. Rename the data's {noun} to the model's."
        )
    return own

"""Scoring a model on data that spells its labels another way."""

from collections.abc import Sequence

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import some
from seqarena.components.core.bundle import Manifest
from seqarena.components.core.catalog import IMPORTED_PREFIX

_SHOWN = 20


def have_none_in_common(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether two models both have names, such as labels, and share none in any letter case."""
    return bool(ours and theirs) and {*map(str.casefold, ours)}.isdisjoint(map(str.casefold, theirs))


def spellings(manifest: Manifest, key: str, found: set[str], noun: str) -> dict[str, str]:
    """Map each label in `found` to the model's spelling of it, or to itself if the model has no such label."""
    known: list[str] = manifest.spec[key]
    folded = {label.casefold(): label for label in known if label not in found}  # beside 'A', 'a' is another label
    own = {label: label for label in found}
    own |= {label: folded.get(label.casefold(), label) for label in found.difference(known)}
    if manifest.family.startswith(IMPORTED_PREFIX) and found and not set(own.values()) & set(known):
        raise InputError(
            f"The data and the model have no {noun} in common. The model has {some([*map(repr, known)], _SHOWN)}; "
            f"the data has {some([*map(repr, sorted(found))], _SHOWN)}. Rename the data's {noun} to the model's."
        )
    return own

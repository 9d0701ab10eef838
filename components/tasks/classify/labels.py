"""Detect cells that hold several labels."""

from collections import Counter

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import listed

_SEPARATORS = "#|;,+ "
_WRAPPING = " []'\""  # of a list that Python wrote into a cell


def refuse_joined_labels(counts: Counter[str]) -> None:
    """Refuse cells that plainly hold several labels: in any order, or in many combinations of single ones."""
    alone = {label.strip(_WRAPPING) for label in counts}
    for separator in _SEPARATORS:
        split = {label: tuple(part.strip(_WRAPPING) for part in label.split(separator)) for label in counts}
        joined = {label: parts for label, parts in split.items() if len(set(parts)) > 1 and alone & {*parts}}
        in_any_order = len({*map(frozenset, joined.values())}) < len({*joined.values()})
        combinations = sum(alone >= {*parts} for parts in joined.values())
        is_common = sum(counts[label] for label in joined) >= counts.total() / 10
        # One label may well be made of others' words, as "folk rock" is, so a space takes more combinations.
        fewest = max(2, len(joined) / 2, len(counts) - len(joined) if separator == " " else 0)
        if is_common and (in_any_order or combinations > fewest):
            raise InputError(
                f"Labels such as {listed([*joined][:2])} are several joined by {separator!r}, and each text takes one. "
                "Keep one for each, or give --task classify to make every such cell a class."
            )

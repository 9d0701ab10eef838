"""Whether two translators work between the same languages, which no column of parallel text says."""

from seqarena.components.core.errors import InputError
from seqarena.components.drift.vocabulary import words_of
from seqarena.pipelines.experiment.project import TRAIN
from seqarena.pipelines.registry.promotion.contender import Contender

_SIDES = ("text", "target")
_ROWS, _CHARACTERS = 2000, 1000  # that are read of each version, and of each row
_LEAST_SHARED = 0.25  # the commonest words of a language alone make up more of any text in it
_MARGIN = 0.2


def language_change(challenger: Contender, champion: Contender) -> str | None:
    """A clause if their training texts are in other languages, or in the other direction. None if that is unknown."""
    try:
        (sources, targets), (old_sources, old_targets) = _words(challenger), _words(champion)
    except InputError:  # the contest then needs --data, which is in one direction for both
        return None
    straight = _shared(sources, old_sources), _shared(targets, old_targets)
    if _shared(sources, old_targets) + _shared(targets, old_sources) > sum(straight) + _MARGIN:
        return "its sources and targets are the other way round"
    for side, share in zip(("sources", "targets"), straight, strict=True):
        if share < _LEAST_SHARED:
            return f"its {side} seem to be in another language, as the two share only {share:.0%} of their words"
    return None


def _words(version: Contender) -> list[list[str]]:
    rows = version.part(TRAIN)
    rows = rows.sample(min(len(rows), _ROWS), random_state=0)
    return [[word for text in rows[side] for word in words_of(text[:_CHARACTERS])] for side in _SIDES]


def _shared(one: list[str], other: list[str]) -> float:
    """The share of one text's words that the other has too, for the text where it is higher, as one may be short."""
    common = set(one) & set(other)
    return max(sum(word in common for word in words) / len(words) if words else 1.0 for words in (one, other))

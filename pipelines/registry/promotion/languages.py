"""Check by shared words that two translators have the same languages, since parallel text does not name them."""

from seqarena.components.base.errors import InputError
from seqarena.components.drift.vocabulary import words_of
from seqarena.pipelines.experiment.project import TRAIN
from seqarena.pipelines.registry.promotion.loaded_version import LoadedVersion

_SIDES = ("text", "target")
_ROWS, _CHARACTERS = 2000, 1000  # the rows sampled per version, and the characters read per row
_LEAST_SHARED = 0.25  # the commonest words of a language alone make up more of any text in it
_MARGIN = 0.2


def language_change(challenger: LoadedVersion, champion: LoadedVersion) -> str | None:
    """Describe how the training texts differ in language or direction. None if they agree, or cannot be read."""
    try:
        (sources, targets), (old_sources, old_targets) = _words(challenger), _words(champion)
    except InputError:  # the comparison then needs --data, which has the same direction for both
        return None
    straight = _shared(sources, old_sources), _shared(targets, old_targets)
    if _shared(sources, old_targets) + _shared(targets, old_sources) > sum(straight) + _MARGIN:
        return "its sources and targets are the other way round"
    for side, share in zip(("sources", "targets"), straight, strict=True):
        if share < _LEAST_SHARED:
            return f"its {side} seem to be in another language, as the two share only {share:.0%} of their words"
    return None


def _words(version: LoadedVersion) -> list[list[str]]:
    rows = version.part(TRAIN)
    rows = rows.sample(min(len(rows), _ROWS), random_state=0)
    return [[word for text in rows[side] for word in words_of(text[:_CHARACTERS])] for side in _SIDES]


def _shared(one: list[str], other: list[str]) -> float:
    """The share of one text's words that the other has too. The higher of the two counts, as one may be short."""
    common = set(one) & set(other)
    return max(sum(word in common for word in words) / len(words) if words else 1.0 for words in (one, other))

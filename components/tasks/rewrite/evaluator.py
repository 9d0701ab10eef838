"""Check by shared words that two translators have the same languages, since parallel text does not name them."""

from collections.abc import Iterator

from seqarena.components.base.errors import InputError
from seqarena.components.core.evaluator import TrainedModel
from seqarena.components.splitting.evaluator import RowEvaluator
from seqarena.components.text.drift.vocabulary import words_of

_SIDES = ("text", "target")
_ROWS, _CHARACTERS = 2000, 1000  # the rows sampled per version, and the characters read per row
_LEAST_SHARED = 0.25  # the commonest words of a language alone make up more of any text in it
_MARGIN = 0.2


class RewriteEvaluator(RowEvaluator):
    def mismatches(self, challenger: TrainedModel, champion: TrainedModel) -> Iterator[str]:
        try:
            (sources, targets), (old_sources, old_targets) = _words(challenger), _words(champion)
        except InputError:  # the comparison then needs --data, which has the same direction for both
            return
        straight = _shared(sources, old_sources), _shared(targets, old_targets)
        if _shared(sources, old_targets) + _shared(targets, old_sources) > sum(straight) + _MARGIN:
            yield "its sources and targets are the other way round"
        for side, share in zip(("sources", "targets"), straight, strict=True):
            if share < _LEAST_SHARED:
                yield f"its {side} seem to be in another language, as the two share only {share:.0%} of their words"


def _words(model: TrainedModel) -> list[list[str]]:
    rows = model.part("train")
    rows = rows.sample(min(len(rows), _ROWS), random_state=0)
    return [[word for text in rows[side] for word in words_of(text[:_CHARACTERS])] for side in _SIDES]


def _shared(one: list[str], other: list[str]) -> float:
    """The share of one text's words that the other has too. The higher of the two counts, as one may be short."""
    common = set(one) & set(other)
    return max(sum(word in common for word in words) / len(words) if words else 1.0 for words in (one, other))

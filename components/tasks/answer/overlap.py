"""The naive answer: in the sentence most like the question, the new words that lie closest to the question's own."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from seqarena.components.core.estimator import Estimator
from seqarena.components.tasks.answer.matching import Matches
from seqarena.components.tasks.answer.schema import Question, Span

_REACH = 5.0  # words


class Overlap(Estimator[Question, Span]):
    """Scores an answer by its sentence's share of the total overlap. Abstains only if no sentence has a new word."""

    training_text = "Its manifest lists the commonest words of the training texts."

    def predict(self, instances: Sequence[Question]) -> list[Span]:
        return [self._answer(Matches(question, self.spec)) for question in instances]

    def _answer(self, matches: Matches) -> Span:
        new, pull = ~matches.asked & ~matches.mark, matches.pull(_REACH).sum(axis=1)
        phrases, size = [], self.spec.answer_words
        for (is_new, _), run in groupby(range(len(new)), key=lambda i: (new[i], matches.sentence[i])):
            if is_new and (telling := [i for i in run if not matches.common[i]]):
                phrases += [[i for i in telling[n : n + size] if i < first + size] for n, first in enumerate(telling)]
        if not phrases:
            return Span(0, 0, 0.0)
        best = max(phrases, key=lambda words: (matches.overlap[words[0]], pull[words].sum()))
        total = matches.overlap[np.unique(matches.sentence, return_index=True)[1]].sum()
        share = float(matches.overlap[best[0]] / total) if total else 0.0
        return Span(int(matches.spans[best[0], 0]), int(matches.spans[best[-1], 1]), share)

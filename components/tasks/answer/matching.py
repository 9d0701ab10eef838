"""Where a question's words recur in its context: features for the neural head, and the naive baseline."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from seqarena.components.core.estimator import Estimator
from seqarena.components.data.values.words import sentence_ends, split_words, word_spans
from seqarena.components.tasks.answer.schema import AnswerSpec, Question, Span

_STEM = 5  # letters: enough to tell words apart, and few enough to lose most endings
_DECAYS = (1.0, 3.0, 10.0)  # distances, in words, over which a match's weight decays by a factor of e
_WORD_FEATURES = 8
MATCH_FEATURES = 3 * _WORD_FEATURES + 2 * len(_DECAYS) + 3
"""The number of columns of `Matches.features`."""

_BASELINE_DECAY = 5.0
_COMMON_WORDS = 60
_QUESTION_WORDS = 24


class Matches:
    """The words and punctuation marks of a context, matched against a question. The arrays have a row for each."""

    def __init__(self, question: Question, spec: AnswerSpec) -> None:
        self.spans = np.array(word_spans(question.context), dtype=np.int64).reshape(-1, 2)
        self.words = [question.context[start:end] for start, end in self.spans]
        folded = [word.casefold() for word in self.words]
        common, stems = set(spec.common_words), [word[:_STEM] for word in folded]
        asked = {word[:_STEM] for word in _words(question.question)}
        self.mark = np.array([not word[0].isalnum() for word in folded], dtype=np.bool_)
        self.common = np.array([word in common for word in folded], dtype=np.bool_)
        self.asked = np.array([stem in asked for stem in stems], dtype=np.bool_)
        self.sentence = np.searchsorted(sentence_ends(question.context), self.spans[:, 0], side="right")

        counts = Counter(stems)
        # A word that is all over the context points to no place in it.
        rarity = np.log2(1 + 1 / np.array([counts[stem] for stem in stems], dtype=np.float64))
        self.weight = self.asked * np.where(self.common, 0.1, 1.0) * rarity
        totals = np.zeros(int(self.sentence.max(initial=0)) + 1)
        distinct = dict(zip(zip(self.sentence, stems, strict=True), self.weight, strict=True))
        for (sentence, _), weight in distinct.items():
            totals[sentence] += weight
        self.overlap = totals[self.sentence]
        """The weight of the question's words in this word's sentence, each counted once."""

    def proximity(self, decay: float) -> NDArray[np.float64]:
        """[words, 2]: the weight of the matches before each word and after it, fading with their distance."""
        if not (size := len(self.words)):
            return np.zeros((0, 2))
        kernel = np.r_[0, np.exp(-np.arange(5 * decay) / decay)]
        before, after = (np.convolve(weights, kernel)[:size] for weights in (self.weight, self.weight[::-1]))
        return np.stack([before, after[::-1]], axis=1)

    def features(self) -> NDArray[np.float32]:
        """[words, MATCH_FEATURES]: those of each word and its neighbours, and how near the question's words are."""
        capital = [word[0].isupper() for word in self.words]
        digit = [word[0].isdigit() for word in self.words]
        year = [len(word) == 4 and word.isdigit() for word in self.words]
        opens = np.diff(self.sentence, prepend=-1) > 0
        own = np.column_stack([self.asked, self.weight, self.mark, self.common, capital, digit, year, opens])
        padded = np.pad(own, ((1, 1), (0, 0)))
        best = self.overlap.max(initial=1e-6)
        sentence = [np.log1p(self.overlap), self.overlap / best, self.overlap == best]
        proximities = [np.log1p(self.proximity(decay)) for decay in _DECAYS]
        return np.column_stack([own, padded[:-2], padded[2:], *proximities, *sentence]).astype(np.float32)


class Overlap(Estimator[Question, Span]):
    """The naive answer: in the sentence most like the question, the new words that lie closest to the question's own.

    Its score is that sentence's share of the total overlap. It abstains only if no sentence has a new word.
    """

    training_text = "Its manifest lists the commonest words of the training texts."

    def predict(self, instances: Sequence[Question]) -> list[Span]:
        return [self._answer(Matches(question, self.spec)) for question in instances]

    def _answer(self, matches: Matches) -> Span:
        new, proximity = ~matches.asked & ~matches.mark, matches.proximity(_BASELINE_DECAY).sum(axis=1)
        phrases, size = [], self.spec.answer_words
        for (is_new, _), run in groupby(range(len(new)), key=lambda i: (new[i], matches.sentence[i])):
            if is_new and (content := [i for i in run if not matches.common[i]]):
                phrases += [[i for i in content[n : n + size] if i < first + size] for n, first in enumerate(content)]
        if not phrases:
            return Span(0, 0, 0.0)
        best = max(phrases, key=lambda words: (matches.overlap[words[0]], proximity[words].sum()))
        total = matches.overlap[np.unique(matches.sentence, return_index=True)[1]].sum()
        share = float(matches.overlap[best[0]] / total) if total else 0.0
        return Span(int(matches.spans[best[0], 0]), int(matches.spans[best[-1], 1]), share)


def question_kind(question: str, spec: AnswerSpec) -> NDArray[np.float32]:
    """Return a 0/1 vector of the `spec.question_words` that occur in the question."""
    words = set(_words(question))
    return np.array([word in words for word in spec.question_words], dtype=np.float32)


def common_and_question_words(
    questions: Sequence[str], contexts: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Find the spec's `common_words` and `question_words` from word counts, so that any language works."""
    texts = [_words(context) for context in dict.fromkeys(contexts)]
    found_in = Counter(word for words in texts for word in dict.fromkeys(words))
    common = [word for word, count in found_in.most_common(_COMMON_WORDS) if count > max(0.1 * len(texts), 1)]
    in_contexts = Counter(word for words in texts for word in words)
    asked = Counter(word for question in questions for word in _words(question))
    scale = asked.total() / max(in_contexts.total(), 1)
    typical = [
        word for word, count in asked.most_common() if count >= max(3 * scale * in_contexts[word], len(questions) / 100)
    ]
    return tuple(common), tuple(typical[:_QUESTION_WORDS])


def _words(text: str) -> list[str]:
    return [word.casefold() for word in split_words(text) if word[0].isalnum()]

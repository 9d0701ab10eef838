"""SQuAD's F1 and exact match, with the questions on one context counted as one cluster."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.words import UNSPACED
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.tasks.answer.schema import Question
from seqarena.components.text.scorecard import TextScorecard, sample_indices

_NO_ANSWER = "(no answer)"
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def normalised(answer: str) -> list[str]:
    """The words that SQuAD compares: lower case, without punctuation or English articles. Characters in Chinese."""
    text = answer.lower().translate(_NO_PUNCTUATION)
    if _UNSPACED.search(text):
        text = _UNSPACED.sub(r" \g<0> ", "".join(c for c in text if not unicodedata.category(c).startswith("P")))
    return _ARTICLE.sub(" ", text).split()


def score_answer(given: str, answers: Sequence[str]) -> tuple[float, float]:
    """Return the best F1 and exact match over the accepted answers. If there are none, an empty answer is right."""
    words, accepted = normalised(given), [gold for gold in map(normalised, answers) if gold]
    if not accepted:
        return float(not words), float(not words)
    f1 = max(2 * (Counter(words) & Counter(gold)).total() / (len(words) + len(gold)) for gold in accepted)
    return f1, float(words in accepted)


def scorecard(metrics: Mapping[str, Metric], given: Sequence[str], cases: EvaluationSet[Question]) -> TextScorecard:
    """Keep one row per context. Questions on the same text are correlated, so they are resampled together."""
    contexts = {text: row for row, text in enumerate(dict.fromkeys(one.context for one in cases.instances))}
    counts = np.zeros((len(contexts), 3))
    for answer, question, gold in zip(given, cases.instances, cases.truth, strict=True):
        counts[contexts[question.context]] += (1, *score_answer(answer, gold.answers))
    samples = [
        {
            "question": cases.instances[i].question,
            "reference": next(iter(cases.truth[i].answers), _NO_ANSWER),
            "answer": given[i] or _NO_ANSWER,
        }
        for i in sample_indices(len(given))
    ]
    return TextScorecard(metrics, counts, samples, list(contexts))

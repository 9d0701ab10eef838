"""The `answer` task, which is scored by SQuAD's F1 and exact match."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import UNSPACED, split_words
from seqarena.components.evaluation.counts import Ints
from seqarena.components.evaluation.custom_metric import MetricInputs
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.splitting.hashing import representatives
from seqarena.components.tasks.answer.layout import AnswerLayout
from seqarena.components.tasks.answer.matching import common_and_question_words
from seqarena.components.tasks.answer.schema import AnswerRequest, AnswerSpan, AnswerSpec, Gold, Question, Span
from seqarena.components.text.scorecard import TextScorecard, sample_indices
from seqarena.components.text.task import Lengths, TextTask

_NO_ANSWER = "(no answer)"
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FEWEST_ARTICLES = 10  # fewer cannot be shared out among three parts in anything like the right proportions


class Answer(TextTask[AnswerSpec, Question, Span]):
    """Finds the span of a context that answers a question."""

    name = "answer"
    layout = AnswerLayout()
    Spec = AnswerSpec
    Request = AnswerRequest
    Response = AnswerSpan
    metrics = {"f1": Metric(True), "exact_match": Metric(True)}
    naive = {"overlap": "matching:Overlap"}
    network = "head:AnswererHead"
    imported = "imported:Answerer"
    cased = False  # the head is told which words have capitals
    label_noun = "kind of question"

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        return list(frame["question"] + "\n" + frame["context"])

    @classmethod
    def split_keys(cls, frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
        contexts = representatives(list(frame["context"]), group)
        # A paragraph that appears under two titles goes with the first, so that it is never in two parts.
        articles: dict[str, str] = {}
        for context, title in zip(contexts, frame["title"], strict=True):
            articles.setdefault(context, title.strip() or context)
        if not any(title.strip() for title in frame["title"]) or len({*articles.values()}) < _FEWEST_ARTICLES:
            return contexts, "context"
        return [articles[context] for context in contexts], "article"

    @classmethod
    def count_labels(cls, frame: pd.DataFrame) -> Counter[str]:
        return Counter("answerable" if len(answers) else "unanswerable" for answers in frame["answers"])

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [frame["question"], frame["context"]]

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[AnswerSpec, list[str]]:
        lengths = [len(split_words(answers[0])) for answers in train["answers"] if len(answers)]
        if not lengths:
            raise InputError(
                f"None of the {len(train):,} training questions has an answer that is a part of its context, "
                "so there is nothing to learn from."
            )
        common_words, question_words = common_and_question_words(list(train["question"]), list(train["context"]))
        spec = AnswerSpec(
            rows=len(train),
            lengths=Lengths.of(cls.texts(train)),
            unanswerable=len(lengths) < len(train),
            common_words=common_words,
            question_words=question_words,
            answer_words=max(round(float(np.quantile(lengths, 0.75))), 1),
        )
        return spec, []

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Question]:
        truth = [
            Gold(list(answers), (int(starts[0]), int(starts[0]) + len(answers[0])) if len(answers) else None)
            for answers, starts in zip(frame["answers"], frame["starts"], strict=True)
        ]
        return EvaluationSet(list(map(Question, frame["question"], frame["context"])), truth)

    def prediction(self, instance: Question, output: Span) -> Prediction:
        return {"text": instance.context[output.start : output.end], **output._asdict()}

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Question]) -> MetricInputs:
        contexts = [question.context for question in cases.instances]
        return MetricInputs([gold.answers for gold in cases.truth], predictions, contexts)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Question]) -> TextScorecard:
        """Keep one row per context. Questions on the same text are correlated, so they are resampled together."""
        given = [prediction["text"] for prediction in predictions]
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
        return TextScorecard(self.metrics, counts, samples, list(contexts))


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

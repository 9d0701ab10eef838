"""The `answer` task."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import split_words
from seqarena.components.evaluation.counts import Ints
from seqarena.components.evaluation.custom_metric import MetricInputs
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.splitting.hashing import representatives
from seqarena.components.tasks.answer.evaluation import scorecard
from seqarena.components.tasks.answer.layout import AnswerLayout
from seqarena.components.tasks.answer.matching import common_and_question_words
from seqarena.components.tasks.answer.schema import AnswerRequest, AnswerSpan, AnswerSpec, GoldAnswers, Question, Span
from seqarena.components.text.scorecard import TextScorecard
from seqarena.components.text.task import Lengths, TextTask

_FEWEST_ARTICLES = 10  # fewer cannot be shared out among three parts in anything like the right proportions


class Answer(TextTask[AnswerSpec, Question, Span]):
    """Finds the span of a context that answers a question."""

    name = "answer"
    layout = AnswerLayout()
    Spec = AnswerSpec
    Request = AnswerRequest
    Response = AnswerSpan
    metrics = {
        "f1": Metric(True, words=PlainWords("was {} right, counting both missed and extra words", "share")),
        "exact_match": Metric(True),
    }
    naive = {"overlap": "matching:Overlap"}
    network = "head:AnswererHead"
    imported = "imported:Answerer"
    cased = False  # the head is told which words have capitals
    learns_slowly = True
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
            GoldAnswers(list(answers), (int(starts[0]), int(starts[0]) + len(answers[0])) if len(answers) else None)
            for answers, starts in zip(frame["answers"], frame["starts"], strict=True)
        ]
        return EvaluationSet(list(map(Question, frame["question"], frame["context"])), truth)

    def prediction(self, instance: Question, output: Span) -> Prediction:
        return {"text": instance.context[output.start : output.end], **output._asdict()}

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Question]) -> MetricInputs:
        contexts = [question.context for question in cases.instances]
        return MetricInputs([gold.answers for gold in cases.truth], predictions, contexts)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Question]) -> TextScorecard:
        return scorecard(self.metrics, [prediction["text"] for prediction in predictions], cases)

"""The `answer` task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import at_lines, counted
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction
from seqarena.components.data.values.words import split_words
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.splitting.hashing import representatives
from seqarena.components.tasks.answer.layout import AnswerLayout
from seqarena.components.tasks.answer.matching import common_and_question_words
from seqarena.components.tasks.answer.schema import AnswerRequest, AnswerSpan, AnswerSpec, Gold, Question, Span
from seqarena.components.tasks.answer.scorecard import AnswerScorecard
from seqarena.components.text.task import Lengths, TextTask

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.family import Family
    from seqarena.components.splitting.near_copies import Ints

_FEWEST_ARTICLES = 10  # fewer cannot be shared out among three parts in anything like the right proportions


class Answer(TextTask[AnswerSpec, Question, Span]):
    """Finds the span of a context that answers a question."""

    name = "answer"
    layout = AnswerLayout("answer")
    Spec = AnswerSpec
    Request = AnswerRequest
    Response = AnswerSpan
    metrics: ClassVar[Mapping[str, Metric]] = {"f1": Metric(True), "exact_match": Metric(True)}
    naive = {"overlap": "overlap:Overlap"}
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
    def usable(cls, frame: pd.DataFrame) -> list[bool]:
        return [all(text.strip() for text in row) for row in zip(frame["question"], frame["context"], strict=True)]

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[AnswerSpec, list[str]]:
        truth = _truth(train)
        lengths = [len(split_words(gold.answers[0])) for gold in truth if gold.span]
        if not lengths:
            raise InputError(
                f"None of the {len(train):,} training questions has an answer that is a part of its context, "
                "so there is nothing to learn from."
            )
        warnings = []
        if lost := [line for line, gold in zip(train["line"], truth, strict=True) if gold.answers and not gold.span]:
            warnings.append(
                f"Training leaves out {counted(len(lost), 'question')} whose answer is not a part of the context: "
                f"{at_lines(lost)}."
            )
        common_words, question_words = common_and_question_words(list(train["question"]), list(train["context"]))
        spec = AnswerSpec(
            rows=len(train),
            lengths=Lengths.of(cls.texts(train)),
            unanswerable=any(not gold.answers for gold in truth),
            common_words=common_words,
            question_words=question_words,
            answer_words=max(round(float(np.quantile(lengths, 0.75))), 1),
        )
        return spec, warnings

    def neural(self, family: Family[Any]) -> Learner[Question, Span]:
        from seqarena.components.tasks.answer.head import NeuralAnswerer

        return NeuralAnswerer(self, family)

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Question]:
        return EvaluationSet(list(map(Question, frame["question"], frame["context"])), _truth(frame))

    def postprocess(
        self, instances: Sequence[Question], outputs: Sequence[Span], calibration: Calibration
    ) -> list[Prediction]:
        return [
            {"text": question.context[start:end], "start": start, "end": end, "score": score}
            for question, (start, end, score) in zip(instances, outputs, strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Question]) -> AnswerScorecard:
        return AnswerScorecard([prediction["text"] for prediction in predictions], cases)


def _truth(frame: pd.DataFrame) -> list[Gold]:
    rows = zip(frame["context"], frame["answers"], frame["starts"], strict=True)
    return [Gold(list(answers), _locate(context, answers, starts)) for context, answers, starts in rows]


def _locate(context: str, answers: Sequence[str], starts: Sequence[int]) -> tuple[int, int] | None:
    """Locate the first answer that occurs in the context, at the occurrence nearest to its stated offset."""
    for answer, start in zip(answers, map(int, starts), strict=True):
        text, hint = answer.strip(), max(start, 0)
        places = [at for at in (context.find(text, hint), context.rfind(text, 0, hint + len(text))) if at >= 0]
        if text and places:
            found = min(places, key=lambda at: abs(at - hint))
            return found, found + len(text)
    return None

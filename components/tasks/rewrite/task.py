"""The `translate` and `summarize` tasks, which learn from pairs of a source and its rewriting."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.evaluation.counts import Ints
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.hub.choice import Choice, choose_encoder_decoder
from seqarena.components.splitting import hashing
from seqarena.components.tasks.rewrite.evaluation import RewriteEvaluator, rouge_scorecard
from seqarena.components.tasks.rewrite.layout import SummarizeLayout, TranslateLayout
from seqarena.components.tasks.rewrite.report import RewriteReport
from seqarena.components.tasks.rewrite.schema import RewriteRequest, RewriteSpec, Rewriting, Source
from seqarena.components.text.schema import BeamParameters
from seqarena.components.text.scorecard import TextScorecard
from seqarena.components.text.task import Lengths, TextTask
from seqarena.components.writing.evaluation import BleuScorecard, choose_tokenizer

TRANSLATION = PublishedTask("translation", "translate", has_target_language=True)
SUMMARIZATION = PublishedTask("summarization", "summarize", has_target_language=False)

# Every trial has to write an output for each validation case, which costs far more than reading it.
_THINNED_WORDS, _THINNED_ROWS = 6000, (80, 400)


class Rewrite(TextTask[RewriteSpec, Source, str]):
    """Writes one text for each text that it is given."""

    Spec = RewriteSpec
    Request = RewriteRequest
    Response = Rewriting
    Parameters = BeamParameters
    Evaluator = RewriteEvaluator
    Report = RewriteReport
    network = "learner:RewriteLearner"
    mode = "seq2seq"
    cased = True
    learns_slowly = True
    row_noun, sides = "pair", ("source", "target")
    most_test_rows = 1000  # every family writes an output for each
    published: ClassVar[PublishedTask]
    """The task as a Hugging Face model's files know it."""
    translates: ClassVar[bool] = False
    """Whether the sentences of a target match those of its source, so that a long one can go a sentence at a time."""
    usual_limit: ClassVar[tuple[float, int]]
    """The `ratio` and `margin` of an output's length limit, for a model that has no training pairs to learn them."""

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """The sources, and then the targets."""
        return [*frame["text"], *frame["target"]]

    @classmethod
    def required(cls, frame: pd.DataFrame) -> list[Iterable[str]]:
        return [frame["text"], frame["target"]]

    @classmethod
    def split_keys(cls, frame: pd.DataFrame, group: Ints) -> tuple[list[str], str]:
        return hashing.representatives(list(frame["text"]), group), "source"

    @classmethod
    def describe(cls, train: pd.DataFrame) -> tuple[RewriteSpec, list[str]]:
        source, target = (Lengths.of(list(train[side])).mean for side in ("text", "target"))
        tokenizer = choose_tokenizer(list(train["target"]))
        return RewriteSpec(rows=len(train), source_words=source, target_words=target, bleu_tokenizer=tokenizer), []

    def findings(self, rows: pd.DataFrame) -> dict[str, Any]:
        return {"words": {"source": self.spec.source_words, "target": self.spec.target_words}}

    def thinned_rows(self) -> int:
        return int(np.clip(_THINNED_WORDS / max(self.spec.source_words, 1), *_THINNED_ROWS))

    def cases_of(self, frame: pd.DataFrame) -> EvaluationSet[Source]:
        """The truth is each source's references, its target first."""
        if not len(frame):
            raise InputError("No row has both a source and a target.")
        references = [[text for text in texts if text.strip()] for texts in frame["references"]]
        return EvaluationSet([Source(text) for text in frame["text"]], references)

    def prediction(self, instance: Source, output: str) -> Prediction:
        return {"text": output}


class Translate(Rewrite):
    """Translates each text into another language."""

    name = "translate"
    layout = TranslateLayout()
    metrics = {
        "bleu": Metric(True, words=PlainWords("scored {} of 100 for overlap with your own translations (BLEU)")),
        "chrf": Metric(True),
    }
    naive = {"copy": "baselines:Copy"}
    imported = "imported:Translator"
    published = TRANSLATION
    translates = True
    usual_limit = (2.5, 16)

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Source]) -> BleuScorecard:
        return BleuScorecard(self.metrics, predictions, cases, self.spec.bleu_tokenizer)


class Summarize(Rewrite):
    """Writes a summary of each text."""

    name = "summarize"
    layout = SummarizeLayout()
    metrics = {
        "rouge_l": Metric(True, words=PlainWords("scored {} of 100 for overlap with your own summaries (ROUGE-L)")),
        "rouge_1": Metric(True),
        "rouge_2": Metric(True),
    }
    naive = {"lead": "baselines:Lead"}
    imported = "imported:Summarizer"
    published = SUMMARIZATION
    usual_limit = (0.2, 64)

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice:
        cases = len(self.cases(validation, train, thin=True).instances)
        return choose_encoder_decoder(
            list(train["text"]), list(train["target"]), cases, seconds=seconds, gpu=gpu_memory > 0
        )

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Source]) -> TextScorecard:
        return rouge_scorecard(self.metrics, predictions, cases)

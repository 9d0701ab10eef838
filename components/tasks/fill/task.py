"""The `fill` task."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.data.values.words import word_spans
from seqarena.components.evaluation.custom_metric import MetricInputs
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.splitting.corpus.cutting import length
from seqarena.components.splitting.corpus.parts import require_training
from seqarena.components.splitting.parts import Parts
from seqarena.components.tasks.fill.schema import (
    MASK,
    MASKED_SHARE,
    Blank,
    Candidates,
    Cloze,
    Filling,
    FillParameters,
    FillSpec,
    MaskedText,
    Passage,
)
from seqarena.components.text.corpus import CorpusTask
from seqarena.components.text.scorecard import TextScorecard, sample_indices

_PASSAGE_WORDS, _THINNED_PASSAGES = 40, 160
_BLOCKS = 50  # at most. Neighbouring passages share their topic, so they are resampled in runs.


class Fill(CorpusTask[FillSpec, Cloze, Filling]):
    """Guesses a missing word from the text on both sides of it."""

    name = "fill"
    Spec = FillSpec
    Request = MaskedText
    Response = Candidates
    Parameters = FillParameters
    metrics = {
        "masked_loss": Metric(False),
        "masked_accuracy": Metric(True, words=PlainWords("guessed {} of the hidden words", "share")),
    }
    naive = {"unigram": "unigram:Unigram"}
    network = "pretraining:Pretraining"
    imported = "imported:Filler"
    masked = True
    test_share = 0.1

    @classmethod
    def describe(cls, parts: Parts) -> FillSpec:
        require_training(parts, _visible(parts.train))
        for name, part in (("test", parts.test), ("validation", parts.validation)):
            if (len(part) or name == "validation") and not _visible(part):
                raise InputError(f"The {name} part of the corpus has only blank lines.")
        return FillSpec(characters=length(parts.train))

    def bind(self, instance: Cloze, parameters: FillParameters) -> Cloze:
        return replace(instance, top_k=parameters.top_k) if isinstance(instance, Blank) else instance

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Cloze]:
        """The truth is the text itself, from which a network also draws pairs for next-sentence prediction."""
        lines = self.texts(held_out)
        passages = _masked_passages(lines)
        if thin and len(passages) > _THINNED_PASSAGES:
            passages = [passages[i * len(passages) // _THINNED_PASSAGES] for i in range(_THINNED_PASSAGES)]
        return EvaluationSet(passages, lines)

    def prediction(self, instance: Cloze, output: Filling) -> Prediction:
        return {"candidates" if isinstance(instance, Blank) else "guesses": [item._asdict() for item in output]}

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Cloze]) -> MetricInputs:
        passages = cast(Sequence[Passage], cases.instances)
        words = [[passage.text[start:end] for start, end in passage.hidden] for passage in passages]
        return MetricInputs(words, predictions, [number * _BLOCKS // len(words) for number in range(len(words))])

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Cloze]) -> TextScorecard:
        guesses = [prediction["guesses"] for prediction in predictions]
        counts = np.zeros((min(len(guesses), _BLOCKS), 3))
        for number, own in enumerate(guesses):
            for guess in own:
                counts[number * len(counts) // len(guesses)] += (1, guess["loss"], guess["correct"])
        samples = []
        for i in sample_indices(len(guesses)):
            passage, middle = cast(Passage, cases.instances[i]), len(guesses[i]) // 2
            text, (start, end), guess = passage.text, passage.hidden[middle], guesses[i][middle]["text"]
            samples.append({"text": text[:start] + MASK + text[end:], "word": text[start:end], "guess": guess})
        return TextScorecard(self.metrics, counts, samples)


def _masked_passages(lines: Sequence[str]) -> list[Passage]:
    """Cut the text into passages and hide 15% of the words of each. The choice depends on the text, not the model."""
    text = " ".join(word for line in lines for word in line.split())
    words, found = word_spans(text), []
    for first in range(0, len(words), _PASSAGE_WORDS):
        spans = np.array(words[first : first + _PASSAGE_WORDS])
        own = text[spans[0, 0] : spans[-1, 1]]
        order = np.random.default_rng(zlib.crc32(own.encode())).permutation(len(spans))
        hidden = spans[np.sort(order[: max(round(MASKED_SHARE * len(spans)), 1)])] - spans[0, 0]
        found.append(Passage(own, tuple(map(tuple, hidden.tolist()))))
    return found


def _visible(frame: pd.DataFrame) -> int:
    return sum(len(text.strip()) for text in frame["text"])

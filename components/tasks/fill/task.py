"""The `fill` task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, cast

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction, Prepared, Task
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.reading.layouts.corpus import CorpusLayout
from seqarena.components.splitting.corpus.parts import length, split
from seqarena.components.tasks.fill.passages import masked_passages
from seqarena.components.tasks.fill.schema import (
    Blank,
    Candidates,
    Cloze,
    Filling,
    FillParameters,
    FillSpec,
    Guess,
    MaskedText,
    Passage,
)
from seqarena.components.tasks.fill.scorecard import FillScorecard
from seqarena.components.text.drift.vocabulary import CorpusVocabulary

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.evaluator import Evaluator
    from seqarena.components.core.family import Family
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions

_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 150_000  # characters: enough to rank models, and the rest is better spent on training
_FEWEST_CHARACTERS = 200
_THINNED_PASSAGES = 160


class Fill(Task[FillSpec, Cloze, Filling]):
    """Guesses a missing word from the text on both sides of it."""

    name = "fill"
    layout = CorpusLayout("fill")
    Spec = FillSpec
    Request = MaskedText
    Response = Candidates
    Parameters = FillParameters
    metrics: ClassVar[Mapping[str, Metric]] = {"masked_loss": Metric(False), "masked_accuracy": Metric(True)}
    naive = {"unigram": "unigram:Unigram"}
    imported = "imported:Filler"
    drift = (CorpusVocabulary,)
    inputs = "tokens"
    masked = True

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        return list(frame["text"])

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        usual = min(round(_HELD_OUT_SHARE * length(data.frame)), _MOST_HELD_OUT)
        parts = split(data, options.test_size, validation, test, usual_test=usual, usual_validation=lambda _: usual)
        parts.require_training(_visible(parts.train), _FEWEST_CHARACTERS)
        for name, part in (("test", parts.test), ("validation", parts.validation)):
            if (len(part) or name == "validation") and not _visible(part):
                raise InputError(f"The {name} part of the corpus has only blank lines.")
        return parts.prepared(cls(FillSpec(characters=length(parts.train))))

    def neural(self, family: Family[Any]) -> Learner[Cloze, Filling]:
        from seqarena.components.tasks.fill.pretraining import Pretraining

        return Pretraining(self, family)

    def bind(self, instance: Cloze, parameters: FillParameters) -> Cloze:
        return replace(instance, top_k=parameters.top_k) if isinstance(instance, Blank) else instance

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Cloze]:
        """The truth is the text itself, from which a network also draws pairs for next-sentence prediction."""
        lines = self.texts(held_out)
        passages = masked_passages(lines)
        if thin and len(passages) > _THINNED_PASSAGES:
            passages = [passages[i * len(passages) // _THINNED_PASSAGES] for i in range(_THINNED_PASSAGES)]
        return EvaluationSet(passages, lines)

    def postprocess(
        self, instances: Sequence[Cloze], outputs: Sequence[Filling], calibration: Calibration
    ) -> list[Prediction]:
        return [
            {"candidates" if isinstance(cloze, Blank) else "guesses": [item._asdict() for item in output]}
            for cloze, output in zip(instances, outputs, strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Cloze]) -> FillScorecard:
        guesses = [[Guess(**guess) for guess in prediction["guesses"]] for prediction in predictions]
        return FillScorecard(guesses, cast(Sequence[Passage], cases.instances))

    @classmethod
    def evaluator(cls) -> Evaluator:
        from seqarena.components.splitting.corpus.evaluator import CorpusEvaluator

        return CorpusEvaluator()


def _visible(frame: pd.DataFrame) -> int:
    return sum(len(text.strip()) for text in frame["text"])

"""The `generate` task."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import Calibration, EvaluationSet, Learner, Prediction, Prepared, Task
from seqarena.components.evaluation.scorecard import Metric
from seqarena.components.hub.choice import Choice, choose_language_model
from seqarena.components.reading.layouts.corpus import CorpusLayout
from seqarena.components.splitting.corpus import cutting
from seqarena.components.splitting.corpus.parts import length, split
from seqarena.components.splitting.hashing import TEST_SHARE
from seqarena.components.tasks.generate.schema import (
    Continuation,
    GenerateParameters,
    GenerateRequest,
    GenerateSpec,
    Generation,
    Prompt,
)
from seqarena.components.tasks.generate.scorecard import BitsScorecard
from seqarena.components.text.drift.vocabulary import CorpusVocabulary
from seqarena.components.writing.sampling import spread

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.core.evaluator import Evaluator
    from seqarena.components.core.family import Family
    from seqarena.components.data.tables.dataset import Dataset, SplitOptions

# Sizes are in characters.
_MOST_TEST = 150_000  # by default
_LEAST_TRAINING = 200
_VALIDATION_SHARE, _MOST_VALIDATION = 0.1, 30_000
_PASSAGE_SIZES, _WANTED_PASSAGES = (200, 2000), 20
_CONTEXT = 1000
_THINNED_PASSAGES = 20
_SAMPLES, _SAMPLING = 3, GenerateParameters(max_new_tokens=80, do_sample=True, temperature=0.8, seed=0)


class Generate(Task[GenerateSpec, Prompt, Continuation]):
    """Continues a text."""

    name = "generate"
    layout = CorpusLayout("generate")
    Spec = GenerateSpec
    Request = GenerateRequest
    Response = Generation
    streams = True
    Parameters = GenerateParameters
    metrics: ClassVar[Mapping[str, Metric]] = {"bits_per_byte": Metric(False)}
    naive = {"ngram": "ngram:Ngram"}
    imported = "imported:Generator"
    drift = (CorpusVocabulary,)
    inputs = "tokens"
    mode = "causal"
    cased: ClassVar[bool] = True

    @classmethod
    def texts(cls, frame: pd.DataFrame) -> list[str]:
        """The lines, each with its line break."""
        return list(frame["text"])

    @classmethod
    def prepare(
        cls, data: Dataset, options: SplitOptions, validation: Dataset | None = None, test: Dataset | None = None
    ) -> Prepared:
        for where, given in (("the data", data), ("the validation file", validation), ("the test file", test)):
            if given and not cutting.text_of(given.frame).strip():
                raise InputError(f"There is no text in {where}.")
        whole = length(data.frame)
        parts = split(
            data,
            options.test_size,
            validation,
            test,
            usual_test=min(round(TEST_SHARE * whole), _MOST_TEST),
            usual_validation=lambda left: min(round(_VALIDATION_SHARE * left), _MOST_VALIDATION),
        )
        parts.require_training(length(parts.train), _LEAST_TRAINING)
        return parts.prepared(cls(GenerateSpec(size=len(cutting.text_of(parts.train).encode()))))

    def neural(self, family: Family[Any]) -> Learner[Prompt, Continuation]:
        from seqarena.components.tasks.generate.learner import GenerateLearner

        return GenerateLearner(self, family)

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu: bool
    ) -> Choice:
        return choose_language_model(self.texts(train), self.texts(validation), seconds=seconds, gpu=gpu)

    def bind(self, instance: Prompt, parameters: GenerateParameters) -> Prompt:
        return replace(instance, parameters=parameters)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Prompt]:
        """Passages that cover the text once, each after the text before it. The truth is their sizes in bytes.

        `past` is not read, so a text has the same score as a test part and as a file of its own.
        """
        if not (text := cutting.text_of(held_out)):
            raise InputError("There is no text to score.")
        least, most = _PASSAGE_SIZES
        spans = list(cutting.blocks(text, min(max(len(text) // _WANTED_PASSAGES, least), most)))
        spans, shown = (spread(spans, _THINNED_PASSAGES), []) if thin else (spans, spread(spans, _SAMPLES))
        prompts = [
            Prompt(
                text[max(start - _CONTEXT, 0) : start], _SAMPLING if (start, end) in shown else None, text[start:end]
            )
            for start, end in spans
        ]
        return EvaluationSet(prompts, [len(prompt.passage.encode()) for prompt in prompts])

    def postprocess(
        self, instances: Sequence[Prompt], outputs: Sequence[Continuation], calibration: Calibration
    ) -> list[Prediction]:
        return [
            {"text": output.text, "bits": output.bits} if prompt.passage else {"text": output.text}
            for prompt, output in zip(instances, outputs, strict=True)
        ]

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Prompt]) -> BitsScorecard:
        return BitsScorecard(predictions, cases)

    @classmethod
    def evaluator(cls) -> Evaluator:
        from seqarena.components.splitting.corpus.evaluator import CorpusEvaluator

        return CorpusEvaluator()

"""The `generate` task."""

from collections.abc import Sequence

import pandas as pd

from seqarena.components.base.errors import InputError
from seqarena.components.core.task import EvaluationSet, Prediction
from seqarena.components.evaluation.custom_metric import MetricInputs
from seqarena.components.evaluation.scorecard import Metric, PlainWords
from seqarena.components.hub.choice import Choice, choose_language_model
from seqarena.components.splitting.corpus import cutting
from seqarena.components.splitting.corpus.parts import require_training
from seqarena.components.splitting.hashing import TEST_SHARE
from seqarena.components.splitting.parts import Parts
from seqarena.components.tasks.generate.layout import GenerateLayout
from seqarena.components.tasks.generate.schema import (
    Continuation,
    GenerateParameters,
    GenerateRequest,
    GenerateSpec,
    Generation,
    Prompt,
)
from seqarena.components.text.corpus import CorpusTask
from seqarena.components.text.scorecard import TextScorecard
from seqarena.components.writing.sampling import evenly_spaced

# Sizes are in characters.
_VALIDATION_SHARE, _MOST_VALIDATION = 0.1, 30_000
_PASSAGE_SIZES, _WANTED_PASSAGES = (200, 2000), 20
_CONTEXT, _SHOWN = 1000, 200
_THINNED_PASSAGES = 20
_SAMPLES, _SAMPLING = 3, GenerateParameters(max_new_tokens=80, do_sample=True, temperature=0.8, seed=0)


class Generate(CorpusTask[GenerateSpec, Prompt, Continuation]):
    """Continues a text. It is scored in bits per byte, which means the same under every tokenizer."""

    name = "generate"
    layout = GenerateLayout()
    Spec = GenerateSpec
    Request = GenerateRequest
    Response = Generation
    streams = True
    Parameters = GenerateParameters
    metrics = {
        "bits_per_byte": Metric(False, words=PlainWords("needed {} bits for each byte of text (fewer is better)"))
    }
    naive = {"ngram": "ngram:Ngram"}
    network = "neural:GenerateLearner"
    imported = "imported:Generator"
    mode = "causal"
    cased = True
    learns_slowly = True
    test_share = TEST_SHARE

    @classmethod
    def validation_size(cls, whole: int, left: int) -> int:
        return min(round(_VALIDATION_SHARE * left), _MOST_VALIDATION)

    @classmethod
    def describe(cls, parts: Parts) -> GenerateSpec:
        require_training(parts, cutting.length(parts.train))
        return GenerateSpec(size=len(cutting.text_of(parts.train).encode()))

    def default_pretrained(
        self, train: pd.DataFrame, validation: pd.DataFrame, seconds: float | None, *, gpu_memory: float
    ) -> Choice:
        return choose_language_model(self.texts(train), self.texts(validation), seconds=seconds, gpu=gpu_memory > 0)

    def cases(self, held_out: pd.DataFrame, past: pd.DataFrame | None, *, thin: bool = False) -> EvaluationSet[Prompt]:
        """Passages that cover the text once, each after the text before it. The truth is their sizes in bytes.

        `past` is not read, so a text has the same score as a test part and as a file of its own.
        """
        if not (text := cutting.text_of(held_out)):
            raise InputError("There is no text to score.")
        least, most = _PASSAGE_SIZES
        spans = list(cutting.blocks(text, min(max(len(text) // _WANTED_PASSAGES, least), most)))
        spans = evenly_spaced(spans, _THINNED_PASSAGES) if thin else spans
        sampling = {} if thin else dict.fromkeys(evenly_spaced(spans, _SAMPLES), _SAMPLING)
        prompts = [Prompt(text[max(at - _CONTEXT, 0) : at], sampling.get((at, end)), text[at:end]) for at, end in spans]
        return EvaluationSet(prompts, [len(prompt.passage.encode()) for prompt in prompts])

    def prediction(self, instance: Prompt, output: Continuation) -> Prediction:
        return {"text": output.text, "bits": output.bits} if instance.passage else {"text": output.text}

    def metric_inputs(self, predictions: Sequence[Prediction], cases: EvaluationSet[Prompt]) -> MetricInputs:
        return MetricInputs([prompt.passage for prompt in cases.instances], predictions, range(len(predictions)))

    def score(self, predictions: Sequence[Prediction], cases: EvaluationSet[Prompt]) -> TextScorecard:
        """Passages are resampled whole, since neighbouring bytes are not independent."""
        counts = [[size, prediction["bits"]] for size, prediction in zip(cases.truth, predictions, strict=True)]
        samples = [
            {"prompt": prompt.text[-_SHOWN:], "continuation": prediction["text"]}
            for prompt, prediction in zip(cases.instances, predictions, strict=True)
            if prompt.parameters
        ]
        return TextScorecard(self.metrics, counts, samples)

"""A neural language model: any family's causal writer, trained on a running text, that continues and scores text."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from seqarena.components.core.exportable import ExportableWriter, Probe
from seqarena.components.core.task import Attention, Calibration, EvaluationSet
from seqarena.components.decoding.options import Decoding
from seqarena.components.decoding.search import decode, detokenize
from seqarena.components.decoding.streaming import WriterGeneration
from seqarena.components.decoding.writer import Writer
from seqarena.components.splitting.corpus import cutting
from seqarena.components.tasks.generate.schema import Continuation, GenerateParameters, Prompt
from seqarena.components.training.batches import Batch, Indices
from seqarena.components.training.context import FitContext
from seqarena.components.writing import teacher_forcing, timing
from seqarena.components.writing.learner import WriterLearner, WriterModel
from seqarena.components.writing.teacher_forcing import Example

_BYTES_IN_A_TOKEN = 3
_BLOCK_CHARACTERS, _TOKENISED_AT_ONCE = 10_000, 100
_PROBES = 2
_LEAST_WINDOW = 128
_OVERLAP = 64  # tokens; more context than this lowers the score little, and every window pays for it


class GenerateModel(WriterModel[Prompt, Continuation]):
    """Generates with the shared decoder, and scores text in overlapping windows."""

    def predict(self, instances: Sequence[Prompt]) -> list[Continuation]:
        return list(map(Continuation, self._write(instances), self._bits(instances)))

    def generation(self, instance: Prompt) -> WriterGeneration:
        [prompt] = self.writer.tokens([instance.text])
        options = (instance.parameters or GenerateParameters()).decoding(self.writer.rules, len(prompt))
        return WriterGeneration(self.writer, prompt, None, options)

    def attention(self, instance: Prompt) -> Attention | None:
        """Return the self-attention over the prompt, or over as much of its end as fits in one window."""
        writer = self.writer
        ids = [writer.start, *writer.tokens([instance.text])[0][1 - writer.max_length :]]
        layers = teacher_forcing.attention_layers(writer, ids, None)
        return Attention(writer.pieces(ids), writer.pieces(ids), layers) if layers else None

    def exportable(self, calibration: Calibration) -> ExportableWriter:
        writer = self.writer
        most = GenerateParameters().decoding(writer.rules, 0).max_new_tokens
        return ExportableWriter(
            writer=writer,
            generation={"max_new_tokens": min(most, writer.max_length // 2)},
            probe=lambda prompt, _: Probe((prompt.text,), writer.tokens([prompt.text])[0]),
            notes=[f"A prompt and what follows must fit {writer.max_length:,} tokens. seqarena slides that window."],
        )

    def _write(self, instances: Sequence[Prompt]) -> list[str]:
        writer, texts = self.writer, [""] * len(instances)
        prompts = writer.tokens([prompt.text if prompt.parameters else "" for prompt in instances])
        alike: dict[Decoding, list[int]] = defaultdict(list)
        for i, prompt in enumerate(instances):
            if prompt.parameters:
                alike[prompt.parameters.decoding(writer.rules, len(prompts[i]))].append(i)
        for options, rows in alike.items():
            for i, new in zip(rows, decode(writer, [prompts[i] for i in rows], None, options), strict=True):
                texts[i] = "".join(detokenize(writer, prompts[i], new))
        return texts

    def _bits(self, instances: Sequence[Prompt]) -> list[float]:
        owned = [(i, window) for i, prompt in enumerate(instances) for window in windows(self.writer, prompt)]
        totals = np.zeros(len(instances))
        np.add.at(totals, [i for i, _ in owned], teacher_forcing.bits(self.writer, [window for _, window in owned]))
        return list(map(float, totals))


def windows(writer: Writer, prompt: Prompt) -> Iterator[Example]:
    """Yield windows that score each passage token once. They overlap by at least `_OVERLAP` or half a window."""
    if not prompt.passage:
        return
    before, passage = writer.tokens([prompt.text, prompt.passage])
    tokens, size = before + passage, writer.max_length
    count = math.ceil(len(passage) / (size - min(_OVERLAP, size // 2)))
    for start, end in pairwise(np.linspace(len(before), len(tokens), count + 1).round().astype(int).tolist()):
        first = max(end - size, 0)
        yield Example(tokens[first:end], context=start - first)


class TokenWindows:
    """A running text as the training loop's `Batches`. An example is a window, and its index is where it starts."""

    def __init__(self, tokens: Indices, window: int, batch_tokens: int) -> None:
        self.tokens, self.window = tokens, min(window, len(tokens))
        self.rows = max(batch_tokens // self.window, 1)

    def epoch(self, batch_size: int, rng: np.random.Generator) -> list[Indices]:
        """Windows side by side from a fresh offset, so that a token has another context in each epoch."""
        last = len(self.tokens) - self.window
        starts = np.arange(0, last + self.window, self.window) - rng.integers(self.window)
        starts = rng.permutation(np.append(starts, last).clip(0, last))
        return np.array_split(starts, -(-len(starts) // min(self.rows, batch_size)))

    def collate(self, indices: Indices) -> Batch:
        targets = torch.from_numpy(self.tokens[indices[:, None] + np.arange(self.window)])
        mask = torch.ones_like(targets, dtype=torch.bool)
        return {"targets": targets, "mask": mask, "places": torch.arange(mask.numel())}


class GenerateLearner(WriterLearner[Prompt, Continuation]):
    """Trains a causal writer, and validates each epoch by the task's own metric."""

    def tokens(self) -> float:
        return float(self.task.spec.size / _BYTES_IN_A_TOKEN)

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Prompt] | None, config: Any, fit_context: FitContext
    ) -> GenerateModel:
        blocks = _blocks(train)
        writer = self.new_writer(blocks, config, fit_context)
        model = GenerateModel(writer)

        def tokenised(texts: Sequence[str]) -> list[Indices]:
            return [np.array(tokens, dtype=np.int64) for tokens in writer.tokens(texts)]

        # From the end backwards: if there is no time for all, the latest text is the likeliest to resemble the next.
        parts = timing.tokenise_in_time(tokenised, blocks[::-1], _TOKENISED_AT_ONCE, fit_context)
        window = writer.max_length
        if self.family.pretrained:  # its later positions are trained already, so use more and shorter windows
            window = min(window, max(config.batch_tokens // 4, _LEAST_WINDOW))
        batches = TokenWindows(np.concatenate(parts[::-1]), window, config.batch_tokens)

        checks, size = [], 0
        if validation:
            checks = [window for prompt in validation.instances for window in windows(writer, prompt)]
            size = sum(validation.truth)
            seconds = timing.scoring_seconds(model.predict, validation.instances, _PROBES, fit_context)
            # The loop reserves time for one pass itself, and here a validation pass is the same work as scoring.
            fit_context = timing.reserve(seconds, fit_context).earlier(-seconds / fit_context.scoring_passes)

        def make_batches(rows: pd.DataFrame) -> TokenWindows:
            return TokenWindows(np.concatenate(tokenised(_blocks(rows))), window, config.batch_tokens)

        if (share := len(parts) / len(blocks)) < 1:
            model.notes.append(f"There was time to tokenise and train on the last {share:.0%} of the text.")
        self.train(model, batches, checks, size, config, fit_context, make_batches)
        return model

    def load(self, folder: Path, config: Any) -> GenerateModel:
        return GenerateModel(self.load_writer(folder, config))


def _blocks(rows: pd.DataFrame) -> list[str]:
    text = cutting.text_of(rows)
    return [text[start:end] for start, end in cutting.blocks(text, _BLOCK_CHARACTERS)]

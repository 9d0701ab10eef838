"""The naive language model: byte n-grams with interpolated Kneser-Ney smoothing."""

import codecs
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field
from safetensors.numpy import load_file, save_file

from seqarena.components.base.cancellation import raise_if_cancelled
from seqarena.components.base.settings import Settings
from seqarena.components.core.estimator import Estimator
from seqarena.components.decoding.generation import IteratedGeneration
from seqarena.components.evaluation.counts import Floats, Ints
from seqarena.components.splitting.corpus import cutting
from seqarena.components.tasks.generate.schema import Continuation, GenerateParameters, Prompt

_FILE = "counts.safetensors"
_DISCOUNT = 0.75
_COUNTED_AT_ONCE = 4_000_000


class NgramConfig(Settings):
    order: int = Field(4, ge=1, le=7)
    """The bytes in a gram, the predicted one included. Seven fit in one integer."""


class _Level:
    """The counts of the grams of one length. A gram is its bytes as one big-endian integer; `grams` is sorted."""

    def __init__(self, grams: Ints, counts: Ints) -> None:
        self.grams, self.counts = grams, counts
        self.contexts, starts, self.kinds = np.unique(grams >> 8, return_index=True, return_counts=True)
        self.totals = np.add.reduceat(counts, starts)

    def refine(self, grams: Ints, lower: Floats) -> Floats:
        """Return the probability of each gram's last byte, interpolated with the `lower`-order probability."""
        count = _look_up(self.grams, self.counts, grams)
        total, kinds = (_look_up(self.contexts, values, grams >> 8) for values in (self.totals, self.kinds))
        mixed = (np.maximum(count - _DISCOUNT, 0) + _DISCOUNT * kinds * lower) / np.maximum(total, 1)
        return np.where(total > 0, mixed, lower)


class Ngram(Estimator[Prompt, Continuation]):
    """An n-gram language model whose tokens are bytes."""

    Config = NgramConfig
    training_text = "This model is a look-up table of every run of a few bytes in the training text, with its count."

    def train(self, rows: pd.DataFrame) -> None:
        order = self.config.order
        data = _context(b"", order) + cutting.text_of(rows).encode()
        parts = [
            np.unique(_grams(data[start : start + _COUNTED_AT_ONCE + order - 1], order), return_counts=True)
            for start in range(0, len(data), _COUNTED_AT_ONCE)
        ]
        grams, places = np.unique(np.concatenate([grams for grams, _ in parts]), return_inverse=True)
        self._keep(grams, np.bincount(places, np.concatenate([counts for _, counts in parts])).astype(np.int64))

    def load(self, folder: Path) -> None:
        self._keep(**load_file(folder / _FILE))

    def _keep(self, grams: Ints, counts: Ints) -> None:
        self.order, self.parameters = self.config.order, len(grams)
        self.levels = [_Level(grams, counts)]
        for length in range(self.order - 1, 0, -1):
            # A shorter gram counts once for each different byte that came before it.
            self.levels.insert(0, _Level(*np.unique(self.levels[0].grams % 256**length, return_counts=True)))

    def probabilities(self, grams: Ints) -> Floats:
        """Return the probability of each gram's last byte, given the bytes before it."""
        found = np.full(len(grams), 1 / 256)
        for length, level in enumerate(self.levels, start=1):
            found = level.refine(grams % 256**length, found)
        return found

    def predict(self, instances: Sequence[Prompt]) -> list[Continuation]:
        texts = [
            "".join(self._write(prompt.text, prompt.parameters)) if prompt.parameters else "" for prompt in instances
        ]
        return list(map(Continuation, texts, map(self._bits, instances)))

    def generation(self, instance: Prompt) -> IteratedGeneration:
        options = instance.parameters or GenerateParameters()
        return IteratedGeneration(
            self._write(instance.text, options), len(instance.text.encode()), options.max_new_tokens
        )

    def save(self, folder: Path) -> None:
        save_file({"grams": self.levels[-1].grams, "counts": self.levels[-1].counts}, folder / _FILE)

    def _bits(self, prompt: Prompt) -> float:
        grams = _grams(_context(prompt.text.encode(), self.order) + prompt.passage.encode(), self.order)
        return float(-np.log2(self.probabilities(grams)).sum())

    def _write(self, prompt: str, options: GenerateParameters) -> Iterator[str]:
        """The text of each byte, which is empty until a character is whole."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")  # a rare draw can leave part of a character
        rng, context = np.random.default_rng(options.seed), _context(prompt.encode(), self.order)
        for _ in range(options.max_new_tokens):
            raise_if_cancelled()
            byte = bytes([_choose(self.probabilities(256 * int.from_bytes(context) + np.arange(256)), options, rng)])
            yield decoder.decode(byte)
            context = _context(context + byte, self.order)


def _context(data: bytes, order: int) -> bytes:
    """The last `order - 1` bytes. A text begins as if after blank lines."""
    return data[max(len(data) - order + 1, 0) :].rjust(order - 1, b"\n")


def _grams(data: bytes, order: int) -> Ints:
    values = np.frombuffer(data, dtype=np.uint8)
    grams = np.zeros(max(len(values) - order + 1, 0), dtype=np.int64)
    for offset in range(order):
        grams = grams << 8 | values[offset : offset + len(grams)]
    return grams


def _look_up(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], 0)


def _choose(probabilities: Floats, options: GenerateParameters, rng: np.random.Generator) -> int:
    """Choose one token as the shared decoder does, but in NumPy, because a baseline loads without torch."""
    ranked = np.argsort(-probabilities, kind="stable")[: options.top_k]
    if not options.do_sample:
        return int(ranked[0])
    weights = (probabilities[ranked] / probabilities[ranked[0]]) ** (1 / options.temperature)
    weights[np.cumsum(weights) - weights >= options.top_p * weights.sum()] = 0
    return int(rng.choice(ranked, p=weights / weights.sum()))

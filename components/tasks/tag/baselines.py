"""The baseline taggers: a table of known phrases, and CRFsuite over features of each word and its neighbours."""

import ctypes
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pycrfsuite
from pydantic import Field

from seqarena.components.base.settings import Settings, Value
from seqarena.components.core.estimator import Estimator
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec, entity_tags
from seqarena.components.text.baseline import JsonEstimator

Phrase: TypeAlias = tuple[str, ...]
_Sentences = Sequence[tuple[list[str], Tags]]

_FILE = "model.crfsuite"
_PILOT_WORDS = 8000
_CACHED = 40  # characters in a word; caching longer ones would let requests fill the memory
_FEWEST_ITERATIONS = 5  # below this, fewer sentences are a better saving than fewer passes


class Lookup(JsonEstimator[Sentence, Tags]):
    """The naive tagger. At each place, from left to right, it tags the longest phrase that was a training entity."""

    file = "phrases.json"
    training_text = (
        "This model is a look-up table: its Bundle holds the tagged phrases of the training texts word for word, "
        "people's names too. Share it only with those who may read the training data."
    )

    spec: TagSpec

    def train(self, rows: pd.DataFrame) -> None:
        sentences, notes = self.spec.learnable(self.task.cases(rows, None))
        votes: defaultdict[Phrase, Counter[str]] = defaultdict(Counter)
        for words, tags in sentences:
            for kind, start, end in entities(tags):
                votes[tuple(words[start:end])][kind] += 1
        self.set_state(sorted((phrase, kinds.most_common(1)[0][0]) for phrase, kinds in votes.items()))
        # One song called "The" must not turn every "the" into a song.
        matched = Counter(phrase for words, _ in sentences for _, phrase in self.matches(words))
        self.set_state([(phrase, kind) for phrase, kind in self.state if 2 * votes[phrase].total() >= matched[phrase]])
        self.notes = [*notes, self.training_text]

    def set_state(self, state: list[tuple[Sequence[str], str]]) -> None:
        super().set_state(state)
        self.types = {tuple(phrase): kind for phrase, kind in state}
        self.lengths: dict[str, set[int]] = {}
        for phrase in self.types:
            self.lengths.setdefault(phrase[0], set()).add(len(phrase))

    def matches(self, words: list[str]) -> Iterator[tuple[int, Phrase]]:
        start = 0
        while start < len(words):
            candidates = (tuple(words[start : start + length]) for length in self.lengths.get(words[start], ()))
            if phrase := max(filter(self.types.__contains__, candidates), key=len, default=()):
                yield start, phrase
            start += len(phrase) or 1

    def predict(self, instances: Sequence[Sentence]) -> list[Tags]:
        outputs = [[OUTSIDE] * len(sentence.tokens) for sentence in instances]
        for sentence, tags in zip(instances, outputs, strict=True):
            for start, phrase in self.matches(self.spec.read(sentence)):
                tags[start : start + len(phrase)] = entity_tags(self.types[phrase], len(phrase))
        return outputs


class FeatureCrfConfig(Settings):
    algorithm: Literal["passive_aggressive", "lbfgs"] = "passive_aggressive"
    """`lbfgs` maximises the likelihood, and needs about five times the iterations."""
    iterations: int = Field(20, ge=1)
    regularization: float = Field(0.1, gt=0)
    context: int = Field(2, ge=0)
    """How many words on each side are features of a word, with their offsets."""
    nearby: int = Field(5, ge=0)
    """How many words on each side are features without an offset. A type often depends on a cue such as "play"."""


class FeatureCrf(Estimator[Sentence, Tags]):
    """A linear-chain CRF over each word's `features`."""

    Config = FeatureCrfConfig
    space = {"iterations": [20, 40], "context": [1, 2, 3], "nearby": [0, 5, 10]}
    training_text = "Its features hold words of the training texts, people's names too, with the tags that they had."
    spec: TagSpec

    @classmethod
    def defaults_for(cls, spec: TagSpec) -> dict[str, Value]:
        return {"nearby": 0} if spec.words.by_character else {}  # one character is too weak a cue

    def train(self, rows: pd.DataFrame) -> None:
        seed, deadline = self.context.seed, self.context.deadline
        sentences, notes = self.spec.learnable(self.task.cases(rows, None))
        sentences = [sentences[i] for i in np.random.default_rng(seed).permutation(len(sentences))]
        count, iterations = wanted = len(sentences), self.config.iterations
        pilot = int(_PILOT_WORDS / self.spec.lengths.mean) + 1
        if deadline is not None and count > pilot:
            count, iterations = _affordable(sentences, pilot, self.config, deadline)
        if (count, iterations) != wanted:
            notes.append(
                f"There was time for {iterations} of {self.config.iterations} iterations, "
                f"over {count:,} of {len(sentences):,} sentences."
            )
        weights, self.parameters, _ = _train(sentences[:count], self.config, iterations, seed)
        self.notes = notes
        self._open(weights)

    def predict(self, instances: Sequence[Sentence]) -> list[Tags]:
        return [self.tagger.tag(features(self.spec.read(sentence), self.config)) for sentence in instances]

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self.weights)

    def load(self, folder: Path) -> None:
        self._open((folder / _FILE).read_bytes())

    def _open(self, weights: bytes) -> None:
        self.weights, self.tagger = weights, pycrfsuite.Tagger()  # the tagger reads this buffer without owning it
        self.tagger.open_inmemory(weights)


def _affordable(rows: _Sentences, pilot: int, config: FeatureCrfConfig, deadline: float) -> tuple[int, int]:
    """Estimate the sentences and iterations that fit before `deadline`. CRFsuite keeps nothing if stopped."""
    began = time.time()
    _, _, in_passes = _train(rows[:pilot], config, 2, seed=0)
    setup = (time.time() - began - in_passes) / pilot
    # A pass costs the square of the number of tags, and the pilot may have met only some.
    seen, every = (len({tag for _, tags in part for tag in tags}) for part in (rows[:pilot], rows))
    one_pass = in_passes / 2 / pilot * (every / seen) ** 2
    seconds = 0.8 * (deadline - time.time())
    least = min(_FEWEST_ITERATIONS, config.iterations)
    count = int(np.clip(seconds / (setup + least * one_pass), pilot, len(rows)))
    return count, int(np.clip((seconds / count - setup) / one_pass, least, config.iterations))


def features(words: Sequence[str], config: FeatureCrfConfig) -> list[list[str]]:
    """The names of each word's features. A saved model knows them by name, so they must never change."""
    context, edge = config.context, max(config.context, 1)
    lower = ["<s>"] * edge + [word.lower() for word in words] + ["</s>"] * edge
    shapes = [""] * edge + [(_shape if len(word) > _CACHED else _cached_shape)(word) for word in words] + [""] * edge
    rows = []
    for i in range(edge, edge + len(words)):
        word = lower[i]
        row = ["bias", f"shape={shapes[i]}"]
        row += [f"word{offset:+}={lower[i + offset]}" for offset in range(-context, context + 1)]
        row += [f"pair{offset:+}={lower[i + offset]} {lower[i + offset + 1]}" for offset in range(-context, context)]
        row += [f"prefix={word[:n]}" for n in (2, 3) if len(word) > n]
        row += [f"suffix={word[-n:]}" for n in (2, 3, 4) if len(word) > n]
        if context:
            row += [f"around={lower[i - 1]} {lower[i + 1]}", f"shapes={' '.join(shapes[i - 1 : i + 2])}"]
        row += [f"before={near}" for near in lower[max(i - config.nearby, edge) : i]]
        row += [f"after={near}" for near in lower[i + 1 : min(i + 1 + config.nearby, edge + len(words))]]
        rows.append(row)
    return rows


def _shape(word: str) -> str:
    """`McDonald's` is `XxXxx'x`, and `2024` is `00`."""
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", "".join(kinds))


_cached_shape = lru_cache(maxsize=50_000)(_shape)


def _train(rows: _Sentences, config: FeatureCrfConfig, iterations: int, seed: int) -> tuple[bytes, int, float]:
    """The model file, its number of weights, and the seconds spent inside CRFsuite."""
    if config.algorithm == "lbfgs":
        trainer = pycrfsuite.Trainer("lbfgs", {"c2": config.regularization}, verbose=False)
    else:
        trainer = pycrfsuite.Trainer("pa", {"c": 0.01 / config.regularization}, verbose=False)
    trainer.set_params({"max_iterations": iterations, "feature.possible_transitions": True})
    for words, tags in rows:
        trainer.append(features(words, config), tags)
    ctypes.CDLL(None).srand(seed % 2**31 + 1)  # CRFsuite shuffles with C's generator, and has no setting for its seed
    with tempfile.TemporaryDirectory() as folder:
        began = time.time()
        trainer.train(str(Path(folder) / _FILE))
        seconds = time.time() - began
        return (Path(folder) / _FILE).read_bytes(), trainer.logparser.featgen_num_features, seconds

"""The baseline tagger: CRFsuite's linear chain over features of each word and its neighbours."""

from __future__ import annotations

import ctypes
import re
import tempfile
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from seqarena.components.base.settings import Settings, Space, Value
from seqarena.components.core.task import EvaluationSet, Learner, Model
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.training.context import FitContext

_FILE = "model.crfsuite"
_PILOT_WORDS = 8000
_FEWEST_ITERATIONS = 5  # below this, fewer sentences are a better saving than fewer passes


class FeatureCrfConfig(Settings):
    algorithm: Literal["passive_aggressive", "lbfgs"] = "passive_aggressive"
    """`lbfgs` maximises the likelihood, and needs about five times the iterations."""
    iterations: int = Field(20, ge=1)
    regularization: float = Field(0.1, gt=0)
    context: int = Field(2, ge=0)
    """How many words on each side are features of a word, with their offsets."""
    nearby: int = Field(5, ge=0)
    """How many words on each side are features without an offset. A type often depends on a cue such as "play"."""


class FeatureCrfModel(Model[Sentence, Tags]):
    training_text = "Its features hold words of the training texts, people's names too, with the tags that they had."

    def __init__(self, spec: TagSpec, config: FeatureCrfConfig, weights: bytes) -> None:
        import pycrfsuite

        self.spec, self.config = spec, config
        self.weights = weights  # the tagger reads this buffer without owning it
        self.tagger = pycrfsuite.Tagger()
        self.tagger.open_inmemory(weights)

    def predict(self, instances: Sequence[Sentence]) -> list[Tags]:
        return [self.tagger.tag(features(self.spec.read(sentence), self.config)) for sentence in instances]

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(self.weights)


class FeatureCrf(Learner[Sentence, Tags]):
    kind = "baseline"
    Config = FeatureCrfConfig

    def defaults(self) -> dict[str, Value]:
        return {"nearby": 0} if self.task.spec.words.by_character else {}  # one character is too weak a cue

    def space(self) -> Space:
        return {"iterations": [20, 40], "context": [1, 2, 3], "nearby": [0, 5, 10]}

    def fit(
        self,
        train: pd.DataFrame,
        validation: EvaluationSet[Sentence] | None,
        config: FeatureCrfConfig,
        fit_context: FitContext,
    ) -> FeatureCrfModel:
        spec, cases = self.task.spec, self.task.cases(train, None)
        truth, notes = spec.learnable(cases.truth)
        order = np.random.default_rng(fit_context.seed).permutation(len(truth))
        rows = [(spec.read(cases.instances[i]), truth[i]) for i in order]
        count, iterations = len(rows), config.iterations
        pilot = int(_PILOT_WORDS / spec.lengths.mean) + 1
        if fit_context.deadline is not None and len(rows) > pilot:
            count, iterations = self._affordable(rows, pilot, config, fit_context.deadline)
            if (count, iterations) != (len(rows), config.iterations):
                notes.append(
                    f"There was time for {iterations} of {config.iterations} iterations, "
                    f"over {count:,} of {len(rows):,} sentences."
                )
        weights, parameters, _ = _train(rows[:count], config, iterations, fit_context.seed)
        model = FeatureCrfModel(spec, config, weights)
        model.parameters, model.notes = parameters, notes
        return model

    def load(self, folder: Path, config: FeatureCrfConfig) -> FeatureCrfModel:
        return FeatureCrfModel(self.task.spec, config, (folder / _FILE).read_bytes())

    def _affordable(
        self, rows: list[tuple[list[str], Tags]], pilot: int, config: FeatureCrfConfig, deadline: float
    ) -> tuple[int, int]:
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
    shapes = [""] * edge + [_shape(word) for word in words] + [""] * edge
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


@lru_cache(maxsize=50_000)
def _shape(word: str) -> str:
    """`McDonald's` is `XxXxx'x`, and `2024` is `00`."""
    kinds = ("X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1\1", "".join(kinds))


def _train(
    rows: Sequence[tuple[list[str], Tags]], config: FeatureCrfConfig, iterations: int, seed: int
) -> tuple[bytes, int, float]:
    """The model file, its number of weights, and the seconds spent inside CRFsuite."""
    import pycrfsuite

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

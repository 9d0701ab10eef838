"""The naive tagger: find again the phrases that were entities in training."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from seqarena.components.base.settings import Settings
from seqarena.components.core.task import EvaluationSet, Learner, Model
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec, entity_tags

if TYPE_CHECKING:
    import pandas as pd

    from seqarena.components.tasks.tag.task import Tag
    from seqarena.components.training.context import FitContext

Phrase: TypeAlias = tuple[str, ...]

_FILE = "phrases.json"


class LookupModel(Model[Sentence, Tags]):
    """Tags the longest known phrase at each place, from left to right."""

    training_text = (
        "This model is a look-up table: its Bundle holds the tagged phrases of the training texts word for word, "
        "people's names too. Share it only with those who may read the training data."
    )

    def __init__(self, spec: TagSpec, types: dict[Phrase, str]) -> None:
        self.spec, self.types = spec, types
        self.parameters = len(types)
        self.lengths: dict[str, set[int]] = {}
        for phrase in types:
            self.lengths.setdefault(phrase[0], set()).add(len(phrase))

    def matches(self, sentence: Sentence) -> Iterator[tuple[int, Phrase]]:
        words, start = self.spec.read(sentence), 0
        while start < len(words):
            candidates = (tuple(words[start : start + length]) for length in self.lengths.get(words[start], ()))
            if phrase := max(filter(self.types.__contains__, candidates), key=len, default=()):
                yield start, phrase
            start += len(phrase) or 1

    def predict(self, instances: Sequence[Sentence]) -> list[Tags]:
        outputs = [[OUTSIDE] * len(sentence.tokens) for sentence in instances]
        for sentence, tags in zip(instances, outputs, strict=True):
            for start, phrase in self.matches(sentence):
                tags[start : start + len(phrase)] = entity_tags(self.types[phrase], len(phrase))
        return outputs

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(sorted(self.types.items()), ensure_ascii=False), encoding="utf-8")


class Lookup(Learner[Sentence, Tags]):
    kind = "naive"

    def __init__(self, task: Tag) -> None:
        self.task = task

    def fit(
        self, train: pd.DataFrame, validation: EvaluationSet[Sentence] | None, config: Settings, fit_context: FitContext
    ) -> LookupModel:
        spec, cases = self.task.spec, self.task.cases(train, None)
        truth, notes = spec.learnable(cases.truth)
        votes: defaultdict[Phrase, Counter[str]] = defaultdict(Counter)
        for words, tags in zip(map(spec.read, cases.instances), truth, strict=True):
            for kind, start, end in entities(tags):
                votes[tuple(words[start:end])][kind] += 1
        every = LookupModel(spec, {phrase: kinds.most_common(1)[0][0] for phrase, kinds in votes.items()})
        # One song called "The" must not turn every "the" into a song.
        matched = Counter(phrase for sentence in cases.instances for _, phrase in every.matches(sentence))
        model = LookupModel(spec, {p: kind for p, kind in every.types.items() if 2 * votes[p].total() >= matched[p]})
        model.notes = [*notes, model.training_text]
        return model

    def load(self, folder: Path, config: Settings) -> LookupModel:
        phrases = json.loads((folder / _FILE).read_text(encoding="utf-8"))
        return LookupModel(self.task.spec, {tuple(phrase): kind for phrase, kind in phrases})

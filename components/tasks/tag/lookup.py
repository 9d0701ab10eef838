"""The naive tagger: find again the phrases that were entities in training."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from seqarena.components.core.estimator import Estimator
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec, entity_tags

if TYPE_CHECKING:
    import pandas as pd


Phrase: TypeAlias = tuple[str, ...]

_FILE = "phrases.json"


class Lookup(Estimator[Sentence, Tags]):
    """Tags the longest known phrase at each place, from left to right."""

    training_text = (
        "This model is a look-up table: its Bundle holds the tagged phrases of the training texts word for word, "
        "people's names too. Share it only with those who may read the training data."
    )

    spec: TagSpec

    def train(self, rows: pd.DataFrame) -> None:
        cases = self.task.cases(rows, None)
        truth, notes = self.spec.learnable(cases.truth)
        votes: defaultdict[Phrase, Counter[str]] = defaultdict(Counter)
        for words, tags in zip(map(self.spec.read, cases.instances), truth, strict=True):
            for kind, start, end in entities(tags):
                votes[tuple(words[start:end])][kind] += 1
        self._keep({phrase: kinds.most_common(1)[0][0] for phrase, kinds in votes.items()})
        # One song called "The" must not turn every "the" into a song.
        matched = Counter(phrase for sentence in cases.instances for _, phrase in self.matches(sentence))
        self._keep({p: kind for p, kind in self.types.items() if 2 * votes[p].total() >= matched[p]})
        self.notes = [*notes, self.training_text]

    def load(self, folder: Path) -> None:
        self._keep({tuple(phrase): kind for phrase, kind in json.loads((folder / _FILE).read_text(encoding="utf-8"))})

    def _keep(self, types: dict[Phrase, str]) -> None:
        self.types, self.parameters = types, len(types)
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

"""The naive tagger: find again the phrases that were entities in training."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import pandas as pd

from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.schema import Sentence, Tags, TagSpec, entity_tags
from seqarena.components.text.baseline import JsonEstimator

Phrase: TypeAlias = tuple[str, ...]


class Lookup(JsonEstimator[Sentence, Tags]):
    """Tags the longest known phrase at each place, from left to right."""

    file = "phrases.json"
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
        self.set_state(sorted((phrase, kinds.most_common(1)[0][0]) for phrase, kinds in votes.items()))
        # One song called "The" must not turn every "the" into a song.
        matched = Counter(phrase for sentence in cases.instances for _, phrase in self.matches(sentence))
        self.set_state([(phrase, kind) for phrase, kind in self.state if 2 * votes[phrase].total() >= matched[phrase]])
        self.notes = [*notes, self.training_text]

    def set_state(self, state: list[tuple[Sequence[str], str]]) -> None:
        super().set_state(state)
        self.types = {tuple(phrase): kind for phrase, kind in state}
        self.lengths: dict[str, set[int]] = {}
        for phrase in self.types:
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

"""The input, output and spec types of the `tag` task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from seqarena.components.base.phrases import counted
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.words import WordRules
from seqarena.components.text.task import TextSpec

Tags: TypeAlias = list[str]


@dataclass(frozen=True)
class Sentence:
    """Words, and where each starts and ends in `text`."""

    text: str
    tokens: list[str]
    spans: list[tuple[int, int]]


class TagSpec(TextSpec):
    """The entity types of the training part, and how its text was written."""

    types: tuple[str, ...]
    words: WordRules
    lowercase: bool
    """Whether input is lowercased, because the training text had no capitals."""
    stops: tuple[str, ...]
    """Punctuation with which no training entity began or ended."""
    segmented: bool = False
    """Whether the training text was an unspaced script cut by a segmenter. Raw text of that script is then refused."""

    @property
    def tags(self) -> Tags:
        """Every IOB2 tag, in the order of a neural model's outputs."""
        return [OUTSIDE, *(f"{prefix}-{kind}" for kind in self.types for prefix in "BI")]

    def read(self, sentence: Sentence) -> list[str]:
        """Return the words as a model reads them: lowercased if the training text was."""
        return [word.lower() for word in sentence.tokens] if self.lowercase else sentence.tokens

    def trim(self, words: Sequence[str], tags: Tags) -> list[tuple[str, int, int]]:
        """The entities in `tags`, less any `stops` at their ends.

        Requests have punctuation that a corpus of transcripts never had, and a model trained on it takes it for a name.
        """
        trimmed = []
        for kind, start, end in entities(tags):
            if kept := [i for i in range(start, end) if words[i] not in self.stops]:
                trimmed.append((kind, kept[0], kept[-1] + 1))
        return trimmed

    def learnable(self, truth: Sequence[Tags]) -> tuple[list[Tags], list[str]]:
        """Replace tags of unknown types, which a refit can find, by O. Also return a note if there were any."""
        known = set(self.tags)
        unknown = sum(tag not in known and tag.startswith("B-") for tags in truth for tag in tags)
        notes = [f"Left out {counted(unknown, 'mention')} whose type is not in the training part."] if unknown else []
        return [[tag if tag in known else OUTSIDE for tag in tags] for tags in truth], notes


def entity_tags(kind: str, length: int) -> Tags:
    """The IOB2 tags of one entity."""
    return [f"B-{kind}", *[f"I-{kind}"] * (length - 1)]

"""The input, output and spec types of the `tag` task."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, ConfigDict, FailFast, Field, Strict

from seqarena.components.base.errors import InputError
from seqarena.components.base.phrases import counted
from seqarena.components.core.requests import Request, String
from seqarena.components.core.responses import Response
from seqarena.components.core.task import EvaluationSet
from seqarena.components.data.values.tagging_schemes import OUTSIDE, entities
from seqarena.components.tasks.tag.words import WordRules, has_unspaced_word
from seqarena.components.text.schema import TextSpan
from seqarena.components.text.task import TextSpec

Tags: TypeAlias = list[str]

SEGMENTED = (
    "The training text was segmented into words, which cannot be found in raw text of its script. "
    "Send this model 'tokens' from the same segmenter, or train on one character a line."
)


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

    def joined(self, tokens: list[str]) -> Sentence:
        """Build a sentence from bare tokens, joining them into a text for the offsets to point into."""
        gap = "" if self.words.by_character else " "
        starts = accumulate((len(token) + len(gap) for token in tokens), initial=0)
        spans = [(start, start + len(token)) for token, start in zip(tokens, starts, strict=False)]
        return Sentence(gap.join(tokens), tokens, spans)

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

    def learnable(self, cases: EvaluationSet[Sentence]) -> tuple[list[tuple[list[str], Tags]], list[str]]:
        """Each case's words and tags, with O for a type that only a refit finds. Also return a note on those."""
        known = set(self.tags)
        unknown = sum(tag not in known and tag.startswith("B-") for tags in cases.truth for tag in tags)
        notes = [f"Left out {counted(unknown, 'mention')} whose type is not in the training part."] if unknown else []
        truth = ([tag if tag in known else OUTSIDE for tag in tags] for tags in cases.truth)
        return list(zip(map(self.read, cases.instances), truth, strict=True)), notes


def entity_tags(kind: str, length: int) -> Tags:
    """The IOB2 tags of one entity."""
    return [f"B-{kind}", *[f"I-{kind}"] * (length - 1)]


def _tuple_as_list(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value


class TagRequest(Request):
    """Either a raw text, or its tokens."""

    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": ["text"]}, {"required": ["tokens"]}]})
    shorthand = "text"
    parsed = (Sentence,)

    text: String = ""
    tokens: Annotated[list[String], Strict(), FailFast(), BeforeValidator(_tuple_as_list)] = Field(default_factory=list)

    def to_instance(self, spec: TagSpec) -> Sentence:
        if len(self.model_fields_set) != 1:
            raise InputError("An instance needs either 'text' or 'tokens', and not both.")
        if "tokens" in self.model_fields_set:
            return spec.joined(self.tokens)
        if spec.segmented and has_unspaced_word(self.text):
            raise InputError(SEGMENTED)
        spans = spec.words.split(self.text)
        return Sentence(self.text, [self.text[start:end] for start, end in spans], spans)


class Entity(TextSpan):
    type: str


class Tagging(Response):
    """The tokens with their tags, and the entities that those spell."""

    main_field = "tags"
    quotes_request = False

    tokens: list[str]
    tags: list[str] = Field(description="In IOB2, one for each token.")
    entities: list[Entity]

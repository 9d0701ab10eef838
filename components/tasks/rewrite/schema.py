"""The input, parameter and spec types of `translate` and `summarize`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from seqarena.components.base.settings import Settings
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.decoding.options import MAX_BEAM_SIZE
from seqarena.components.text.schema import TextRequest, WritingParameters

BleuTokenizer = Literal["13a", "zh", "char"]


class RewriteParameters(WritingParameters):
    """What a request may change. Where it says nothing, the model's own setting holds."""

    beam_size: int | None = Field(None, ge=1, le=MAX_BEAM_SIZE, description="Outputs that search keeps; 1 is greedy.")
    length_penalty: float | None = Field(None, ge=-10, le=10, description="Higher favours a beam's longer outputs.")


@dataclass(frozen=True)
class Source:
    """A text to rewrite."""

    text: str
    parameters: RewriteParameters = field(default_factory=RewriteParameters)


class RewriteSpec(Settings):
    """Statistics of the training part. The defaults are for an imported model, which has none."""

    rows: int = 0
    source_words: float = 0.0
    """The mean length of a source, in words, or characters in Chinese."""
    target_words: float = 0.0
    bleu_tokenizer: BleuTokenizer | None = None
    """The sacreBLEU tokenizer that suits the targets. If None, it is chosen from the references being scored."""


class RewriteRequest(TextRequest):
    """A text to translate or summarize."""

    parsed = (Source,)


class Rewriting(Response):
    """The translation or the summary."""

    text: str

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[str]:
        return (cls.line(prediction) for batch in batches for prediction in batch)

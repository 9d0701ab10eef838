"""The input, parameter and spec types of `translate` and `summarize`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from seqarena.components.base.settings import Settings
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.text.schema import BeamParameters, BleuTokenizer, TextRequest


@dataclass(frozen=True)
class Source:
    """A text to rewrite."""

    text: str
    parameters: BeamParameters = field(default_factory=BeamParameters)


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
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[Any]:
        """A line for each text, or a table if they have ids."""
        for batch in batches:
            yield from [cls.table(batch)] if "id" in batch[0] else map(cls.line, batch)

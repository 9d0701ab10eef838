"""The input, output and spec types of the `embed` task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from seqarena.components.base.settings import Settings
from seqarena.components.core.requests import Parameters
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.text.schema import TextRequest, TextSpan

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 6  # how many of a vector's numbers a terminal shows

Pooling = Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
"""The pooling modes, under their sentence-transformers names."""


class EmbedSpec(Settings):
    """How the states of a text's tokens become one vector."""

    pooling: tuple[Pooling, ...] = ("mean",)
    """If there are several modes, their vectors are concatenated."""
    normalize: bool = False
    lowercase: bool = False
    max_length: int | None = None
    """The most tokens in one window, if the model was trained on fewer than it can take."""


class EmbedParameters(Parameters):
    words: bool = Field(False, description="Also give a vector for each word, in its context.")


@dataclass(frozen=True)
class Passage:
    text: str
    parameters: EmbedParameters = field(default_factory=EmbedParameters)


class EmbedRequest(TextRequest):
    """A text to embed."""

    parsed = (Passage,)


class WordVector(TextSpan):
    vector: list[float]


class Embedding(Response):
    """The vector of a text."""

    vector: list[float]
    words: list[WordVector] = Field([], description="Only if the parameter `words` is set.")

    @classmethod
    def logged(cls, prediction: Prediction) -> None:
        """A text can be recovered from its vector."""

    @classmethod
    def parquet_table(cls, predictions: Sequence[Prediction]) -> "pd.DataFrame":
        import pandas as pd  # `--help` imports this module

        return pd.DataFrame(predictions)

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[Any]:
        return _abbreviated(batches) if terminal else super().printed(batches, terminal=terminal)


def _abbreviated(batches: Iterable[list[Prediction]]) -> Iterator[str]:
    def start(vector: list[float]) -> str:
        return f"{' '.join(f'{number:7.4f}' for number in vector[:_SHOWN])} ... ({len(vector):,} numbers)"

    for prediction in chain.from_iterable(batches):
        yield f"{start(prediction['vector'])}\n"
        yield from (f"  {start(word['vector'])}  {word['text']}\n" for word in prediction.get("words", ()))
    yield "--json or --output gives every number.\n"

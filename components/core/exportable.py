"""How a model describes itself to `seqarena export`, which knows no task. Imports no torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from torch import Tensor, nn

    from seqarena.components.core.family import TokenEncoder
    from seqarena.components.core.responses import Prediction
    from seqarena.components.decoding.writer import Writer

USE_ELSEWHERE = "To use this model elsewhere, serve it, or load its MLflow pyfunc, which needs no installed seqarena."

HeadKind = Literal["SequenceClassification", "TokenClassification", "QuestionAnswering", "MaskedLM"]
"""The end of the name of Transformers' auto class."""


class Probe(NamedTuple):
    """One instance on which an export is checked."""

    texts: tuple[Any, ...]
    """What a user gives the exported tokenizer: a text, a pair, a list of words, or a list of chat messages."""
    ids: Sequence[int]
    """The tokens that the model itself reads for the instance."""
    scores: Sequence[float] | None = None
    """The numbers of its prediction, which the export's outputs must give after the `problem_type`'s activation."""


class LinearHead(NamedTuple):
    """A last layer, with any calibration folded in."""

    weight: Tensor
    bias: Tensor


class Pooling(NamedTuple):
    """The setting `pooling`, and its function from [batch, time, width] states and their mask to [batch, width]."""

    name: str
    function: Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True, kw_only=True)
class Exportable:
    """What every export has."""

    probe: Callable[[Any, Callable[[], Prediction]], Probe]
    """Takes a parsed instance, and a function that gives the model's prediction for it."""
    notes: Sequence[str] = ()
    """Sentences for the model card, on where the export's answers can differ. They hold no text of the user's."""


@dataclass(frozen=True, kw_only=True)
class ExportableEncoder(Exportable):
    """Encoder, pooling, adapter and one linear layer, in that order. Without a `head`, the encoder has its own."""

    kind: HeadKind
    encoder: TokenEncoder
    max_length: int
    pooling: Pooling | None = None
    adapter: nn.Module | None = None
    head: LinearHead | None = None
    labels: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of config.json, such as `problem_type`, and `thresholds` by label."""
    pairs: bool = False
    normalizer: Literal["NFC", "Lowercase"] | None = None
    """What the task does to a text before it is tokenised, by its name in the tokenizers library."""


@dataclass(frozen=True, kw_only=True)
class ExportableWriter(Exportable):
    """A network that generates text. A probe's `ids` are its prompt, or an encoder-decoder's source."""

    writer: Writer
    generation: Mapping[str, Any] = field(default_factory=dict)
    """Keys of generation_config.json, beyond the writer's own tokens and rules."""

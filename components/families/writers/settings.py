"""The extra settings of a from-scratch family as a writer, with their defaults and search space."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from seqarena.components.base.settings import Range, Settings, Space, Value
from seqarena.components.core.family import Mode

PRESETS: dict[str, dict[str, Value]] = {
    "tiny": {"layers": 3, "width": 192, "heads": 4, "feed_forward": 2, "learning_rate": 2e-3},
    "base": {"layers": 6, "width": 512, "heads": 8, "feed_forward": 4, "learning_rate": 7e-4},
    "big": {"layers": 6, "width": 1024, "heads": 16, "feed_forward": 4, "learning_rate": 5e-4},
}


class WriterConfig(Settings):
    """Combined with a family's own settings, of which it redefines those that concern text."""

    vocabulary: int | None = Field(None, ge=1)
    """The most tokens; unset, it follows the size of the training texts. Bytes and characters are kept in any case."""
    vectors: None = None
    """Always None: word vectors cannot initialise subwords that keep their case and spaces."""
    embedding_dropout: float = Field(0.1, ge=0, lt=1)
    word_dropout: float = Field(0.0, ge=0, lt=1)
    """The share of input tokens whose embeddings are zeroed in training."""
    max_length: int = Field(256, ge=2, le=4096)
    """The most tokens of output that the network reads."""


class Seq2SeqConfig(WriterConfig):
    max_length: int = Field(512, ge=2, le=4096)
    max_source_length: int = Field(512, ge=2, le=4096)
    """The most tokens of a source that the network reads at once. A longer one is read in pieces."""


class RecurrentSeq2SeqConfig(Seq2SeqConfig):
    attention: Literal["none", "bahdanau", "luong"] = "luong"


class BlockSeq2SeqConfig(Seq2SeqConfig):
    preset: Literal["tiny", "base", "big"] = "tiny"
    """A size, and the learning rate that suits it. A setting that is given overrides the preset's."""

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        preset = PRESETS.get(str(values.get("preset", "tiny")), {})
        # The learning rate is a field only once the loop's settings have been combined with these.
        return {key: value for key, value in preset.items() if key in cls.model_fields} | dict(values)


def writing_defaults(mode: Mode) -> dict[str, Value]:
    """The defaults of every from-scratch writer: small batches and a long warm-up, for runs of few epochs."""
    shared: dict[str, Value] = {"dropout": 0.1, "warmup": 0.1, "decay": "linear", "weight_decay": 0.1}
    if mode == "causal":
        return shared | {"max_length": 128, "batch_tokens": 1024, "epochs": 10}
    return shared | {"label_smoothing": 0.1, "batch_tokens": 1200, "epochs": 20}


def writing_space() -> Space:
    """The search space of every from-scratch writer. It leaves out the size, which a preset may have set."""
    return {
        "dropout": Range(low=0.0, high=0.3),
        "embedding_dropout": Range(low=0.0, high=0.3),
        "learning_rate": Range(low=7e-4, high=6e-3, log=True),
        "weight_decay": Range(low=0.01, high=0.3, log=True),
    }

"""The decoding options. Imports no torch, so that a request can be validated anywhere."""

from typing import Self

from pydantic import Field, model_validator

from seqarena.components.base.settings import Settings
from seqarena.components.decoding.rules import MAX_BEAM_SIZE, GenerationRules

__all__ = ["MAX_BEAM_SIZE", "MAX_NEW_TOKENS", "Decoding"]

MAX_NEW_TOKENS = 1024


class Decoding(Settings):
    """Greedy search unless told otherwise. The settings after `do_sample` apply only when it is on."""

    max_new_tokens: int = Field(128, ge=1, le=MAX_NEW_TOKENS)
    beam_size: int = Field(1, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = Field(1.0, ge=-10, le=10)
    """A beam's log-probability is divided by its length to this power, so higher values favour longer outputs."""
    do_sample: bool = False
    temperature: float = Field(1.0, gt=0, le=100)
    top_k: int | None = Field(None, ge=1)
    """Draw from this many of the likeliest tokens."""
    top_p: float = Field(1.0, gt=0, le=1)
    """Draw from the fewest likeliest tokens that hold this share of the probability left by `top_k`."""
    seed: int | None = Field(None, ge=0, lt=2**64)
    rules: GenerationRules | None = None
    """An imported model's rules. With them an output keeps its end token, as in Transformers, since it may be text."""

    def ends(self, usual: int) -> tuple[int, ...]:
        """The tokens that end an output: those of the rules, or else the writer's own end token, `usual`."""
        return self.rules.eos_token_id if self.rules else (usual,)

    @model_validator(mode="after")
    def _sampling_has_no_beams(self) -> Self:
        if self.do_sample and self.beam_size > 1:
            raise ValueError(f"do_sample needs a beam_size of 1, not {self.beam_size}")
        return self

"""What `generate` reads, knows and returns."""

from dataclasses import dataclass, field

from pydantic import Field

from seqarena.components.core.settings import Settings
from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding
from seqarena.components.decoding.rules import GenerationRules


class GenerateParameters(Settings):
    """What a request may choose. Those after `do_sample` apply only when it is on."""

    max_new_tokens: int = Field(128, ge=1, le=MAX_NEW_TOKENS)
    do_sample: bool = False
    temperature: float = Field(1.0, gt=0, le=100)
    top_k: int | None = Field(None, ge=1)
    top_p: float = Field(1.0, gt=0, le=1)
    seed: int | None = Field(None, ge=0, lt=2**64)

    def decoding(self, rules: GenerationRules | None, prompt: int) -> Decoding:
        """For a `prompt` of this many tokens. Where the request says nothing, an imported model's `rules` hold."""
        if rules is None:
            return Decoding(**self.model_dump())
        own = {
            "max_new_tokens": min(rules.most_new_tokens(prompt) or self.max_new_tokens, MAX_NEW_TOKENS),
            "beam_size": 1 if self.do_sample else rules.num_beams,
            "length_penalty": rules.length_penalty,
            **{key: value for key in ("temperature", "top_k", "top_p") if (value := getattr(rules, key))},
        }
        return Decoding.model_validate(own | self.model_dump(exclude_unset=True) | {"rules": rules})


@dataclass(frozen=True)
class Prompt:
    """A text to continue. A held-out case asks instead, or as well, how likely its true continuation was."""

    text: str
    parameters: GenerateParameters | None = field(default_factory=GenerateParameters)
    """None if nothing is to be written."""
    passage: str = ""
    """What really followed."""


@dataclass(frozen=True)
class Continuation:
    """What a model wrote after a prompt, and what the prompt's passage cost it."""

    text: str = ""
    bits: float = 0.0


class GenerateSpec(Settings):
    """The training part in outline. The default is for a model that was imported, and had none."""

    size: int = 0
    """In UTF-8 bytes."""

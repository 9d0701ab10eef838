"""The input, output and spec types of the `generate` task."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from seqarena.components.base.settings import Settings
from seqarena.components.core.responses import Prediction, Response
from seqarena.components.decoding.options import MAX_NEW_TOKENS, Decoding, GenerationRules
from seqarena.components.text.schema import SamplingParameters, TextRequest


class GenerateParameters(SamplingParameters):
    """What a request may choose. Those after `do_sample` apply only when it is on."""

    def decoding(self, rules: GenerationRules | None, prompt: int) -> Decoding:
        """Build the options for a `prompt` of this many tokens. An imported model's `rules` fill unset fields."""
        if rules is None:
            return Decoding(**self.model_dump())
        most = rules.most_new_tokens(prompt) or self.max_new_tokens
        own = {
            "max_new_tokens": min(most, self.token_limit or MAX_NEW_TOKENS),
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
    """The true continuation, to be scored."""


@dataclass(frozen=True)
class Continuation:
    """The text that a model generated after a prompt, and the negative log-likelihood of its passage in bits."""

    text: str = ""
    bits: float = 0.0


class GenerateSpec(Settings):
    """The size of the training part. The default is for an imported model, which has none."""

    size: int = 0
    """In UTF-8 bytes."""


class GenerateRequest(TextRequest):
    """A text to continue."""

    parsed = (Prompt,)
    usage = '--text "..." --do-sample'


class Generation(Response):
    """The text that follows the prompt."""

    text: str

    @classmethod
    def printed(cls, batches: Iterable[list[Prediction]], *, terminal: bool) -> Iterator[str]:
        for index, prediction in enumerate(chain.from_iterable(batches)):
            yield "\n---\n\n" * (index > 0) + prediction["text"] + "\n"

"""A request's decoding options, and those that a model was published with. Imports no torch."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from seqarena.components.base.settings import Settings

MAX_BEAM_SIZE = 16
MAX_NEW_TOKENS = 1024

Tokens = tuple[int, ...]


class PublishedTask(NamedTuple):
    """A task for which a model may be published with settings and a prefix of their own."""

    name: str
    """How the task's keys in the model's `task_specific_params` begin."""
    verb: str
    has_target_language: bool
    """Whether only the user can choose among the model's prefixes, and its outputs may begin with a language token."""
    is_chat: bool = False
    """Whether the model reads conversations, through its chat template."""


class GenerationRules(Settings):
    """Apart from `reads_start`, each field has the same name and meaning as in `transformers.GenerationConfig`."""

    reads_start: bool = True
    """Whether Transformers too puts the writer's start token before a prompt, and so counts it in every length."""
    eos_token_id: Tokens

    max_length: int | None = Field(None, ge=1)
    max_new_tokens: int | None = Field(None, ge=1)
    min_length: int = 0
    min_new_tokens: int | None = None

    num_beams: int = Field(1, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = Field(1.0, ge=-10, le=10)
    early_stopping: bool | Literal["never"] = False

    temperature: float = Field(1.0, ge=0, le=100)
    top_k: int | None = Field(None, ge=0)
    top_p: float = Field(1.0, ge=0, le=1)

    repetition_penalty: float = Field(1.0, gt=0)
    encoder_repetition_penalty: float = Field(1.0, gt=0)
    no_repeat_ngram_size: int = Field(0, ge=0)
    encoder_no_repeat_ngram_size: int = Field(0, ge=0)
    bad_words_ids: tuple[Tokens, ...] = ()
    sequence_bias: tuple[tuple[Tokens, float], ...] = ()
    suppress_tokens: Tokens = ()
    begin_suppress_tokens: Tokens = ()
    forced_bos_token_id: int | None = None
    forced_eos_token_id: int | Tokens | None = None
    exponential_decay_length_penalty: tuple[int, float] | None = None
    remove_invalid_values: bool = False
    renormalize_logits: bool = False

    def counted(self, prompt: int) -> int:
        """The length that Transformers gives to a `prompt` of this many tokens, without our start token."""
        return max(prompt + self.reads_start, 1)

    def most_new_tokens(self, prompt: int) -> int | None:
        """The most tokens to generate, or None if no limit is stated or the prompt alone reaches it."""
        return self.max_new_tokens or max((self.max_length or 0) - self.counted(prompt), 0) or None

    def fewest_new_tokens(self, prompt: int) -> int:
        return max(self.min_length - self.counted(prompt), 0) if self.min_new_tokens is None else self.min_new_tokens


class Sampling(Settings):
    """How a text is continued. The settings after `do_sample` apply only when it is on."""

    max_new_tokens: int = Field(128, ge=1, le=MAX_NEW_TOKENS, description="The most tokens to write.")
    do_sample: bool = Field(False, description="Draw each token at random, as the next four say.")
    temperature: float = Field(1.0, gt=0, le=100, description="Below 1 is more cautious, and above 1 more varied.")
    top_k: int | None = Field(None, ge=1, description="Draw from this many of the likeliest tokens.")
    top_p: float = Field(1.0, gt=0, le=1, description="Draw from the likeliest tokens with this share of probability.")
    """The share is of the probability that `top_k` has left."""
    seed: int | None = Field(None, ge=0, lt=2**64, description="Makes the draws repeatable.")


class Decoding(Sampling):
    """Greedy search unless told otherwise."""

    beam_size: int = Field(1, ge=1, le=MAX_BEAM_SIZE)
    length_penalty: float = Field(1.0, ge=-10, le=10)
    """A beam's log-probability is divided by its length to this power, so higher values favour longer outputs."""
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

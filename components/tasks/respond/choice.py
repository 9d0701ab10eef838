"""Which pretrained models suit a set of conversations, a budget and a machine. Downloads nothing."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seqarena.components.base.settings import Value
from seqarena.components.hub.choice import Choice, usable_flops
from seqarena.components.tasks.respond.schema import RespondSpec

SMALL_CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

_SECONDS_WITHOUT_BUDGET = 1800.0
_ENOUGH_EXAMPLES, _ENOUGH_PASSES = 3000, 2  # a stronger model is chosen only if it can learn from this much
_FEWEST_EXAMPLES = 200
_DROPOUT_PASSES = 4  # a shorter fit has no time to overfit, so dropout would only slow it
_SCORING_PASSES = 4  # each the size of the validation sample: that sample, and a test part that is often larger
_WRITING_COST = 2.0  # of a token that is written, against one that is read: its matrix products are small
_RAMBLING = 2.0  # an untuned model writes this much more than the data's responses
_UNTUNED_SHARE = 0.2  # of the time that a zero-shot model is offered: it shows what tuning adds, and seldom wins
_WEIGHTS_A_SECOND = 25e6  # to load a model, to save it and to load it again
_CPU_MEMORY = 8.0  # GiB that a machine is taken to have for one fit
_LORA_RANK = 16
_NONE_SUITS = "no model on our list knows this language and has room for these prompts"


class _Model(NamedTuple):
    """Sizes count the weights that a token of the prompt, or of the response, passes through."""

    name: str
    reading: float
    writing: float
    output: float
    """The frozen output layer, which only the response passes through."""
    memory: float = 0.0
    """The GiB that fine-tuning it takes."""
    template: int = 0
    """The tokens that its chat template adds."""
    context: int = 8192
    lora: bool = False
    is_causal: bool = True
    is_multilingual: bool = False
    is_instructed: bool = True

    def suits(self, spec: RespondSpec, memory: float) -> bool:
        fits = self.memory <= memory and spec.longest_prompt < self.context
        return fits and (spec.is_english or self.is_multilingual) and (spec.is_prose or self.is_causal)

    def forward_pass(self, spec: RespondSpec, writing_cost: float = 1.0) -> float:
        """The operations of one case: two for each weight and token."""
        read, written = spec.prompt_tokens + self.template, spec.response_tokens + 1
        return 2 * (read * self.reading + writing_cost * written * (self.writing + self.output))

    def training(self, spec: RespondSpec) -> float:
        """The operations to learn from one row. Frozen weights need no gradients, which saves a third."""
        return (2 if self.lora else 3) * self.forward_pass(spec) * (1 if self.is_causal else spec.turns)

    @property
    def loading_seconds(self) -> float:
        return (self.writing + self.output) / _WEIGHTS_A_SECOND


# Strongest first.
_MODELS = [
    _Model("Qwen/Qwen3-4B-Instruct-2507", 3.63e9, 3.63e9, 389e6, 38, 8, lora=True, is_multilingual=True),
    _Model("Qwen/Qwen2.5-1.5B-Instruct", 1.31e9, 1.31e9, 233e6, 20, 29, lora=True, is_multilingual=True),
    _Model("Qwen/Qwen2.5-0.5B-Instruct", 358e6, 358e6, 136e6, 7, 29, lora=True, is_multilingual=True),
    _Model(SMALL_CHAT_MODEL, 106e6, 106e6, 28e6, 3, 30, lora=True),
    _Model("google/flan-t5-small", 19e6, 25e6, 16e6, context=512, is_causal=False),
    _Model("distilbert/distilgpt2", 42.5e6, 42.5e6, 38.6e6, template=7, context=1024, is_instructed=False),
]


def choose_to_fine_tune(spec: RespondSpec, cases: int, seconds: float | None, gpu_memory: float | None) -> Choice:
    """The strongest model that can learn enough in `seconds` and then be scored, or else the cheapest.

    Args:
        spec: Describes the training part.
        cases: How many prompts each trial is validated on.
        seconds: The time for the fit and all its scoring.
        gpu_memory: The GiB of a GPU, or None on a CPU.
    """
    allowed, flops = _allowed(seconds), usable_flops(gpu_memory is not None)
    examples = {}
    for model in _suitable(spec, gpu_memory):
        scoring = _SCORING_PASSES * cases * model.forward_pass(spec, _WRITING_COST)
        examples[model] = max((allowed - model.loading_seconds) * flops - scoring, 0) / model.training(spec)
    if not examples:
        return Choice(SMALL_CHAT_MODEL, None, _NONE_SUITS)
    enough = [model for model in examples if examples[model] >= min(_ENOUGH_PASSES * spec.rows, _ENOUGH_EXAMPLES)]
    model = enough[0] if enough else max(examples, key=examples.__getitem__)
    device = "this CPU" if gpu_memory is None else f"a GPU of {gpu_memory:.0f} GiB"
    work = f"can learn from about {examples[model]:,.0f} examples and be scored in {allowed:,.0f} s on {device}"
    if examples[model] < min(spec.rows, _FEWEST_EXAMPLES):
        return Choice(model.name, None, f"it {work}, which is too few; raise --budget, or name it in --families")
    settings: dict[str, Value] = {"lora": _LORA_RANK} if model.lora else {}
    if examples[model] < _DROPOUT_PASSES * spec.rows:
        settings["dropout"] = 0.0
    if not model.is_causal and gpu_memory is None:  # a CPU has time for few steps, so they are more and larger
        settings |= {"batch_tokens": 512, "learning_rate": 6e-4}
    rank = "strongest model on our list that can learn enough" if enough else "quickest model on our list"
    return Choice(model.name, settings, f"{model.name} is the {rank}: it {work}.")


def choose_untuned(
    spec: RespondSpec, cases: int, seconds: float | None, *, gpu: bool, is_named: bool, tuned: Sequence[str] = ()
) -> Choice:
    """The strongest instruction model that answers `cases` in time. If the family `is_named`, it always gets one.

    A model that the race has `tuned` goes before all others, since only it can show what the tuning adds.
    """
    allowed, flops = _allowed(seconds) * (1 if is_named else _UNTUNED_SHARE), usable_flops(gpu)
    listed = (model for model in _suitable(spec, None) if gpu or not spec.is_english or not model.is_multilingual)
    same = [model for model in _MODELS if model.name in tuned]
    needed = {
        model: model.loading_seconds + cases * model.forward_pass(spec, _WRITING_COST * _RAMBLING) / flops
        for model in (*same, *listed)
        if model.is_instructed
    }
    if not needed:
        return Choice(SMALL_CHAT_MODEL, None, _NONE_SUITS)
    model = next((model for model in needed if needed[model] <= allowed), min(needed, key=needed.__getitem__))
    cost = f"answering {cases:,} prompts takes about {needed[model]:,.0f} s on {'a GPU' if gpu else 'this CPU'}"
    if needed[model] > allowed and not is_named:
        return Choice(model.name, None, f"with {model.name}, {cost}, and its share of the budget is {allowed:,.0f} s")
    return Choice(model.name, {"model": model.name}, f"The untuned model is {model.name}: {cost}.")


def _suitable(spec: RespondSpec, gpu_memory: float | None) -> Iterator[_Model]:
    return (model for model in _MODELS if model.suits(spec, _CPU_MEMORY if gpu_memory is None else gpu_memory))


def _allowed(seconds: float | None) -> float:
    return _SECONDS_WITHOUT_BUDGET if seconds is None else max(seconds, 0)

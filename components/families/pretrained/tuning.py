"""Which weights of a pretrained model are trained, and how much memory a step may take."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import torch
from pydantic import Field, field_validator, model_validator
from torch import nn
from torch.utils.checkpoint import checkpoint

from seqarena.components.base.settings import Settings
from seqarena.components.families.pretrained.files import set_dropout
from seqarena.components.training.lora import add_adapters

_USUAL_RANK = 16


class TuningConfig(Settings):
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """The model's commit on the Hub. It is settled before the first trial, so that every node fetches the same one."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The rate of every dropout in the model; its own if unset. At 0, a step on a CPU is markedly quicker."""
    train_embeddings: bool = False
    """Fine-tune the token embeddings too. They hold up to four fifths of a small model's parameters."""
    lora: int = Field(0, ge=0, le=1024)
    """The rank of the LoRA adapters that are trained in place of the weights; 0 trains the weights themselves."""
    gradient_checkpointing: bool = Field(False, repr=False)  # a checkpoint resumes with or without it
    """Compute each layer's activations again in the backward pass, which is slower but takes far less memory."""

    @field_validator("lora", mode="before")
    @classmethod
    def _true_is_the_usual_rank(cls, rank: object) -> object:
        return _USUAL_RANK if rank is True else rank

    @model_validator(mode="after")
    def _lora_needs_fine_tuning(self) -> Self:
        if self.lora and getattr(self, "frozen", None) is True:
            raise ValueError("a frozen encoder trains no adapters, so give either 'lora' or 'frozen: true'")
        return self


def prepare_for_tuning(model: Any, config: TuningConfig) -> None:
    """Apply `config` to a Transformers model that is about to be trained. The learner merges any adapters after."""
    set_dropout(model, config.dropout)
    if config.gradient_checkpointing:
        # Transformers' own switch is missing from some architectures, such as MPNet and ALBERT.
        for layer in _stacked_layers(model):
            vars(layer)["forward"] = partial(_checkpointed, layer.forward)
    if config.lora:
        add_adapters(model, config.lora)
    for table in filter(None, (model.get_input_embeddings(), model.get_output_embeddings())):
        table.weight.requires_grad_(config.train_embeddings)


def _stacked_layers(module: nn.Module) -> Iterator[nn.Module]:
    """The members of the outermost lists of layers."""
    for child in module.children():
        yield from child.children() if isinstance(child, nn.ModuleList) else _stacked_layers(child)


def _checkpointed(forward: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*inputs, **options)
    return checkpoint(partial(forward, **options), *inputs, use_reentrant=False)

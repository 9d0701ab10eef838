"""An encoder with a task's head on it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from seqarena.components.base.cancellation import raise_if_cancelled
from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings, Space, Value
from seqarena.components.core.exportable import ExportableEncoder
from seqarena.components.core.family import TokenEncoder
from seqarena.components.core.task import Attention, Calibration, EvaluationSet, InstanceT, OutputT
from seqarena.components.text.examples import INFERENCE_TOKENS, Example, Examples
from seqarena.components.text.windows import Template, Window
from seqarena.components.training.batches import Batch

HEAD_LR_SCALE = 10.0  # a new head has further to go than the pretrained encoder under it


class PretrainedConfig(Settings):
    """Settings that only a pretrained encoder has."""

    frozen: bool | Literal["auto"] = "auto"
    """Train the head alone. `auto` does so if the deadline leaves no time to fine-tune."""


class EmbeddingConfig(PretrainedConfig):
    """Settings of a pretrained encoder under a head that is one linear layer."""

    l2: float | None = Field(None, gt=0)
    """The penalty on the weights of a head that is fitted on fixed embeddings. If unset, held-out rows choose it."""
    contrastive: bool = False
    """Fine-tune the encoder to bring texts with like targets together, then fit the head on its embeddings."""

    @model_validator(mode="after")
    def _is_one_method(self) -> Self:
        if self.contrastive and self.frozen is True:
            raise ValueError("a frozen encoder is not fine-tuned, so give either 'contrastive' or 'frozen: true'")
        own = sorted(type(self).model_fields.keys() & {"l2", "label_names"})
        if self.frozen is False and not self.contrastive and any(getattr(self, name) is not None for name in own):
            raise ValueError(f"{' and '.join(own)} are for a head on fixed embeddings, not for 'frozen: false'")
        return self


class HeadConfig(Settings):
    """Settings of every text head."""

    max_length: int = Field(256, ge=8)
    """The most tokens in one window. An encoder that takes fewer lowers it."""
    head_dropout: float = Field(0.1, ge=0, lt=1)


class Head(nn.Module, ABC, Generic[InstanceT, OutputT]):
    """The task-specific part of a network. It turns instances into token ids, and encoder states into outputs."""

    Config: ClassVar[type[HeadConfig]] = HeadConfig
    Pretrained: ClassVar[type[PretrainedConfig]] = PretrainedConfig
    """Its further settings on a pretrained encoder. With an `EmbeddingConfig`, it implements `vectors` and `strata`."""
    least_steps: ClassVar[int] = 400
    """The optimizer steps that training from scratch needs. A small file gets more epochs, to come near it."""

    def __init__(self, spec: Any, encoder: TokenEncoder, config: Any, *, pair: bool = False) -> None:
        super().__init__()
        self.spec, self.config, self.tokenizer = spec, config, encoder.tokenizer
        self.max_length: int = min(config.max_length, encoder.max_length)
        self.template = Template(self.tokenizer, self.max_length, pair=pair)

    @classmethod
    def build(cls, spec: Any, encoder: TokenEncoder, config: Any) -> "Head[Any, Any]":
        """A new head. A task whose settings choose between kinds of head overrides this."""
        return cls(spec, encoder, config)

    @classmethod
    def defaults(cls, spec: Any, usual: dict[str, Value], *, pretrained: bool) -> dict[str, Value]:
        """The first trial's settings, given the family's `usual` ones."""
        return usual

    @classmethod
    def space(cls, spec: Any, *, pretrained: bool) -> Space:
        """What later trials vary, besides the family's own settings."""
        return {}

    @abstractmethod
    def examples(self, instances: Sequence[InstanceT]) -> list[Example]:
        """One example for each instance."""

    @abstractmethod
    def labelled(self, cases: EvaluationSet[InstanceT]) -> list[Example]:
        """One example for each case, with the `targets` that `loss` reads."""

    def training_set(self, cases: EvaluationSet[InstanceT]) -> tuple[list[Example], list[str]]:
        """The labelled examples to learn from, and notes on what they leave out."""
        return self.labelled(cases), []

    def features(self, encoder: TokenEncoder, states: Tensor, batch: Batch) -> Tensor:
        """[windows, time, width] -> [batch, items, width]. With a frozen encoder, these are computed once.

        By default, they are the states at each item's `window` and `position`.
        """
        anchors: Tensor = (batch["first_window"][:, None] + batch["window"]) * states.shape[1] + batch["position"]
        return states.flatten(0, 1).index_select(0, anchors.flatten()).view(*anchors.shape, -1)

    def input_layer(self) -> nn.Linear:
        """The linear layer whose first columns read the `features`. Their standardisation is folded into it."""
        layer = self.get_submodule("output.1")
        assert isinstance(layer, nn.Linear)
        return layer

    def vectors(self, features: Tensor, batch: Batch) -> Tensor:
        """[batch, items, width] -> [batch, width], if the scores are `input_layer` of these and nothing else."""
        raise NotImplementedError

    def classes(self, targets: Tensor) -> Tensor | None:
        """Each example's class, if it has exactly one: [batch, ...] -> [batch]. An unknown one is negative."""
        return None

    def strata(self, targets: Tensor) -> Tensor:
        """For contrastive batches, a number that examples with like targets share: [examples, ...] -> [examples]."""
        raise NotImplementedError

    def likeness(self, targets: Tensor) -> Tensor:
        """How far contrastive fine-tuning draws each two examples together, from 0 to 1: [batch, batch]."""
        strata = self.strata(targets)
        return (strata[:, None] == strata).float()

    def background_bias(self) -> Tensor | None:
        """A view of the bias of the class "nothing here", if the head has such a class."""
        return None

    def label_examples(self) -> list[Example]:
        """Labelled examples that are made of the labels' own names, where those are words."""
        return []

    @abstractmethod
    def forward(self, features: Tensor, batch: Batch) -> Tensor:
        """The scores that `loss` and `decode` read."""

    @abstractmethod
    def loss(self, scores: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed loss, and the number of terms in it."""

    @abstractmethod
    def decode(self, scores: Tensor, batch: Batch) -> list[OutputT]:
        """One output for each example."""

    def exportable(self, encoder: TokenEncoder, calibration: Calibration) -> ExportableEncoder:
        """Describe it, on `encoder`, for `seqarena export`. Raises `InputError` if it cannot be exported."""
        raise InputError("Its head has no counterpart outside seqarena.")


class Network(nn.Module, Generic[InstanceT, OutputT]):
    """Encoder, adapter and head. Without an encoder it reads the `features` that its batches bring."""

    def __init__(self, encoder: TokenEncoder | None, adapter: nn.Module, head: Head[InstanceT, OutputT]) -> None:
        super().__init__()
        self.encoder, self.adapter, self.head = encoder, adapter, head

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def features(self, batch: Batch) -> Tensor:
        if self.encoder is None:
            return batch["features"].float()
        ids, segments, mask = batch["ids"], batch["segments"], batch["mask"]
        # One long document can have more windows than fit in memory together.
        rows = len(ids) if self.training else max(2 * INFERENCE_TOKENS // ids.shape[1], 1)
        if len(ids) <= rows:
            return self.head.features(self.encoder, self.encoder(ids, segments, mask), batch)
        states = []
        for part in zip(ids.split(rows), segments.split(rows), mask.split(rows), strict=True):
            raise_if_cancelled()
            states.append(self.encoder(*part))
        return self.head.features(self.encoder, torch.cat(states), batch)

    def scores(self, batch: Batch) -> Tensor:
        scores: Tensor = self.head(self.adapter(self.features(batch)), batch)
        return scores.float()

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.head.loss(self.scores(batch), batch)

    @torch.no_grad()
    def infer(self, examples: Examples) -> tuple[list[OutputT], float]:
        """The outputs in order, and the mean loss if the examples have targets."""
        outputs: dict[int, OutputT] = {}
        total = terms = 0.0
        for indices, batch in examples.sweep(self.device):
            raise_if_cancelled()
            scores = self.scores(batch)
            outputs.update(zip(indices.tolist(), self.head.decode(scores, batch), strict=True))
            if "targets" in batch:
                loss, count = self.head.loss(scores, batch)
                total, terms = total + float(loss), terms + float(count)
        return [outputs[i] for i in range(len(examples))], total / max(terms, 1)


@torch.no_grad()
def self_attention(encoder: TokenEncoder, window: Window) -> Attention | None:
    """Each layer's weights over one window, with a readable label for each token. None if there is no attention."""
    device = next(encoder.parameters()).device
    layers = encoder.attention(torch.tensor(window.ids, device=device), torch.tensor(window.segments, device=device))
    if not layers:
        return None
    # Decoding turns a byte-level token into text; one that is only a space or part of a character keeps its name.
    tokenizer = encoder.tokenizer
    labels = [
        tokenizer.decode([token], skip_special_tokens=False).strip("\ufffd \n") or str(tokenizer.id_to_token(token))
        for token in window.ids
    ]
    return Attention(labels, labels, [layer.float().cpu().numpy() for layer in layers])

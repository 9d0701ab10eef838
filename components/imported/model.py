"""The base classes of imported models, including those that read their input in windows."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor

from seqarena.components.base.cancellation import raise_if_cancelled
from seqarena.components.base.errors import InputError
from seqarena.components.base.settings import Settings
from seqarena.components.core.task import Attention, InstanceT, Model, OutputT
from seqarena.components.families.pretrained.family import PretrainedEncoder
from seqarena.components.families.pretrained.files import Checkpoint, save_config_and_tokenizer
from seqarena.components.families.pretrained.writers import PretrainedWriter
from seqarena.components.hub import snapshots
from seqarena.components.text.examples import INFERENCE_TOKENS, Example, Examples
from seqarena.components.text.network import self_attention
from seqarena.components.text.task import Lengths
from seqarena.components.text.windows import Window
from seqarena.components.training.batches import sorted_by_length
from seqarena.components.training.devices import require_device
from seqarena.components.writing.learner import WriterModel

Scores: TypeAlias = NDArray[np.float32]

UNTRAINED: dict[str, Any] = {"rows": 0, "lengths": Lengths(mean=0, p95=0, longest=0)}
"""Placeholder training statistics for a text task's spec, since an imported model has no training part."""

_CHUNK = 256  # instances whose scores are held at once


class ImportedModel(Model[InstanceT, OutputT]):
    """A published model, with the spec of the task that it serves."""

    spec: Settings
    takes_prefix: ClassVar[bool] = False
    """Whether `from_published` accepts a `prefix` to put before each text."""

    @classmethod
    def download(cls, name: str) -> Path:
        """Fetch the files that `from_published` reads from the Hub, and return their folder."""
        return snapshots.download(name)

    @classmethod
    @abstractmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        """Load a model from its published folder. Raises `InputError` if it cannot do this task."""

    @classmethod
    @abstractmethod
    def restore(cls, saved: Checkpoint, spec: Any) -> Self:
        """Load the model that `save` wrote."""


class ImportedWriter(WriterModel[InstanceT, OutputT], ImportedModel[InstanceT, OutputT]):
    """A second base for a task's own model class, with which the weights stay in Transformers' format."""

    writer: PretrainedWriter

    def save(self, folder: Path) -> None:
        self.writer.source.copy_weights(folder)
        self.writer.save(folder)


class Scorer(PretrainedEncoder):
    """A published network with its own head. In place of states, it gives the fields of its output that are named."""

    def __init__(self, model: Any, tokenizer: Tokenizer, fields: Sequence[str]) -> None:
        super().__init__(model, tokenizer)
        self.fields = fields

    def forward(self, ids: Tensor, segments: Tensor, mask: Tensor) -> Tensor:
        output = self.run(ids, segments, attention_mask=mask)
        scores: list[Tensor] = [output[name] for name in self.fields]
        return torch.stack(scores, dim=-1) if len(scores) > 1 else scores[0]


class WindowModel(ImportedModel[InstanceT, OutputT]):
    """A model that scores windows of tokens in one pass each."""

    thread_safe = True

    auto_class: ClassVar[str]
    fields: ClassVar[tuple[str, ...]] = ("logits",)
    """The fields of the network's output that `read` needs, stacked: [windows, labels], or [windows, time, any]."""
    spare: ClassVar[tuple[str, ...]] = ()
    """Name prefixes of the weights that this class does not use."""

    def __init__(self, source: Checkpoint, encoder: PretrainedEncoder, spec: Any) -> None:
        self.source, self.encoder, self.spec = source, encoder.eval(), spec
        self.parameters = sum(parameter.numel() for parameter in encoder.parameters())
        # A classifier that reads left to right finds a text's end by its padding token, and GPT-2 has none.
        self.padding: int | None = getattr(encoder.model.config, "pad_token_id", None)

    @classmethod
    @abstractmethod
    def describe(cls, source: Checkpoint) -> Settings:
        """Build the task's spec from the model's own files."""

    @abstractmethod
    def read(self, instance: InstanceT) -> tuple[Sequence[Window], Callable[[list[Scores]], OutputT]]:
        """Return the windows of an instance, and a function that turns their scores into its output."""

    @classmethod
    def from_published(cls, source: Checkpoint, prefix: str | None) -> Self:
        spec = cls.describe(source)
        return cls(source, Scorer(source.model(cls.auto_class, spare=cls.spare), source.tokenizer(), cls.fields), spec)

    @classmethod
    def restore(cls, saved: Checkpoint, spec: Any) -> Self:
        network = saved.model(cls.auto_class, spare=cls.spare)
        return cls(saved, Scorer(network, saved.saved_tokenizer(), cls.fields), spec)

    def predict(self, instances: Sequence[InstanceT]) -> list[OutputT]:
        outputs = []
        for start in range(0, len(instances), _CHUNK):
            readings = [self.read(instance) for instance in instances[start : start + _CHUNK]]
            scores = iter(self._run([window for windows, _ in readings for window in windows]))
            outputs += [conclude([next(scores) for _ in windows]) for windows, conclude in readings]
        return outputs

    def attention(self, instance: InstanceT) -> Attention | None:
        """Return the self-attention over the instance's first window."""
        return self_attention(self.encoder, self.read(instance)[0][0])

    def count_tokens(self, instance: InstanceT) -> int:
        return sum(len(window.ids) for window in self.read(instance)[0])

    def token_encoder(self) -> PretrainedEncoder | None:
        return self.encoder if self.source.mode == "encode" else None

    def move(self, device: str) -> None:
        self.encoder.to(require_device(device))

    def save(self, folder: Path) -> None:
        self.source.copy_weights(folder)
        save_config_and_tokenizer(self.source.config, self.encoder.tokenizer, folder)

    @torch.no_grad()
    def _run(self, windows: Sequence[Window]) -> list[Scores]:
        examples, found = Examples([Example([window], 1) for window in windows]), {}
        device = next(self.encoder.parameters()).device
        # BART refuses a batch in which texts differ in their number of separators, as a pair and a single text do.
        separators = np.array([window.ids.count(window.ids[-1]) for window in windows])
        alike = (np.flatnonzero(separators == count) for count in np.unique(separators))
        most = 1 if self.padding is None else INFERENCE_TOKENS
        for indices in (rows[part] for rows in alike for part in sorted_by_length(examples.sizes[rows], most)):
            raise_if_cancelled()
            batch = examples.on(device, indices)
            ids = batch["ids"].masked_fill(~batch["mask"], self.padding or 0)
            scores = self.encoder(ids, batch["segments"], batch["mask"]).cpu().numpy()
            for i, row in zip(indices.tolist(), scores, strict=True):
                found[i] = row if row.ndim == 1 else row[: len(windows[i].ids)]
        return [found[i] for i in range(len(windows))]


def require_head(source: Checkpoint, task: str, *heads: str, trainable: bool = True) -> None:
    """Refuse a model saved with another head. Weight shapes cannot show this: a tagger's also fit a classifier.

    `trainable` says that the missing head can be trained on an encoder here, which the message then suggests.
    """
    source.require("encode", "causal", "seq2seq")
    saved_as = source.config.get("architectures")
    if saved_as and not any(head in name for head in heads for name in saved_as):
        trainable = trainable and source.mode == "encode"
        hint = f" To train one: seqarena train DATA --family hf:{source.name}" if trainable else ""
        raise InputError(
            f"The model '{source.name}' has no trained head for the task {task}: it is a {saved_as[0]}, and the "
            f"task needs an architecture whose name ends in {heads[0]}.{hint}"
        )


def label_names(source: Checkpoint) -> tuple[str, ...]:
    """Return the model's label names, in the order of its outputs."""
    return tuple(str(label) for _, label in sorted(source.architecture().id2label.items()))

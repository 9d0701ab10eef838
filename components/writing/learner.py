"""The base of the learners that train any family's writer."""

import json
import math
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from pydantic import Field

from seqarena.components.base.settings import Value
from seqarena.components.core.family import Family
from seqarena.components.core.task import InstanceT, Model, OutputT, Task
from seqarena.components.decoding.options import PublishedTask
from seqarena.components.decoding.streaming import WriterBatch
from seqarena.components.decoding.writer import Writer
from seqarena.components.text.learner import NetworkLearner
from seqarena.components.training import loop
from seqarena.components.training.batches import Batches
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.devices import require_device
from seqarena.components.training.feed import BatchesFactory
from seqarena.components.training.lora import merge_adapters
from seqarena.components.training.weights import load_weights, save_weights
from seqarena.components.writing import teacher_forcing
from seqarena.components.writing.sampling import evenly_spaced

_WRITER, _TIES = "writer", "ties.json"
_VOCABULARY_CHARACTERS = 5_000_000  # more text changes a vocabulary little, and takes time to count
_LEAST_STEPS_IN_AN_EPOCH, _LEAST_BATCH_TOKENS = 12, 128


class WritingConfig(TrainConfig):
    """Settings of every writer's training."""

    batch_tokens: int = Field(1024, ge=1)
    """Padded positions in one step, over all workers together; of a pair, those of the longer side."""
    batch_size: int = Field(4096, ge=1)
    """The most examples in one step, however few tokens they have."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)


class WriterModel(Model[InstanceT, OutputT]):
    """The base `Model` around a trained writer. It predicts on the device that the writer is on."""

    thread_safe = True

    def __init__(self, writer: Writer) -> None:
        self.writer = writer.eval()
        self.notes: list[str] = []
        self.parameters = sum(parameter.numel() for parameter in writer.parameters())

    def generation_batch(self) -> WriterBatch:
        return WriterBatch(self.writer)

    def move(self, device: str) -> None:
        self.writer.to(require_device(device))

    def save(self, folder: Path) -> None:
        """Tied weights are stored once."""
        (folder / _WRITER).mkdir()
        self.writer.save(folder / _WRITER)
        state = self.writer.state_dict(keep_vars=True)
        first_names: dict[int, str] = {}
        stored_as = {name: first_names.setdefault(id(value), name) for name, value in state.items()}
        save_weights({name: state[name] for name in first_names.values()}, folder)
        (folder / _TIES).write_text(json.dumps({name: first for name, first in stored_as.items() if name != first}))


class WriterLearner(NetworkLearner[InstanceT, OutputT]):
    """Trains a family's writer. A task subclasses this to turn its rows into examples."""

    least_steps, most_epochs = 1200, 150
    TaskConfig: ClassVar[type[WritingConfig]] = WritingConfig
    slack: ClassVar[float] = 0.0
    """As `loop.Validation.slack`, for a network trained from scratch."""

    def __init__(self, task: Task[Any, InstanceT, OutputT], family: Family[Any]) -> None:
        super().__init__(task, family, family.writer_config(task.mode), self.TaskConfig)

    @abstractmethod
    def tokens(self) -> float:
        """A guess at the size of the training part."""

    def batching(self, usual: WritingConfig) -> tuple[dict[str, Value], int]:
        batch_tokens = min(usual.batch_tokens, max(int(self.tokens() / _LEAST_STEPS_IN_AN_EPOCH), _LEAST_BATCH_TOKENS))
        return {"batch_tokens": batch_tokens}, max(math.ceil(self.tokens() / batch_tokens), 1)

    def load_writer(self, folder: Path, config: Any) -> Writer:
        """The writer that a `WriterModel` saved in `folder`."""
        writer = self.family.restore_writer(config, self.task.mode, folder / _WRITER)
        weights, ties = load_weights(folder), json.loads((folder / _TIES).read_text())
        writer.load_state_dict(weights | {name: weights[first] for name, first in ties.items()})
        return writer

    def new_writer(
        self, texts: Sequence[str], config: Any, fit_context: FitContext, task: PublishedTask | None = None
    ) -> Writer:
        """A writer to train on `texts`, on its device. `task` is as in `Family.writer`."""
        torch.manual_seed(fit_context.seed)
        share = _VOCABULARY_CHARACTERS / max(sum(map(len, texts)), 1)
        sample = evenly_spaced(texts, int(share * len(texts)))
        return self.family.writer(config, self.mode, sample, task).to(fit_context.device)

    def train(
        self,
        model: WriterModel[InstanceT, OutputT],
        batches: Batches,
        checks: Sequence[teacher_forcing.Example],
        size: int,
        config: Any,
        fit_context: FitContext,
        make_batches: BatchesFactory,
    ) -> None:
        """Train the `model`, validating on `checks`, whose outputs are `size` bytes. It gets the history and notes."""
        tokens = sum(len(example.places) - example.context for example in checks)

        def validate() -> tuple[float, float]:
            # Trials are compared by the error, so it is in bits per byte: their vocabularies may differ.
            bits = float(teacher_forcing.bits(model.writer, checks).sum())
            return bits * math.log(2) / tokens, bits / size

        pretrained = self.family.pretrained
        slack = 0.0 if pretrained else self.slack
        validation = loop.Validation(validate, len(checks), slack, pretrained, proxy="bits_per_byte")
        network = teacher_forcing.TeacherForcing(model.writer, config.label_smoothing)
        model.history = loop.train(network, batches, validation if checks else None, config, fit_context, make_batches)
        merge_adapters(network)
        model.parameters = sum(parameter.numel() for parameter in network.parameters())
        if model.history.averaged:
            model.notes.append(f"The weights are the mean of the last {model.history.averaged} checkpoints.")
        elif model.history.best.step == 0:
            model.notes.append("Fine-tuning did not lower the validation loss, so the pretrained weights were kept.")
